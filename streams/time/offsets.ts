import { DAY, HOUR, MINUTE, SECOND } from './units.ts';

/** From the instant `at`, a zone's clocks are `after` milliseconds ahead of UTC instead of `before`. */
export interface ClockChange {
  at: number;
  before: number;
  after: number;
}

/** No change has moved a clock by more than a day, so none bears on a time further from it than this. */
export const CHANGE_REACH = 2 * DAY;

interface Period {
  openingOffset: number;
  changes: ClockChange[];
}

interface KnownZone {
  format: Intl.DateTimeFormat;
  periods: Map<number, Period>;
}

const PERIOD_LENGTH = 32 * DAY;
const MAX_ZONES = 500;
const MAX_PERIODS_PER_ZONE = 128;

const knownZones = new Map<string, KnownZone>();
const unchangingUtc: Period = { openingOffset: 0, changes: [] };

export function offsetAt(instant: number, zone: string): number {
  const period = periodOf(Math.floor(instant / PERIOD_LENGTH), zone);
  let offset = period.openingOffset;
  for (const change of period.changes) if (change.at <= instant) offset = change.after;
  return offset;
}

/** The first change later than `after` and no later than `until`. */
export function changeBetween(after: number, until: number, zone: string): ClockChange | undefined {
  for (let index = Math.floor(after / PERIOD_LENGTH); index * PERIOD_LENGTH < until; index++) {
    for (const change of periodOf(index, zone).changes) if (change.at > after && change.at <= until) return change;
  }
  return undefined;
}

function periodOf(index: number, zone: string): Period {
  // Spares a process on UTC the time that Intl takes to load its data.
  if (zone === 'UTC') return unchangingUtc;
  const { format, periods } =
    knownZones.get(zone) ?? remember(knownZones, zone, { format: offsetFormat(zone), periods: new Map() }, MAX_ZONES);
  return periods.get(index) ?? remember(periods, index, survey(index * PERIOD_LENGTH, format), MAX_PERIODS_PER_ZONE);
}

function remember<Key, Value>(cache: Map<Key, Value>, key: Key, value: Value, limit: number): Value {
  if (cache.size >= limit) cache.delete(cache.keys().next().value as Key);
  cache.set(key, value);
  return value;
}

/** Intl tells an offset but not when it changes, so look once a day and bisect where two days differ. */
function survey(start: number, format: Intl.DateTimeFormat): Period {
  const period: Period = { openingOffset: readOffset(start, format), changes: [] };
  let before = period.openingOffset;
  for (let day = start; day < start + PERIOD_LENGTH; day += DAY) {
    const after = readOffset(day + DAY, format);
    if (after !== before) period.changes.push({ at: endOfOffset(before, day, format), before, after });
    before = after;
  }
  return period;
}

function endOfOffset(offset: number, day: number, format: Intl.DateTimeFormat): number {
  let holds = day;
  let ended = day + DAY;
  while (ended - holds > 1) {
    const middle = Math.floor((holds + ended) / 2);
    if (readOffset(middle, format) === offset) holds = middle;
    else ended = middle;
  }
  return ended;
}

function offsetFormat(zone: string): Intl.DateTimeFormat {
  return new Intl.DateTimeFormat('en-US', { timeZone: zone, timeZoneName: 'longOffset' });
}

function readOffset(instant: number, format: Intl.DateTimeFormat): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT(\D)(\d+):(\d+):?(\d+)?/.exec(format.format(instant)) ?? [];
  const size = Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND;
  return sign === undefined || sign === '+' ? size : -size;
}
