import { DAY } from './units.ts';

export const weekdays = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'] as const;
export type Weekday = (typeof weekdays)[number];

/** The date of a wall time: what a clock shows, counted in milliseconds as if the clock were on UTC. */
export function dateOfWallTime(wall: number): string {
  return new Date(wall).toISOString().slice(0, 10);
}

/** The wall time at which `date` starts. */
export function midnightOf(date: string): number {
  const wall = Date.parse(`${date}T00:00:00Z`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(wall) || dateOfWallTime(wall) !== date) {
    throw new RangeError(`'${date}' is not a real date written as yyyy-MM-dd.`);
  }
  return wall;
}

export function addDays(date: string, days: number): string {
  return dateOfWallTime(midnightOf(date) + days * DAY);
}

export function weekdayOf(date: string): Weekday {
  return weekdays[new Date(midnightOf(date)).getUTCDay()] as Weekday;
}

/** January is month 1. */
export function daysInMonth(year: number, month: number): number {
  if (month === 2) return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 29 : 28;
  return month === 4 || month === 6 || month === 9 || month === 11 ? 30 : 31;
}
