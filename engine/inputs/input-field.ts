import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { fromHost } from '../../adapters/values/host-values.ts';
import { opened, parseJson, textOf } from '../../adapters/values/structured.ts';
import { Exact, isList, isMap, isNumber, numberOf, type Value, type ValueType } from '../../adapters/values/value.ts';
import { areEqual, compare } from '../expressions/comparison.ts';
import { wholeMatch } from '../expressions/functions.ts';
import { parseExpression } from '../expressions/parse-expression.ts';
import type { Expression } from '../expressions/syntax.ts';
import { dateReader } from './date-pattern.ts';
import type { FieldDocument, InputType } from './input-schema.ts';
import { numberReader, readDecimal } from './number-pattern.ts';

/** A value breaks a rule. `rule` is the field error's code; the message follows the field's name. */
export class RuleBroken extends Error {
  readonly rule: string;

  constructor(rule: string, message: string) {
    super(message);
    this.rule = rule;
  }
}

export interface InputField {
  readonly type: InputType;
  readonly isRequired: boolean;
  readonly requiredWhen: Expression | undefined;
  readonly isWritable: boolean;
  /** The type that its values bind as. Undefined where that depends on the value. */
  readonly valueType: ValueType | undefined;
  /** Its values, or its elements, are listed under `enum`. */
  readonly isListed: boolean;
  readonly defaultValue: Value;
  /** Gives a value the field's type and checks it. Throws RuleBroken. */
  convert(value: Value): Value;
}

type Rule = [code: string, message: string, holds: (value: Value) => boolean];

interface Reader {
  readonly wanted: string;
  read(text: string): Value | undefined;
}

const STRING_FORMATS: ReadonlyMap<string, (text: string) => boolean> = new Map([
  ['email', (text: string) => /^[^\s@]+@[^\s@.]+(?:\.[^\s@.]+)+$/.test(text)],
  ['uuid', (text: string) => /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text)],
  ['url', (text: string) => /^https?:\/\/[^\s/]\S*$/i.test(text) && URL.canParse(text)],
]);

const VALUE_TYPES = {
  string: 'text',
  integer: 'bigint',
  number: 'decimal',
  boolean: 'boolean',
  date: 'date',
  datetime: 'timestamp',
} as const;

const TYPES_BY_RULE: Readonly<Partial<Record<keyof FieldDocument, readonly InputType[]>>> = {
  min: ['integer', 'number'],
  max: ['integer', 'number'],
  minLength: ['string'],
  maxLength: ['string'],
  pattern: ['string'],
  format: ['string', 'number', 'date', 'datetime'],
  enum: ['string', 'integer', 'number', 'boolean', 'date', 'datetime'],
  items: ['array'],
};

/** A rule that is never checked would let through what its author means to keep out. */
function refuseIdleRules(field: FieldDocument): void {
  const { type = 'string' } = field;
  for (const [rule, types] of Object.entries(TYPES_BY_RULE)) {
    if (field[rule as keyof FieldDocument] === undefined || types.includes(type)) continue;
    const advice = type === 'array' ? 'Put it under items:.' : `It needs type: ${types.join(' or ')}.`;
    const code = rule === 'format' ? codes.badFormat : codes.badValue;
    throw new DaybookError(code, `'${rule}' would check nothing on type ${type}. ${advice}`);
  }
}

function declared<T>(code: Code, key: string, build: () => T): T {
  try {
    return build();
  } catch (cause) {
    throw new DaybookError(code, `'${key}' cannot be used: ${messageOf(cause).replace(/\.$/, '')}.`, { cause });
  }
}

function readerOf(type: InputType, format: string | undefined): Reader {
  switch (type) {
    case 'integer':
      return {
        wanted: 'a whole number that fits 64 bits',
        read: (text) =>
          [numberOf(text.replace(/^(?:\+|(-))?0*(?=\d)/, '$1'))].find((number) => number.type === 'bigint'),
      };
    case 'number':
      return format
        ? { wanted: `a number like ${format}`, read: numberReader(format) }
        : { wanted: 'a number like 1234.50', read: (text) => readDecimal(text) };
    case 'boolean':
      return {
        wanted: 'true or false',
        read: (text) => [true, false].find((flag) => String(flag) === text.toLowerCase()),
      };
    case 'date':
      return { wanted: `a date like ${format ?? 'yyyy-MM-dd'}`, read: dateReader('date', format ?? 'yyyy-MM-dd') };
    case 'datetime': {
      const read = dateReader('timestamp', format ?? 'yyyy-MM-dd HH:mm:ss');
      return {
        wanted: `a date and time like ${format ?? 'yyyy-MM-dd HH:mm:ss'}`,
        read: format ? read : (text) => withFraction(text, read),
      };
    }
    default:
      if (format !== undefined && !STRING_FORMATS.has(format))
        throw new SyntaxError('on a string it is email, uuid or url');
      return { wanted: 'text', read: (text) => text };
  }
}

