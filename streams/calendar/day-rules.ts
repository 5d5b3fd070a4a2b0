import { addDays, daysInMonth } from '../time/dates.ts';
import { businessDayFrom, closureOn, isBusinessDay, type NamedCalendar } from './calendar.ts';

export type DayRule =
  | { kind: 'business-day' }
  /** A negative `n` counts from the end of the month. */
  | { kind: 'nth-business-day'; n: number }
  | { kind: 'day-of-month'; day: number; shift: 'next-business-day' | 'previous-business-day' };

type DayOfMonthRule = Extract<DayRule, { kind: 'day-of-month' }>;

export type DayVerdict =
  /** The dates that the firing is for, oldest first. A long closure can shift several onto one day. */
  | { counts: true; businessDates: string[] }
  /** `reason` finishes the sentence "The day is …". */
  | { counts: false; reason: string };

/** Whether a firing on `date` counts. A day is a business day only if it is one in all the calendars. */
export function judgeDay(date: string, rule: DayRule, calendars: readonly NamedCalendar[]): DayVerdict {
  const closure = closureOn(date, calendars);
  if (closure !== undefined) return { counts: false, reason: closure };
  switch (rule.kind) {
    case 'business-day':
      return { counts: true, businessDates: [date] };
    case 'nth-business-day':
      return judgeNthBusinessDay(date, rule.n, calendars);
    case 'day-of-month':
      return judgeDayOfMonth(date, rule, calendars);
  }
}

/** The day on which the run for `businessDate` fires, or undefined if no firing is for that date. */
export function firingDayOf(
  businessDate: string,
  rule: DayRule,
  calendars: readonly NamedCalendar[],
): string | undefined {
  if (rule.kind !== 'day-of-month') return judgeDay(businessDate, rule, calendars).counts ? businessDate : undefined;
  if (businessDate !== dayInMonthOf(businessDate, rule.day)) return undefined;
  return businessDayFrom(businessDate, stepOf(rule), calendars);
}

function judgeNthBusinessDay(date: string, n: number, calendars: readonly NamedCalendar[]): DayVerdict {
  const month = Array.from({ length: monthLengthOf(date) }, (_, index) => dayInMonthOf(date, index + 1));
  const businessDays = month.filter((day) => isBusinessDay(day, calendars));
  const due = businessDays[n > 0 ? n - 1 : businessDays.length + n];
  if (due === date) return { counts: true, businessDates: [date] };
  const instead = due === undefined ? `which has only ${businessDays.length}` : `which is ${due}`;
  return { counts: false, reason: `not the ${position(n)} business day of the month, ${instead}` };
}

function judgeDayOfMonth(date: string, rule: DayOfMonthRule, calendars: readonly NamedCalendar[]): DayVerdict {
  // A business day fires for itself, and for the run of closed days that shift onto it.
  const businessDates: string[] = [];
  let day = date;
  do {
    if (day === dayInMonthOf(day, rule.day)) businessDates.push(day);
    day = addDays(day, -stepOf(rule));
  } while (!isBusinessDay(day, calendars));
  if (businessDates.length > 0) return { counts: true, businessDates: businessDates.sort() };

  const nominal = dayInMonthOf(date, rule.day);
  const due = firingDayOf(nominal, rule, calendars);
  const staysPut = due === nominal && rule.day <= monthLengthOf(date);
  const wanted = staysPut ? `the ${ordinal(rule.day)} of the month` : `the day that the ${ordinal(rule.day)} moves to`;
  return { counts: false, reason: `not ${wanted}, which is ${due}` };
}

function stepOf(rule: DayOfMonthRule): 1 | -1 {
  return rule.shift === 'next-business-day' ? 1 : -1;
}

/** A day beyond the month's length rounds down to its last. */
function dayInMonthOf(date: string, day: number): string {
  return `${date.slice(0, 8)}${String(Math.min(day, monthLengthOf(date))).padStart(2, '0')}`;
}

function monthLengthOf(date: string): number {
  return daysInMonth(Number(date.slice(0, 4)), Number(date.slice(5, 7)));
}

function position(n: number): string {
  if (n === 1) return 'first';
  if (n === -1) return 'last';
  return n < 0 ? `${ordinal(-n)} to last` : ordinal(n);
}

function ordinal(n: number): string {
  const isTeen = Math.floor(n / 10) % 10 === 1;
  return `${n}${(isTeen ? undefined : ['th', 'st', 'nd', 'rd'][n % 10]) ?? 'th'}`;
}
