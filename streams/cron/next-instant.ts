import { CHANGE_REACH, type ClockChange, changeBetween, offsetAt } from '../time/offsets.ts';
import { DAY, HOUR } from '../time/units.ts';
import { furthestWallTime, instantReaching } from '../time/wall-clock.ts';
import { FIRST_YEAR, LAST_YEAR, nextMatch, type Pattern } from './pattern.ts';

const EARLIEST = Date.UTC(FIRST_YEAR, 0, 1) - DAY;
const LATEST = Date.UTC(LAST_YEAR + 1, 0, 1) + DAY;

/** The first firing later than `after`, under the daylight-saving rules. */
export function nextInstant(pattern: Pattern, after: number, zone: string): number | undefined {
  if (Number.isNaN(after)) throw new RangeError('The instant to search from is not a number.');
  if (after > LATEST) return undefined;
  const next = pattern.hours.length === 24 ? nextOfEveryHour : nextOfFixedTimes;
  return next(pattern, Math.max(after, EARLIEST), zone);
}

/** Each time fires when the clocks first reach it: once if they repeat it, and as the gap ends if they skip it. */
function nextOfFixedTimes(pattern: Pattern, after: number, zone: string): number | undefined {
  const wall = nextMatch(pattern, furthestWallTime(after, zone));
  return wall < Infinity ? instantReaching(wall, zone) : undefined;
}

/** Fires whenever the clocks show a matching time, which keeps the pace through a repeated or a skipped hour. */
function nextOfEveryHour(pattern: Pattern, after: number, zone: string): number | undefined {
  let cursor = after;
  while (cursor < Infinity) {
    const offset = offsetAt(cursor, zone);
    const candidate = nextMatch(pattern, cursor + offset) - offset;
    const horizon = cursor + CHANGE_REACH;
    const change = changeBetween(cursor, Math.min(candidate, horizon), zone);
    if (change && firesAtChange(pattern, change)) return change.at;
    if (!change && candidate <= horizon) return candidate;
    // Changes on the days between here and a distant candidate cannot matter.
    cursor = change ? change.at : candidate - CHANGE_REACH;
  }
  return undefined;
}

function firesAtChange(pattern: Pattern, { at, before, after }: ClockChange): boolean {
  const following = nextMatch(pattern, at + after - 1) - after;
  if (following === at) return true;
  if ((after - before) % HOUR === 0) return false;
  // A half-hour gap, as on Lord Howe Island, can swallow an hourly firing and leave a pause of 90 minutes.
  const skipsFiring = nextMatch(pattern, at + before - 1) < at + after;
  const keepsPace = following < at + HOUR && nextMatch(pattern, following - HOUR + before - 1) < at + before;
  return skipsFiring && !keepsPace;
}
