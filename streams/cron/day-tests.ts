import type { DayTest } from './pattern.ts';

const SUNDAY = 0;
const MONDAY = 1;
const FRIDAY = 5;
const SATURDAY = 6;

/** Picks a day by the month's length. A day outside the month means that the month has none. */
export type DayPicker = (monthLength: number) => number;

export function onDays(days: readonly number[]): DayTest {
  return (day) => days.includes(day);
}

export function onPickedDay(pick: DayPicker): DayTest {
  return (day, _weekday, monthLength) => day === pick(monthLength);
}

/** The day from Monday to Friday that is nearest to the picked one, without leaving the month. */
export function onWorkdayNearest(pick: DayPicker): DayTest {
  return (day, weekday, monthLength) => {
    const picked = pick(monthLength);
    if (picked < 1 || picked > monthLength) return false;
    if (day === picked) return weekday !== SATURDAY && weekday !== SUNDAY;
    if (weekday === FRIDAY) return picked === day + 1 || (picked === day + 2 && picked === monthLength);
    if (weekday === MONDAY) return picked === day - 1 || (picked === day - 2 && picked === 1);
    return false;
  };
}

export function onWeekdays(wanted: readonly number[]): DayTest {
  return (_day, weekday) => wanted.includes(weekday);
}

export function onNthWeekday(wanted: number, nth: number): DayTest {
  return (day, weekday) => weekday === wanted && Math.ceil(day / 7) === nth;
}

export function onLastWeekday(wanted: number): DayTest {
  return (day, weekday, monthLength) => weekday === wanted && day + 7 > monthLength;
}

export function onAnyOf(tests: readonly DayTest[]): DayTest {
  return (day, weekday, monthLength) => tests.some((test) => test(day, weekday, monthLength));
}
