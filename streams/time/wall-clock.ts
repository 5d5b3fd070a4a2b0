import { dateOfWallTime, midnightOf } from './dates.ts';
import { CHANGE_REACH, changeBetween, offsetAt } from './offsets.ts';
import { HOUR, MINUTE } from './units.ts';

export function dateAt(instant: number, zone: string): string {
  return dateOfWallTime(instant + offsetAt(instant, zone));
}

/** `time` is HH:mm. A time that the clocks skip is the end of the gap; one that they repeat is its first pass. */
export function instantOf(date: string, time: string, zone: string): number {
  const [, hours, minutes] = /^([01]\d|2[0-3]):([0-5]\d)$/.exec(time) ?? [];
  if (hours === undefined) throw new RangeError(`'${time}' is not a time of day written as HH:mm.`);
  return instantReaching(midnightOf(date) + Number(hours) * HOUR + Number(minutes) * MINUTE, zone);
}

/** The first instant at which the zone's clocks show the wall time `wall`, or a later one. */
export function instantReaching(wall: number, zone: string): number {
  const change = changeBetween(wall - CHANGE_REACH, wall + CHANGE_REACH, zone);
  if (!change) return wall - offsetAt(wall, zone);
  if (wall - change.before < change.at) return wall - change.before;
  return Math.max(change.at, wall - change.after);
}

/** The latest wall time that the zone's clocks have shown by `instant`. It stands still while they repeat an hour. */
export function furthestWallTime(instant: number, zone: string): number {
  const wall = instant + offsetAt(instant, zone);
  const change = changeBetween(instant - CHANGE_REACH, instant, zone);
  return change ? Math.max(wall, change.at + change.before - 1) : wall;
}
