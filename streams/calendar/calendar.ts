import { addDays, type Weekday, weekdayOf, weekdays } from '../time/dates.ts';

export interface Calendar {
  weekend: ReadonlySet<Weekday>;
  holidays: ReadonlySet<string>;
}

export interface NamedCalendar extends Calendar {
  name: string;
}

/** Why `date` is not a business day in all the calendars, or undefined if it is one. */
export function closureOn(date: string, calendars: readonly NamedCalendar[]): string | undefined {
  const weekday = weekdayOf(date);
  if (isWeekend(weekday, calendars)) return `a ${weekday.charAt(0).toUpperCase()}${weekday.slice(1)}`;
  const closed = calendars.filter((calendar) => calendar.holidays.has(date));
  return closed.length > 0 ? `a holiday in ${closed.map((calendar) => calendar.name).join(' and ')}` : undefined;
}

export function isBusinessDay(date: string, calendars: readonly NamedCalendar[]): boolean {
  return closureOn(date, calendars) === undefined;
}

/** The first business day met on walking from `date` itself, forwards (1) or backwards (-1). */
export function businessDayFrom(date: string, step: 1 | -1, calendars: readonly NamedCalendar[]): string | undefined {
  // Holidays are finite, so only a weekend of seven days could make the walk endless.
  if (weekdays.every((weekday) => isWeekend(weekday, calendars))) return undefined;
  let day = date;
  while (!isBusinessDay(day, calendars)) day = addDays(day, step);
  return day;
}

function isWeekend(weekday: Weekday, calendars: readonly Calendar[]): boolean {
  return calendars.some((calendar) => calendar.weekend.has(weekday));
}