/** The default pattern also takes ISO 8601's `T` and fraction, which cannot be misread. */
function withFraction(text: string, read: (text: string) => Exact | undefined): Exact | undefined {
  const [, whole = '', fraction = ''] = /^(.*?)(\.\d{1,6})?$/s.exec(text) ?? [];
  const timestamp = read(whole.replace('T', ' '));
  return timestamp && new Exact(timestamp.type, timestamp.text + fraction);
}

function scalarConverter(field: FieldDocument): (value: Value) => Value {
  refuseIdleRules(field);
  const { type = 'string', format, minLength, maxLength } = field;
  const { wanted, read } = declared(codes.badFormat, 'format', () => readerOf(type, format));
  const pattern =
    field.pattern === undefined
      ? undefined
      : declared(codes.badPattern, 'pattern', () => wholeMatch(String(field.pattern)));
  const [min, max] = [field.min, field.max].map((bound) =>
    bound === undefined ? undefined : readDecimal(String(bound)),
  );

  const typed = (value: Value): Value => {
    const isScalar = typeof value !== 'object' || value instanceof Exact;
    // A number that arrives as one needs no pattern.
    const result =
      type === 'number' && isNumber(value)
        ? readDecimal(value.text)
        : read(type === 'string' ? textOf(value) : textOf(value).trim());
    if (isScalar && result !== undefined) return result;
    throw new RuleBroken(
      type,
      `must be ${wanted}, not ${isScalar ? `'${textOf(value).slice(0, 80)}'` : 'a list or a map'}`,
    );
  };
  const allowed = declared(codes.badValue, 'enum', () => field.enum?.map((option) => typed(fromHost(option))));

  const isFormatted = STRING_FORMATS.get(format ?? '');
  const rules: (false | undefined | null | Rule)[] = [
    min && ['min', `must be at least ${field.min}`, (value) => compare(value, min) >= 0],
    max && ['max', `must be at most ${field.max}`, (value) => compare(value, max) <= 0],
    minLength !== undefined && [
      'minLength',
      `must have at least ${minLength} characters`,
      (text) => textOf(text).length >= minLength,
    ],
    maxLength !== undefined && [
      'maxLength',
      `must have at most ${maxLength} characters`,
      (text) => textOf(text).length <= maxLength,
    ],
    pattern && ['pattern', `must match ${field.pattern}`, (text) => pattern.test(textOf(text))],
    type === 'string' &&
      isFormatted && [String(format), `must be a valid ${format}`, (text) => isFormatted(textOf(text))],
    allowed && [
      'enum',
      `must be one of ${field.enum?.join(', ')}`,
      (value) => allowed.some((option) => areEqual(option, value)),
    ],
  ];
  const declaredRules = rules.filter((rule) => Array.isArray(rule));

  return (given) => {
    const value = typed(given);
    for (const [rule, message, holds] of declaredRules) if (!holds(value)) throw new RuleBroken(rule, message);
    return value;
  };
}

/** A list or map as it is, or from its JSON text. Null for text that is not JSON. */
function structureOf(given: Value): Value {
  try {
    return typeof given === 'string' ? fromHost(parseJson(given)) : opened(given);
  } catch {
    return null;
  }
}

function objectConverter(field: FieldDocument): (value: Value) => Value {
  refuseIdleRules(field);
  return (given) => {
    const object = structureOf(given);
    if (!isMap(object)) throw new RuleBroken('object', 'must be a JSON object');
    return object;
  };
}

function listConverter(field: FieldDocument): (value: Value) => Value {
  refuseIdleRules(field);
  const { items } = field;
  const convertItem = items && scalarConverter(items);
  return (given) => {
    const list = structureOf(given);
    if (!isList(list)) throw new RuleBroken('type', 'must be a JSON array, such as ["a","b"]');
    return list.map((item, i) => {
      try {
        if (convertItem && item === null) throw new RuleBroken(items.type ?? 'string', 'must not be null');
        return convertItem ? convertItem(item) : item;
      } catch (error) {
        throw error instanceof RuleBroken ? new RuleBroken(error.rule, `item ${i + 1} ${error.message}`) : error;
      }
    });
  };
}

function valueTypeOf({ type = 'string', items }: FieldDocument): ValueType | undefined {
  if (type === 'object') return undefined;
  if (type !== 'array') return VALUE_TYPES[type];
  return items?.type && items.type !== 'string' ? `${VALUE_TYPES[items.type]}[]` : undefined;
}

export function compileField(field: FieldDocument): InputField {
  const convert = (
    field.type === 'array' ? listConverter : field.type === 'object' ? objectConverter : scalarConverter
  )(field);
  const { requiredWhen } = field;
  return {
    type: field.type ?? 'string',
    isRequired: field.required ?? false,
    requiredWhen:
      requiredWhen === undefined
        ? undefined
        : declared(codes.badRequiredWhen, 'requiredWhen', () => parseExpression(requiredWhen)),
    isWritable: field.writable ?? true,
    valueType: valueTypeOf(field),
    isListed: (field.items ?? field).enum !== undefined,
    defaultValue: declared(codes.badValue, 'default', () =>
      field.default == null ? null : convert(fromHost(field.default)),
    ),
    convert,
  };
}
