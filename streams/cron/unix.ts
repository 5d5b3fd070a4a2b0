import type { CronExpressionParser, CronFieldCollection } from 'cron-parser';
import {
  onAnyOf,
  onDays,
  onLastWeekday,
  onNthWeekday,
  onPickedDay,
  onWeekdays,
  onWorkdayNearest,
} from './day-tests.ts';
import {
  dayOfMonthField,
  type Field,
  fieldError,
  hourField,
  listItems,
  minuteField,
  monthField,
  unixWeekdayField,
} from './fields.ts';
import { ascending, type DayTest, type Pattern } from './pattern.ts';

export type UnixParser = Pick<typeof CronExpressionParser, 'parse'>;

const fieldOrder = [minuteField, hourField, dayOfMonthField, monthField, unixWeekdayField];

/** Reads the five fields of a Unix expression. */
export function readUnix(fields: readonly string[], parser: UnixParser): Pattern {
  // Read as Unix cron, a Quartz expression that lost a field would fire at quite other times.
  if (fields.includes('?')) {
    throw new SyntaxError(
      "Five fields are Unix cron, which has no '?'. Write '*' instead, or all six fields of Quartz cron, seconds first.",
    );
  }
  const [minute = '', hour = '', dayOfMonth = '', month = '', dayOfWeek = ''] = fields;
  // Item by item: cron-parser refuses lists that overlap, such as 0,7, and its errors do not name the field.
  const read = (text: string, field: Field): CronFieldCollection[] =>
    listItems(text, field).map((item) => parseItem(item, field, parser));
  const dayTests = [
    ...(dayOfMonth === '*' ? [] : read(dayOfMonth, dayOfMonthField).map(dayOfMonthTest)),
    ...(dayOfWeek === '*' ? [] : read(dayOfWeek, unixWeekdayField).map(dayOfWeekTest)),
  ];
  return {
    seconds: [0],
    minutes: ascending(read(minute, minuteField).flatMap((item) => item.minute.values)),
    hours: ascending(read(hour, hourField).flatMap((item) => item.hour.values)),
    matchesDay: dayTests.length > 0 ? onAnyOf(dayTests) : () => true,
    months: ascending(read(month, monthField).flatMap((item) => item.month.values)),
  };
}

function parseItem(item: string, field: Field, parser: UnixParser): CronFieldCollection {
  if (/^H\b/i.test(item)) {
    throw fieldError(field, `'${item}' asks for a random value, on which nodes would disagree: choose one`);
  }
  try {
    return parser.parse(fieldOrder.map((other) => (other === field ? item.toUpperCase() : '*')).join(' ')).fields;
  } catch (cause) {
    const alternatives = /[-/]/.test(item) ? ', nor a rising range or a step of those' : '';
    throw Object.assign(fieldError(field, `'${item}' is not ${field.expected}${alternatives}`), { cause });
  }
}

function dayOfMonthTest({ dayOfMonth }: CronFieldCollection): DayTest {
  if (dayOfMonth.hasLastWeekdayChar) return onWorkdayNearest((monthLength) => monthLength);
  if (dayOfMonth.hasLastChar) return onPickedDay((monthLength) => monthLength);
  return onDays(dayOfMonth.values.map(Number));
}

function dayOfWeekTest({ dayOfWeek }: CronFieldCollection): DayTest {
  const weekdays = dayOfWeek.values.map((value) => Number.parseInt(String(value), 10) % 7);
  if (dayOfWeek.hasLastChar) return onAnyOf(weekdays.map(onLastWeekday));
  if (dayOfWeek.nthDay > 0) return onAnyOf(weekdays.map((weekday) => onNthWeekday(weekday, dayOfWeek.nthDay)));
  return onWeekdays(weekdays);
}
