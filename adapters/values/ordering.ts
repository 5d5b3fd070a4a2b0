import { Decimal } from 'decimal.js';
import { isNumberType, type ValueType } from './value.ts';

export type Comparator = (a: string, b: string) => number;

export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

const PLAIN_DIGITS = /^[1-9]\d*$/;

export function compareNumbers(a: string, b: string): number {
  if (PLAIN_DIGITS.test(a) && PLAIN_DIGITS.test(b)) return a.length - b.length || compareText(a, b);
  // NaN sorts after every number, as it does in SQL.
  if (a === 'NaN' || b === 'NaN') return Number(a === 'NaN') - Number(b === 'NaN');
  return new Decimal(a).comparedTo(b);
}

const MOMENT = /^(?:(\d+)-(\d\d)-(\d\d))? ?(?:(\d\d):(\d\d):(\d\d)(?:\.(\d+))?)?(?:([+-])([\d:]+))?( BC)?$/;

/** Whole seconds on a common line, and the digits of the fraction. */
function momentOf(text: string): [seconds: number, fraction: string] {
  const match = MOMENT.exec(text);
  if (!match) return [text.startsWith('-') ? -Number.MAX_VALUE : Number.MAX_VALUE, ''];
  const [, year = '1', month = '1', day = '1', hour = '0', minute = '0', second = '0', fraction = '', sign, zone, bc] =
    match;
  const marchYear = (bc ? 1 - Number(year) : Number(year)) - (Number(month) < 3 ? 1 : 0);
  const leapDays = Math.floor(marchYear / 4) - Math.floor(marchYear / 100) + Math.floor(marchYear / 400);
  const days = marchYear * 365 + leapDays + Math.floor((153 * ((Number(month) + 9) % 12) + 2) / 5) + Number(day);
  const offset = (zone?.split(':') ?? []).reduce((sum, part, i) => sum + Number(part) * 60 ** (2 - i), 0);
  const seconds = days * 86_400 + Number(hour) * 3600 + Number(minute) * 60 + Number(second);
  return [sign === '-' ? seconds + offset : seconds - offset, fraction.padEnd(9, '0')];
}

function compareMoments(a: string, b: string): number {
  const [secondsA, fractionA] = momentOf(a);
  const [secondsB, fractionB] = momentOf(b);
  return Math.sign(secondsA - secondsB) || compareText(fractionA, fractionB);
}

const MOMENT_TYPES: ReadonlySet<ValueType> = new Set(['date', 'time', 'timetz', 'timestamp', 'timestamptz']);

/** The order of a type's cells, where it is the same in every database. That of text depends on a collation. */
export function naturalOrder(type: ValueType): Comparator | undefined {
  if (isNumberType(type)) return compareNumbers;
  return MOMENT_TYPES.has(type) ? compareMoments : undefined;
}
