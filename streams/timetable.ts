import type { DayVerdict } from './calendar/day-rules.ts';
import { addDays } from './time/dates.ts';
import { dateAt, instantOf } from './time/wall-clock.ts';

/** When a schedule considers a firing. Whether that counts is for its calendar to say. */
export interface Timetable {
  readonly zone: string;
  /** The first firing strictly later than `afterMs`, or undefined when there is none. */
  nextAfter(afterMs: number): number | undefined;
}

export type DayJudge = (date: string) => DayVerdict;

export interface Firing {
  readonly fireMs: number;
  readonly businessDate: string;
}

export interface FilteredDay {
  readonly date: string;
  readonly reason: string;
}

export const everyDayCounts: DayJudge = (date) => ({ counts: true, businessDates: [date] });

/** At each multiple of the period since 1970, so that nodes agree on the times whenever they were started. */
export function periodic(periodMs: number, zone: string): Timetable {
  return { zone, nextAfter: (afterMs) => (Math.floor(afterMs / periodMs) + 1) * periodMs };
}

const startOf = (date: string, { zone }: Timetable): number => instantOf(date, '00:00', zone);

export function firstFiringOn(date: string, timetable: Timetable): number | undefined {
  const fireMs = timetable.nextAfter(startOf(date, timetable) - 1);
  return fireMs !== undefined && dateAt(fireMs, timetable.zone) === date ? fireMs : undefined;
}

/** The firings after `afterMs` that count, and among them the days that are filtered out. It may never end. */
export function* firingsAfter(timetable: Timetable, afterMs: number, judge: DayJudge): Generator<Firing | FilteredDay> {
  let judged: { readonly endMs: number; readonly verdict: DayVerdict } | undefined;
  for (let fireMs = timetable.nextAfter(afterMs); fireMs !== undefined; ) {
    if (!judged || fireMs >= judged.endMs) {
      const date = dateAt(fireMs, timetable.zone);
      judged = { endMs: startOf(addDays(date, 1), timetable), verdict: judge(date) };
      if (!judged.verdict.counts) yield { date, reason: judged.verdict.reason };
    }
    if (judged.verdict.counts) for (const businessDate of judged.verdict.businessDates) yield { fireMs, businessDate };
    fireMs = timetable.nextAfter(judged.verdict.counts ? fireMs : Math.max(fireMs, judged.endMs - 1));
  }
}

/**
 * The last `limit` firings that count after `afterMs` and up to `untilMs`, oldest first. It looks back over a span that
 * doubles, so a month of downtime costs an every-second job no more than a few minutes of it.
 */
export function lastFirings(
  timetable: Timetable,
  afterMs: number,
  untilMs: number,
  judge: DayJudge,
  limit: number,
): Firing[] {
  for (let spanMs = 1000; ; spanMs *= 2) {
    const fromMs = Math.max(afterMs, untilMs - spanMs);
    const bounded: Timetable = {
      zone: timetable.zone,
      nextAfter: (ms) => [timetable.nextAfter(ms)].find((next) => next !== undefined && next <= untilMs),
    };
    const firings = [...firingsAfter(bounded, fromMs, judge)].filter((found) => 'fireMs' in found);
    if (firings.length >= limit || fromMs === afterMs) return firings.slice(-limit);
  }
}
