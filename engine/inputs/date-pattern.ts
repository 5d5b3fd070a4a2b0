import { Exact } from '../../adapters/values/value.ts';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');

type Field = 'year' | 'month' | 'day' | 'hour' | 'minute' | 'second' | 'fraction' | 'meridiem' | 'weekday';

const FIELDS: Readonly<Record<string, Field>> = {
  y: 'year',
  u: 'year',
  M: 'month',
  d: 'day',
  H: 'hour',
  h: 'hour',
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

function toValue(type: 'date' | 'timestamp', parts: Partial<Record<Field, string>>): Exact | undefined {
  const monthName = parts.month?.toLowerCase() ?? '';
  const year = Number(parts.year) + (parts.year?.length === 2 ? 2000 : 0);
  const month =
    Number(monthName) || MONTHS.findIndex((name) => name === monthName || name.slice(0, 3) === monthName) + 1;
  const day = Number(parts.day);
  if (!isRealDate(year, month, day)) return undefined;
  const date = `${pad(year, 4)}-${pad(month)}-${pad(day)}`;
  if (type === 'date') return new Exact(type, date);

  const [clockHour, minute, second] = [parts.hour, parts.minute, parts.second].map((part) => Number(part ?? 0)) as [
    number,
    number,
    number,
  ];
  if (clockHour > (parts.meridiem ? 12 : 23) || minute > 59 || second > 59) return undefined;
  const hour = parts.meridiem ? (clockHour % 12) + (parts.meridiem.toLowerCase() === 'pm' ? 12 : 0) : clockHour;
  return new Exact(
    type,
    `${date} ${pad(hour)}:${pad(minute)}:${pad(second)}${parts.fraction ? `.${parts.fraction}` : ''}`,
  );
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
  if (/h/.test(pattern.replace(/'[^']*'/g, '')) && !source.includes('(?<meridiem>')) {
    throw new SyntaxError("'h' counts to 12 and needs 'a'; write 'HH' for a 24-hour clock");
  }
  const expression = new RegExp(`^${source}$`, 'i');
  return (text) => {
    const parts = expression.exec(text)?.groups;
    return parts && toValue(type, parts);
  };
}
