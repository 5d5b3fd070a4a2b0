import { Decimal } from 'decimal.js';
import { Exact } from '../../adapters/values/value.ts';

const MAX_DIGITS = 1000;
const PLAIN = /^[+-]?(?=\.?\d)\d*(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/;
const AS_STORED = /^(?:-?[1-9]\d{0,99}|0)(?:\.\d{1,99})?$/;
const SUBPATTERN = /^((?:'[^']*'|[^#0,.';])*)(?=[,.]*[#0])([#0,]*)(?:\.[#0]*)?(?:E0+)?((?:'[^']*'|[^#0,.';])*)(?:;|$)/;

/** A decimal in plain digits, with the scale that it was written in. `shift` moves its point to the left. */
export function readDecimal(text: string, shift = 0): Exact | undefined {
  if (shift === 0 && AS_STORED.test(text)) return new Exact('decimal', text);
  const match = text.length <= MAX_DIGITS && PLAIN.exec(text);
  if (!match) return undefined;
  const exponent = Number(match[2] ?? 0) - shift;
  const decimal = new Decimal(`${text.replace(/[eE].*/, '')}e${exponent}`);
  return new Exact('decimal', decimal.toFixed(Math.max(0, (match[1]?.length ?? 0) - exponent)));
}

interface Subpattern {
  readonly prefix: string;
  readonly suffix: string;
  /** The digits after the last comma, if there is one. */
  readonly groupSize: number | undefined;
  /** 2 for percent, 3 for per mille. */
  readonly shift: number;
  /** What follows its `;`. */
  readonly rest: string;
}

const unquoted = (affix: string): string => affix.replace(/''?/g, (quotes) => quotes.slice(1));

function readSubpattern(pattern: string): Subpattern {
  const [all, prefix = '', whole = '', suffix = ''] = SUBPATTERN.exec(pattern) ?? [];
  if (all === undefined || whole.endsWith(','))
    throw new SyntaxError("it must read like #,##0.00, with ',' for groups, '.' for the point and other text quoted");
  const signs = (prefix + suffix).replace(/'[^']*'/g, '');
  return {
    prefix: unquoted(prefix),
    suffix: unquoted(suffix),
    groupSize: whole.includes(',') ? whole.split(',').at(-1)?.length : undefined,
    shift: signs.includes('%') ? 2 : signs.includes('‰') ? 3 : 0,
    rest: pattern.slice(all.length),
  };
}

/** A reader for a pattern in the manner of Java's DecimalFormat. Throws a SyntaxError for one it cannot read. */
export function numberReader(pattern: string): (text: string) => Exact | undefined {
  const positive = readSubpattern(pattern);
  const { groupSize, shift, rest } = positive;
  const negative = rest ? readSubpattern(rest) : { ...positive, prefix: `-${positive.prefix}` };
  // Commas count only in proper groups: `12,50` is not 1250. Groups of two may lead, as they do in India.
  const grouped = groupSize
    ? new RegExp(String.raw`^(?:\d{1,${groupSize}}(?:,\d{${groupSize}})+|\d\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$`)
    : undefined;

  const read = (text: string, { prefix, suffix }: Subpattern, sign: string): Exact | undefined => {
    if (text.length > MAX_DIGITS || !text.startsWith(prefix) || !text.endsWith(suffix)) return undefined;
    const digits = text.slice(prefix.length, text.length - suffix.length);
    return readDecimal(sign + (grouped?.test(digits) ? digits.replaceAll(',', '') : digits), shift);
  };
  return (text) => read(text, positive, '+') ?? read(text, negative, '-');
}
