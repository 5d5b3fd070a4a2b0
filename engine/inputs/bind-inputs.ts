import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import { fromHost } from '../../adapters/values/host-values.ts';
import { compareText } from '../../adapters/values/ordering.ts';
import type { Value, ValueMap } from '../../adapters/values/value.ts';
import { evaluate, isTruthy } from '../expressions/evaluate.ts';
import type { Expression } from '../expressions/syntax.ts';
import { type InputField, RuleBroken } from './input-field.ts';

export type Inputs = ReadonlyMap<string, InputField>;

function fieldError(code: Code, field: string, rule: string, problem: string): DaybookError {
  const message = `Parameter '${field}' ${problem}`;
  return new DaybookError(code, message, { details: { fields: [{ field, code: rule, message }] } });
}

function converted(name: string, convert: () => Value): Value {
  try {
    return convert();
  } catch (error) {
    throw fieldError(codes.badInput, name, error instanceof RuleBroken ? error.rule : 'type', `${messageOf(error)}.`);
  }
}

function isRequiredIn(context: ValueMap, name: string, condition: Expression): boolean {
  try {
    return isTruthy(evaluate(condition, context));
  } catch (cause) {
    const text = `The requiredWhen of parameter '${name}' cannot be decided. ${messageOf(cause)}`;
    throw new DaybookError(codes.expressionFailed, text, { cause });
  }
}

/** Why a caller may not send `name`, if it may not. */
export function refusalOf(inputs: Inputs, name: string): DaybookError | undefined {
  const field = inputs.get(name);
  if (field)
    return field.isWritable ? undefined : fieldError(codes.undeclaredInput, name, 'writable', 'is not writable.');
  const shown = name.slice(0, 200);
  return fieldError(
    codes.undeclaredInput,
    shown,
    'unknown',
    `is not declared under input:.${suggestion(name, inputs.keys())}`,
  );
}

/** The value of each input, converted and checked, or its default. */
export function convertInputs(
  inputs: Inputs,
  given: (name: string) => Value | undefined,
  ambient: ValueMap = {},
): Record<string, Value> {
  const params: Record<string, Value> = {};
  const conditional: [string, Expression][] = [];
  for (const [name, field] of inputs) {
    const value = given(name) ?? '';
    if (value === '' && field.isRequired) throw fieldError(codes.badInput, name, 'required', 'is required.');
    if (value === '' && field.requiredWhen) conditional.push([name, field.requiredWhen]);
    params[name] = value === '' ? field.defaultValue : converted(name, () => field.convert(value));
  }
  for (const [name, condition] of conditional) {
    const visible = { ...params, ...ambient };
    if (isRequiredIn({ ...visible, params: visible, query: visible, body: visible }, name, condition))
      throw fieldError(codes.badInput, name, 'required', 'is required with these other parameters.');
  }
  return params;
}

function bindDeclared(inputs: Inputs, given: ReadonlyMap<string, Value>, ambient: ValueMap): [string, Value][] {
  for (const name of given.keys()) {
    const refusal = refusalOf(inputs, name);
    if (refusal) throw refusal;
  }
  return Object.entries(convertInputs(inputs, (name) => given.get(name), ambient));
}

/**
 * Checks and converts a caller's parameters; without `inputs`, any are accepted. The result is in name order and
 * has no nulls, so that equal parameters are stored as equal text.
 */
export function bindInputs(
  inputs: Inputs | undefined,
  parameters: Readonly<Record<string, unknown>>,
  ambient: ValueMap = {},
): ValueMap {
  const given = new Map(
    Object.entries(parameters)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => [name, converted(name, () => fromHost(value))]),
  );
  const bound = inputs ? bindDeclared(inputs, given, ambient) : given;
  return Object.fromEntries([...bound].filter(([, value]) => value !== null).sort(([a], [b]) => compareText(a, b)));
}
