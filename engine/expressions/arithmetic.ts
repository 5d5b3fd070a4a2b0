import { Decimal } from 'decimal.js';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { textOf } from '../../adapters/values/structured.ts';
import { Exact, isList, isNumber, isWholeType, numberOf, type Value } from '../../adapters/values/value.ts';

const MAX_DIGITS = 10_000;
const Unrounded = Decimal.clone({ precision: 1e9 });
const Quotient = Decimal.clone({ precision: 16, rounding: Decimal.ROUND_HALF_EVEN });

export function describeValue(value: Value): string {
  if (value === null) return 'null';
  if (typeof value === 'string') return `the text '${value.slice(0, 40)}'`;
  if (typeof value === 'boolean') return `the boolean ${value}`;
  if (value instanceof Exact) return `the ${isNumber(value) ? 'number' : value.type} ${textOf(value).slice(0, 40)}`;
  return isList(value) ? 'a list' : 'a map';
}

export function expressionError(text: string): DaybookError {
  return new DaybookError(codes.expressionFailed, text);
}

export function requireNumber(value: Value, operation: string): Exact {
  if (isNumber(value)) return value;
  throw expressionError(
    `${operation} needs a number and was given ${describeValue(value)}. A parameter is a number only if its input: says so.`,
  );
}

function decimalOf(number: Exact): Decimal {
  const decimal = new Unrounded(number.text);
  if (decimal.e < MAX_DIGITS && decimal.decimalPlaces() <= MAX_DIGITS) return decimal;
  throw expressionError(`Arithmetic cannot be done on ${describeValue(number)}.`);
}

/** The digits after the point as written, so that 1.10 + 1.20 is 2.30. */
function scaleOf({ text }: Exact): number {
  const [, fraction = '', exponent = '0'] = /(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/.exec(text) ?? [];
  return Math.min(MAX_DIGITS, Math.max(0, fraction.length - Number(exponent)));
}

function decimalResult(decimal: Decimal, scale = 0): Exact {
  return new Exact(
    'decimal',
    (decimal.isZero() ? decimal.abs() : decimal).toFixed(Math.max(scale, decimal.decimalPlaces())),
  );
}

export type ArithmeticOperator = '+' | '-' | '*' | '/' | '%';

const WHOLE_OPERATIONS = {
  '+': (a: bigint, b: bigint): bigint => a + b,
  '-': (a: bigint, b: bigint): bigint => a - b,
  '*': (a: bigint, b: bigint): bigint => a * b,
  '%': (a: bigint, b: bigint): bigint => a % b,
};
const DECIMAL_METHODS = { '+': 'plus', '-': 'minus', '*': 'times', '%': 'modulo' } as const;

export function calculate(operator: ArithmeticOperator, left: Value, right: Value): Value {
  if (left === null || right === null) return null;
  const a = requireNumber(left, `'${operator}'`);
  const b = requireNumber(right, `'${operator}'`);
  if ((operator === '/' || operator === '%') && decimalOf(b).isZero())
    throw expressionError(`${a.text} was divided by zero.`);
  if (operator === '/')
    return decimalResult(new Quotient(decimalOf(a)).dividedBy(decimalOf(b)), scaleOf(a) - scaleOf(b));
  if (isWholeType(a.type) && isWholeType(b.type))
    return numberOf(String(WHOLE_OPERATIONS[operator](BigInt(a.text), BigInt(b.text))));
  const scale = operator === '*' ? scaleOf(a) + scaleOf(b) : Math.max(scaleOf(a), scaleOf(b));
  return decimalResult(decimalOf(a)[DECIMAL_METHODS[operator]](decimalOf(b)), scale);
}

export function negate(value: Value): Value {
  return calculate('-', numberOf('0'), value);
}

export function absolute(number: Exact): Exact {
  return decimalResult(decimalOf(number).abs(), scaleOf(number));
}

const ROUNDINGS = { floor: Decimal.ROUND_FLOOR, ceil: Decimal.ROUND_CEIL, round: Decimal.ROUND_HALF_UP };

export function toWhole(number: Exact, direction: keyof typeof ROUNDINGS): Exact {
  return decimalResult(decimalOf(number).toDecimalPlaces(0, ROUNDINGS[direction]));
}
