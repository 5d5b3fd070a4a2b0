import { daysInMonth } from '../time/dates.ts';
import { HOUR, MINUTE, SECOND } from '../time/units.ts';

export const FIRST_YEAR = 1000;
export const LAST_YEAR = 9999;

/** `weekday` is 0 on a Sunday. */
export type DayTest = (day: number, weekday: number, monthLength: number) => boolean;

/** The wall times that an expression names, in either dialect. Lists ascend, and only `years` may be absent. */
export interface Pattern {
  seconds: readonly number[];
  minutes: readonly number[];
  hours: readonly number[];
  matchesDay: DayTest;
  months: readonly number[];
  years?: readonly number[] | undefined;
}

export function ascending(values: Iterable<number>): number[] {
  return [...new Set(values)].sort((a, b) => a - b);
}

/** The first wall time later than `after` that the pattern names, or Infinity. */
export function nextMatch(pattern: Pattern, after: number): number {
  const from = new Date(Math.floor(after / SECOND) * SECOND + SECOND);
  const year = from.getUTCFullYear();
  const month = from.getUTCMonth() + 1;
  const day = from.getUTCDate();
  const today = Date.UTC(year, month - 1, day);
  const firstDay = firstDayFrom(pattern, year, month, day);
  if (firstDay !== today) return firstDay + firstTimeFrom(pattern, 0);
  const time = firstTimeFrom(pattern, from.getTime() - today);
  return time < Infinity ? today + time : firstDayFrom(pattern, year, month, day + 1) + firstTimeFrom(pattern, 0);
}

// Between them, these years have every arrangement of weekdays and leap days.
const everyKindOfYear = Array.from({ length: 28 }, (_, index) => 2000 + index);

export function namesAnyDay(pattern: Pattern): boolean {
  return firstDayFrom({ ...pattern, years: pattern.years ?? everyKindOfYear }, FIRST_YEAR, 1, 1) < Infinity;
}

function firstDayFrom(pattern: Pattern, fromYear: number, fromMonth: number, fromDay: number): number {
  for (let year = firstYearFrom(pattern, fromYear); year <= LAST_YEAR; year = firstYearFrom(pattern, year + 1)) {
    for (const month of pattern.months) {
      if (year === fromYear && month < fromMonth) continue;
      const length = daysInMonth(year, month);
      const firstWeekday = new Date(Date.UTC(year, month - 1, 1)).getUTCDay();
      for (let day = year === fromYear && month === fromMonth ? fromDay : 1; day <= length; day++) {
        if (pattern.matchesDay(day, (firstWeekday + day - 1) % 7, length)) return Date.UTC(year, month - 1, day);
      }
    }
  }
  return Infinity;
}

function firstYearFrom({ years }: Pattern, from: number): number {
  return years ? (years.find((year) => year >= from) ?? Infinity) : from;
}

function firstTimeFrom({ hours, minutes, seconds }: Pattern, from: number): number {
  for (const hour of hours) {
    if ((hour + 1) * HOUR <= from) continue;
    for (const minute of minutes) {
      const start = hour * HOUR + minute * MINUTE;
      if (start + MINUTE <= from) continue;
      for (const second of seconds) if (start + second * SECOND >= from) return start + second * SECOND;
    }
  }
  return Infinity;
}
