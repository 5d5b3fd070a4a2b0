import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Member } from '../../adapters/store/cluster.ts';
import { isOutage } from '../../adapters/store/records.ts';
import type { ScheduleState } from '../../adapters/store/schedules.ts';
import type { Clock } from '../../streams/clock.ts';
import type { Services } from '../runs/services.ts';

const OUTAGE_NOTICED_MS = 2000;
// The same trouble after this long without it is news again.
const TROUBLE_OVER_MS = 10 * 60_000;

/** What a serving node's duties share. */
export interface Post {
  readonly member: Member;
  readonly clock: Clock;
  /** As they were when the node joined. */
  readonly schedules: ReadonlyMap<string, ScheduleState>;
}

/** Logs a duty's trouble once, not at each tick. An outage of `main` is the clock's to report. */
export function troubleLog({ log, stopping, store }: Services, duty: string): (error: unknown) => void {
  let last: string | undefined;
  let lastAt = 0;
  return (error) => {
    if (performance.now() - lastAt > TROUBLE_OVER_MS) last = undefined;
    lastAt = performance.now();
    const isMainAway = isOutage(error) && store.records.msSinceOutage < OUTAGE_NOTICED_MS;
    if (stopping.aborted || isMainAway || last === messageOf(error)) return;
    last = messageOf(error);
    log.warn(`${duty} failed, and will be tried again: ${last}`);
  };
}

export function tracked<T>({ track }: Services, work: Promise<T>): Promise<T> {
  track(work);
  return work;
}
