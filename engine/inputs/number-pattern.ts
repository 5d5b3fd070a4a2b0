import { Exact, numberOf } from '../../adapters/values/value.ts';
import { calculate } from '../expressions/arithmetic.ts';

const PLAIN = /^([+-]?)(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$/;
const GROUPED = /^(?:\d{1,3}(?:,\d{3})+|\d{1,2}(?:,\d{2})+,\d{3}|\d{1,4}(?:,\d{4})+)(?:\.\d*)?$/;

export function readDecimal(text: string): Exact | undefined {
  const [, sign, digits, exponent = ''] = PLAIN.exec(text) ?? [];
  if (digits === undefined) return undefined;
  return new Exact('decimal', `${sign === '-' ? '-' : ''}${digits.replace(/^\./, '0.').replace(/\.$/, '')}${exponent}`);
}

function affixesOf(subpattern: string): [prefix: string, suffix: string] {
  const [, prefix, suffix] = /^((?:'[^']*'|[^#0,.'])*)[#0,.]+(?:E0+)?(.*)$/s.exec(subpattern) ?? [];
  if (prefix === undefined || suffix === undefined) throw new SyntaxError("it needs digits, written as '0' or '#'");
  return [prefix.replaceAll("'", ''), suffix.replaceAll("'", '')];
}

/** A reader for a pattern in the manner of Java's DecimalFormat. Throws a SyntaxError for one it cannot read. */
export function numberReader(pattern: string): (text: string) => Exact | undefined {
  const [positive = '', negative] = pattern.split(';');
  const [prefix, suffix] = affixesOf(positive);
  const [negativePrefix, negativeSuffix] = negative ? affixesOf(negative) : [`-${prefix}`, suffix];

  const between = (text: string, start: string, end: string): Exact | undefined => {
    if (!text.startsWith(start) || !text.endsWith(end)) return undefined;
    const digits = text.slice(start.length, text.length - end.length);
    // Commas count only in proper groups: `12,50` is not 1250.
    const ungrouped = positive.includes(',') && GROUPED.test(digits) ? digits.replaceAll(',', '') : digits;
    return /^[+-]/.test(ungrouped) ? undefined : readDecimal(ungrouped);
  };
  return (text) => {
    const magnitude = between(text, prefix, suffix);
    const number = magnitude ?? between(text, negativePrefix, negativeSuffix);
    if (!number) return undefined;
    const signed = magnitude ?? new Exact('decimal', `-${number.text}`);
    return positive.includes('%') ? (calculate('*', signed, numberOf('0.01')) as Exact) : signed;
  };
}
