import { Exact } from '../../adapters/values/value.ts';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const WEEKDAYS = 'sunday monday tuesday wednesday thursday friday saturday'.split(' ');

type Field =
  'year' | 'month' | 'day' | 'hour' | 'clockHour' | 'minute' | 'second' | 'fraction' | 'meridiem' | 'weekday';

const FIELDS: Readonly<Record<string, Field>> = {
  y: 'year',
  u: 'year',
  M: 'month',
  d: 'day',
  H: 'hour',
  h: 'clockHour',
  m: 'minute',
  s: 'second',
  S: 'fraction',
  a: 'meridiem',
  E: 'weekday',
};

function digitsOf(field: Field, width: number): string {
  if (field === 'meridiem') return '[ap]m';
  if (field === 'weekday' || (field === 'month' && width > 2)) return '[a-z]{3,9}';
  if (field === 'year') return width === 2 ? '\\d{2}' : '\\d{4}';
  return width === 1 && field !== 'fraction' ? '\\d{1,2}' : `\\d{${width}}`;
}

function isRealDate(year: number, month: number, day: number): boolean {
  const isLeap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = [31, isLeap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1] ?? 0;
  return year >= 1 && day >= 1 && day <= days;
}

const pad = (n: number, width = 2): string => String(n).padStart(width, '0');

type Parts = Partial<Record<Field, string>>;

/** The index of a name or of its first three letters; -1 for neither. */
function indexOfName(names: readonly string[], text: string): number {
  return names.findIndex((name) => [name, name.slice(0, 3)].includes(text.toLowerCase()));
}

function dateOf(parts: Parts): string | undefined {
  const year = Number(parts.year) + (parts.year?.length === 2 ? 2000 : 0);
  const month = Number(parts.month) || indexOfName(MONTHS, parts.month ?? '') + 1;
  const day = Number(parts.day);
  if (!isRealDate(year, month, day)) return undefined;
  const date = `${pad(year, 4)}-${pad(month)}-${pad(day)}`;
  return parts.weekday && indexOfName(WEEKDAYS, parts.weekday) !== new Date(date).getUTCDay() ? undefined : date;
}

function timeOf({ hour = '0', clockHour, minute = '0', second = '0', fraction, meridiem }: Parts): string | undefined {
  const isAfternoon = meridiem?.toLowerCase() === 'pm';
  if (clockHour && (Number(clockHour) < 1 || Number(clockHour) > 12)) return undefined;
  const hours = clockHour ? (Number(clockHour) % 12) + (isAfternoon ? 12 : 0) : Number(hour);
  if (hours > 23 || Number(minute) > 59 || Number(second) > 59) return undefined;
  if (meridiem && isAfternoon !== hours >= 12) return undefined;
  return `${pad(hours)}:${pad(Number(minute))}:${pad(Number(second))}${fraction ? `.${fraction}` : ''}`;
}

function toValue(type: 'date' | 'timestamp', parts: Parts): Exact | undefined {
  const [date, time] = [dateOf(parts), timeOf(parts)];
  if (!date || !time) return undefined;
  return new Exact(type, type === 'date' ? date : `${date} ${time}`);
}

/** A reader for a pattern in the letters of Java's DateTimeFormatter. Throws a SyntaxError for one it cannot read. */
export function dateReader(type: 'date' | 'timestamp', pattern: string): (text: string) => Exact | undefined {
  const source = pattern.replace(/([a-zA-Z])\1*|'(?:[^']|'')*'|./gs, (piece, letter: string | undefined) => {
    if (piece === '[' || piece === ']') return piece === '[' ? '(?:' : ')?';
    if (!letter) {
      const literal = piece.length > 2 ? piece.slice(1, -1).replaceAll("''", "'") : piece.slice(0, 1);
      return literal.replace(/[^\w\s]/g, '\\$&');
    }
    const field = FIELDS[letter];
    if (!field) throw new SyntaxError(`the pattern letter '${letter}' is not one of ${Object.keys(FIELDS).join(' ')}`);
    return `(?<${field}>${digitsOf(field, piece.length)})`;
  });
  if (!['year', 'month', 'day'].every((field) => source.includes(`(?<${field}>`))) {
    throw new SyntaxError('it needs a year (yyyy), a month (MM) and a day (dd)');
  }
  if (source.includes('(?<clockHour>') && !source.includes('(?<meridiem>')) {
    throw new SyntaxError("'h' counts to 12 and needs 'a'; write 'HH' for a 24-hour clock");
  }
  const expression = new RegExp(`^${source}$`, 'i');
  return (text) => {
    const parts = expression.exec(text)?.groups;
    return parts && toValue(type, parts);
  };
}
