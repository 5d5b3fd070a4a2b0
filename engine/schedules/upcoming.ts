import type { Pause } from '../../adapters/store/schedules.ts';
import { dateAt } from '../../streams/time/wall-clock.ts';
import { type FilteredDay, firingsAfter } from '../../streams/timetable.ts';
import { resolveDays } from '../calendars/resolve-days.ts';
import { describeTrigger, type Job, scheduleOf } from '../jobs/job.ts';
import { instant } from '../runs/reports.ts';
import { keyOfJob, type Services } from '../runs/services.ts';
import { timetableOf, zoneOf } from './timetables.ts';

// A calendar may let no firing count at all.
const MAX_FILTERED_IN_A_ROW = 1500;

export interface PauseReport {
  readonly since: string;
  readonly by: string;
  readonly reason: string | null;
}

export interface UpcomingFiring {
  readonly at: string;
  /** The day that `at` falls on in the job's zone. */
  readonly date: string;
  readonly businessDate: string;
  /** The days since the firing before on which the calendar says no. */
  readonly filteredBefore: readonly FilteredDay[];
}

export interface Upcoming {
  readonly jobId: string;
  readonly trigger: string;
  readonly timezone: string;
  readonly paused: PauseReport | null;
  /** The nearest job that this one is chained after and that is paused. */
  readonly pausedAncestor: (PauseReport & { readonly jobId: string }) | null;
  /** How many of its firings are due and have yet to start. */
  readonly waiting: number;
  /** Another scheduler starts it or its root, at times that no document gives. */
  readonly isTimedElsewhere: boolean;
  /** Those of its root, for a chained job. */
  readonly firings: readonly UpcomingFiring[];
}

export const reportPause = ({ sinceMs, by, reason }: Pause): PauseReport => ({
  since: instant(sinceMs),
  by,
  reason: reason ?? null,
});

async function nextOf(services: Services, job: Job, nowMs: number, count: number): Promise<UpcomingFiring[]> {
  const timetable = timetableOf(services.app, job);
  if (!timetable) return [];
  const { judge, problem } = await resolveDays(services, job);
  if (problem) services.log.warn(problem.message);
  const firings: UpcomingFiring[] = [];
  let filteredBefore: FilteredDay[] = [];
  for (const found of firingsAfter(timetable, nowMs, judge)) {
    if ('reason' in found) filteredBefore.push(found);
    else {
      firings.push({
        at: instant(found.fireMs),
        date: dateAt(found.fireMs, timetable.zone),
        businessDate: found.businessDate,
        filteredBefore,
      });
      filteredBefore = [];
    }
    if (firings.length >= count || filteredBefore.length > MAX_FILTERED_IN_A_ROW) break;
  }
  return firings;
}

export async function upcomingFirings(services: Services, jobs: readonly Job[], count: number): Promise<Upcoming[]> {
  const { app, store } = services;
  const [nowMs, states] = [await store.cluster.now(), await store.schedules.ofApp(app.settings.appName)];
  const queued = new Set((await store.queue.front(app.settings.appName)).map(({ key }) => key.jobId));
  const pausedAncestorOf = ({ trigger }: Job): Upcoming['pausedAncestor'] => {
    if (trigger.kind !== 'after') return null;
    const pause = states.get(trigger.jobId)?.pause;
    return pause ? { jobId: trigger.jobId, ...reportPause(pause) } : pausedAncestorOf(app.jobs.get(trigger.jobId));
  };
  return Promise.all(
    jobs.map(async (job) => {
      const pause = states.get(job.id)?.pause;
      const root = app.jobs.rootOf(job);
      const schedule = scheduleOf(root);
      return {
        jobId: job.id,
        trigger: describeTrigger(job.trigger),
        timezone: zoneOf(app, job),
        paused: pause ? reportPause(pause) : null,
        pausedAncestor: pausedAncestorOf(job),
        waiting: queued.has(job.id) ? await store.queue.count(keyOfJob(services, job.id)) : 0,
        isTimedElsewhere: schedule !== undefined && schedule.times === undefined,
        firings: await nextOf(services, root, nowMs, count),
      };
    }),
  );
}
