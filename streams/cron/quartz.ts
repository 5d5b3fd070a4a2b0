import {
  type DayPicker,
  onDays,
  onLastWeekday,
  onNthWeekday,
  onPickedDay,
  onWeekdays,
  onWorkdayNearest,
} from './day-tests.ts';
import {
  dayOfMonthField,
  fieldError,
  hourField,
  minuteField,
  monthField,
  quartzWeekdayField,
  secondField,
  yearField,
} from './fields.ts';
import type { DayTest, Pattern } from './pattern.ts';
import { readValue, readValues } from './quartz-values.ts';

const MAX_DAYS_BEFORE_LAST = 30;

/** Reads the six or seven fields of a Quartz expression. */
export function readQuartz(fields: readonly string[]): Pattern {
  const [second = '', minute = '', hour = '', dayOfMonth = '', month = '', dayOfWeek = '', year = '*'] = fields;
  return {
    seconds: readValues(second, secondField),
    minutes: readValues(minute, minuteField),
    hours: readValues(hour, hourField),
    matchesDay: readDays(dayOfMonth, dayOfWeek),
    months: readValues(month, monthField),
    years: year === '*' ? undefined : readValues(year, yearField),
  };
}

function readDays(dayOfMonth: string, dayOfWeek: string): DayTest {
  if (dayOfMonth === '?' && dayOfWeek === '?') {
    throw new SyntaxError("The day-of-month and day-of-week fields cannot both be '?'. For every day, make one '*'.");
  }
  if (dayOfWeek === '?') return readDayOfMonth(dayOfMonth);
  if (dayOfMonth === '?') return readDayOfWeek(dayOfWeek);
  const unused = dayOfMonth === '*' && dayOfWeek !== '*' ? dayOfMonthField : quartzWeekdayField;
  throw new SyntaxError(
    `Either the day-of-month or the day-of-week field must be '?', as only one can choose the days. Write '?' in the ${unused.name} field.`,
  );
}

function readDayOfMonth(text: string): DayTest {
  const [, lastDay, daysBefore = '0', fixedDay, nearest] = /^(?:(L)(?:-(\d+))?|(\d+)(?=W))(W)?$/i.exec(text) ?? [];
  if (lastDay === undefined && fixedDay === undefined) {
    if (/^[\d*,/-]*[LW][\d*,/LW-]*$/i.test(text)) {
      throw fieldError(dayOfMonthField, `'${text}' misuses L or W: write one of L, L-3, LW, L-3W or 15W, on its own`);
    }
    return onDays(readValues(text, dayOfMonthField));
  }
  const pick = fixedDay === undefined ? pickBeforeLast(Number(daysBefore)) : pickFixed(fixedDay);
  return nearest ? onWorkdayNearest(pick) : onPickedDay(pick);
}

function pickFixed(text: string): DayPicker {
  const day = readValue(text, dayOfMonthField);
  return () => day;
}

function pickBeforeLast(days: number): DayPicker {
  if (days > MAX_DAYS_BEFORE_LAST) {
    throw fieldError(dayOfMonthField, `'L-${days}' goes back too far: the most is L-${MAX_DAYS_BEFORE_LAST}`);
  }
  return (monthLength) => monthLength - days;
}

function readDayOfWeek(text: string): DayTest {
  if (!/[L#]/i.test(text)) return onWeekdays(readValues(text, quartzWeekdayField).map((value) => value - 1));
  // Alone, L is the last day of the week.
  if (/^L$/i.test(text)) return readDayOfWeek('SAT');

  const [, name, nth] = /^(\w+)(?:L|#(\d+))$/i.exec(text) ?? [];
  if (name === undefined) {
    throw fieldError(quartzWeekdayField, `'${text}' misuses L or #: write one day, such as FRIL or FRI#3, on its own`);
  }
  const weekday = readValue(name, quartzWeekdayField) - 1;
  if (nth === undefined) return onLastWeekday(weekday);
  if (Number(nth) < 1 || Number(nth) > 5) {
    throw fieldError(quartzWeekdayField, `the number after # in '${text}' must be from 1 to 5`);
  }
  return onNthWeekday(weekday, Number(nth));
}
