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

function bindDeclared(inputs: Inputs, given: ReadonlyMap<string, Value>, ambient: ValueMap): Map<string, Value> {
  for (const name of given.keys()) {
    const field = inputs.get(name);
    if (!field)
      throw fieldError(
        codes.undeclaredInput,
        name,
        'unknown',
        `is not declared under input:.${suggestion(name, inputs.keys())}`,
      );
    if (!field.isWritable) throw fieldError(codes.undeclaredInput, name, 'writable', 'is not writable.');
  }
  const isMissing = (name: string): boolean => (given.get(name) ?? '') === '';
  const bound = new Map<string, Value>();
  for (const [name, field] of inputs) {
    if (isMissing(name) && field.isRequired) throw fieldError(codes.badInput, name, 'required', 'is required.');
    bound.set(
      name,
      isMissing(name) ? field.defaultValue : converted(name, () => field.convert(given.get(name) ?? null)),
    );
  }
  const params = { ...Object.fromEntries(bound), ...ambient };
  const context = { ...params, params, query: params, body: params };
  for (const [name, { requiredWhen }] of inputs) {
    if (requiredWhen && isMissing(name) && isRequiredIn(context, name, requiredWhen))
      throw fieldError(codes.badInput, name, 'required', 'is required with these other parameters.');
  }
  return bound;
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
