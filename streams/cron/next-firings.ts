import { canonicalZone, processZone } from '../time/zones.ts';
import { nextInstant } from './next-instant.ts';
import { type LoadUnixParser, readPattern } from './parse-cron.ts';
import { namesAnyDay } from './pattern.ts';

export interface NextFiringsOptions {
  /** An IANA name such as Asia/Tokyo. Defaults to the process's zone. */
  timezone?: string | undefined;
  /** Firings are strictly later than this. Defaults to now. */
  after?: Date | undefined;
  /** At most 1,000,000. Defaults to 5. */
  count?: number | undefined;
}

const DEFAULT_COUNT = 5;
const MAX_COUNT = 1_000_000;

/** The coming firings, oldest first: fewer than `count` if the schedule runs out, and none if it can never fire. */
export function nextFirings(
  expression: string,
  options: NextFiringsOptions | undefined,
  loadUnixParser: LoadUnixParser,
): Date[] {
  if (typeof expression !== 'string') throw new TypeError("The cron must be a string, such as '0 0 2 * * ?'.");
  const pattern = readPattern(expression, loadUnixParser);
  const { zone, after, count } = readOptions(options);
  if (!namesAnyDay(pattern)) return [];

  const firings: Date[] = [];
  while (firings.length < count) {
    const next = nextInstant(pattern, (firings.at(-1) ?? after).getTime(), zone);
    if (next === undefined) break;
    firings.push(new Date(next));
  }
  return firings;
}

function readOptions(options: NextFiringsOptions = {}): { zone: string; after: Date; count: number } {
  if (typeof options !== 'object' || options === null || options instanceof Date) {
    throw new TypeError('The options must be an object: { timezone, after, count }.');
  }
  const { timezone = processZone(), after = new Date(), count = DEFAULT_COUNT, ...others } = options;
  // Ignoring a slip such as timeZone would answer for the wrong zone.
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new TypeError(`There is no option '${unknown}'. Use timezone, after or count.`);

  const zone = typeof timezone === 'string' ? canonicalZone(timezone) : undefined;
  if (zone === undefined) throw new RangeError(`The timezone '${timezone}' is unknown. Use a name such as Asia/Tokyo.`);
  if (!(after instanceof Date) || Number.isNaN(after.getTime())) throw new TypeError("'after' must be a valid Date.");
  if (!Number.isInteger(count) || count < 0 || count > MAX_COUNT) {
    throw new RangeError(`'count' must be a whole number from 0 to ${MAX_COUNT}.`);
  }
  return { zone, after, count };
}
