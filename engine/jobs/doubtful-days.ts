import type { NamedCalendar } from '../../streams/calendar/calendar.ts';
import type { DayRule } from '../../streams/calendar/day-rules.ts';
import { type Weekday, weekdayOf, weekdays } from '../../streams/time/dates.ts';
import { DAY } from '../../streams/time/units.ts';
import { dateAt } from '../../streams/time/wall-clock.ts';
import type { Timetable } from '../../streams/timetable.ts';

// Enough for a monthly date to have fallen on each day of the week.
const DAYS_SAMPLED = 28;

export interface Doubt {
  readonly key: 'cron' | 'businessDay';
  readonly text: string;
}

/** The starts of the next days on which a timetable in UTC fires. */
function firingDays(timetable: Timetable, nowMs: number, count: number): number[] {
  const days: number[] = [];
  for (let ms = timetable.nextAfter(nowMs); ms !== undefined && days.length < count; ) {
    const dayMs = ms - (ms % DAY);
    days.push(dayMs);
    ms = timetable.nextAfter(dayMs + DAY - 1);
  }
  return days;
}

/** Two long gaps in a row, because one may lie between the ends of a quarter. */
function isSparserThan(gapDays: number, [first = 0, second = first, third = second]: readonly number[]): boolean {
  return Math.min(second - first, third - second) > gapDays * DAY;
}

function doubtAboutWeekend(days: readonly number[], weekend: ReadonlySet<Weekday>): string | undefined {
  const lost = days.map((ms) => dateAt(ms, 'UTC')).filter((date) => weekend.has(weekdayOf(date)));
  if (lost.length === 0) return undefined;
  if (lost.length === days.length) return 'This fires only on the weekend of its calendar, so the job will never run.';
  return isSparserThan(27, days)
    ? `The calendar only filters firings: ${lost[0]} is on its weekend, so that month has no run. Make the cron daily, and pick the day with runOn, businessDay or dayOfMonth.`
    : undefined;
}

/** The most business days that a month can have: four whole weeks, and the best three days in a row. */
function mostBusinessDays(weekend: ReadonlySet<Weekday>): number {
  const isOpen = [...weekdays, ...weekdays].map((day) => !weekend.has(day));
  const extras = weekdays.map((_, i) => isOpen.slice(i, i + 3).filter(Boolean).length);
  return 4 * (7 - weekend.size) + Math.max(...extras);
}

/** Why a schedule may run on fewer days than its author means. A calendar filters firings, and cannot move one. */
export function doubtAboutDays(
  rule: DayRule,
  calendars: readonly NamedCalendar[],
  timetable: Timetable | undefined,
  nowMs: number,
): Doubt | undefined {
  const weekend = new Set(calendars.flatMap((calendar) => [...calendar.weekend]));
  // A weekend of seven days is an error of its own.
  if (weekend.size === weekdays.length) return undefined;
  const most = mostBusinessDays(weekend);
  if (rule.kind === 'nth-business-day' && Math.abs(rule.n) > most)
    return { key: 'businessDay', text: `No month has more than ${most} business days, so the job will never run.` };
  if (!timetable) return undefined;
  if (rule.kind === 'business-day') {
    const text = weekend.size > 0 && doubtAboutWeekend(firingDays(timetable, nowMs, DAYS_SAMPLED), weekend);
    return text ? { key: 'cron', text } : undefined;
  }
  const text =
    'The day rule only filters firings, so a month is lost if the cron does not fire on the day that it picks. Make the cron daily.';
  return isSparserThan(6, firingDays(timetable, nowMs, 3)) ? { key: 'cron', text } : undefined;
}
