import { defer, EMPTY, merge, type Observable, retry } from 'rxjs';
import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Clock } from '../../streams/clock.ts';
import { firings$ } from '../../streams/firings.ts';
import { sweeps$ } from '../../streams/sweeps.ts';
import { HOUR } from '../../streams/time/units.ts';
import type { Job } from '../jobs/job.ts';
import { reapAbandoned } from '../runs/reap-abandoned-runs.ts';
import type { Services } from '../runs/services.ts';
import { deadlineSweep } from '../schedules/deadlines.ts';
import { settleFiring } from '../schedules/settle-firing.ts';
import { servedTimetableOf } from '../schedules/timetables.ts';
import { checkConditions } from './alert-conditions.ts';
import { Dispatcher } from './dispatcher.ts';
import { expireMessages } from './expire-messages.ts';
import { type Post, tracked, troubleLog } from './post.ts';
import { recheckCalendars } from './standing-alerts.ts';
import { removeHistory, removeLeftovers } from './tidy.ts';

// How often a node reads the database's clock, and looks for runs that other processes have left in the queue.
const PULSE_MS = 1000;

function jobFirings$(services: Services, { clock, schedules }: Post, job: Job): Observable<unknown> {
  const timetable = servedTimetableOf(services.app, job);
  const state = schedules.get(job.id);
  if (!timetable || !state) return EMPTY;
  const onError = troubleLog(services, `Firing ${job.id}`);
  const settle = async (fireMs: number): Promise<number> => {
    try {
      const settledMs = await settleFiring(services, job, timetable, fireMs);
      // Perhaps the database's clock has been set back.
      if (settledMs < fireMs) await clock.follow(() => services.store.cluster.now());
      return settledMs;
    } catch (error) {
      onError(error);
      throw error;
    }
  };
  return firings$(timetable, Math.max(state.registeredMs, state.settledUntilMs), clock, (fireMs) =>
    defer(() => tracked(services, settle(fireMs))).pipe(retry({ delay: PULSE_MS })),
  );
}

function clockFollower({ store, log, stopping }: Services, clock: Clock): () => Promise<void> {
  let isAway = false;
  return async () => {
    try {
      await clock.follow(() => store.cluster.now());
      if (isAway) log.info('The database is back.');
      isAway = false;
    } catch (error) {
      if (!isAway && !stopping.aborted) log.warn(`The database is away, and firings wait for it: ${messageOf(error)}`);
      isAway = true;
    }
  };
}

/** All that a node does for as long as it serves. It never fails, and its queries do not grow with its jobs. */
export function duties$(services: Services, post: Post, queueWakeUps$: Observable<unknown>): Observable<unknown> {
  const { app, store } = services;
  const { appName, heartbeatIntervalMs, reaperIntervalMs, slaSweepIntervalMs, retention } = app.settings;
  const { clock, member } = post;
  const every = (
    intervalMs: number,
    duty: string,
    work: () => Promise<void>,
    wakeUps$?: Observable<unknown>,
  ): Observable<unknown> => {
    const onError = troubleLog(services, duty);
    return sweeps$(intervalMs, () => tracked(services, work().catch(onError)), wakeUps$);
  };
  const dispatcher = new Dispatcher(services, troubleLog(services, 'Starting a waiting run'));
  const checkDeadlines = deadlineSweep(services);

  return merge(
    ...app.jobs.runnable.map((job) => jobFirings$(services, post, job)),
    every(PULSE_MS, 'Reading the clock', clockFollower(services, clock)),
    every(PULSE_MS, 'Reading the queue', () => dispatcher.dispatch(), queueWakeUps$),
    every(heartbeatIntervalMs, "The node's heartbeat", () => store.cluster.announce(member)),
    every(reaperIntervalMs, 'Reaping', async () =>
      reapAbandoned(services, await store.executions.runningInApp(appName)),
    ),
    every(slaSweepIntervalMs, 'The SLA sweep', () => checkDeadlines(clock.now())),
    every(slaSweepIntervalMs, 'Rechecking calendars', () => recheckCalendars(services)),
    every(app.alerts.checkIntervalMs, 'Checking for alerts', () => checkConditions(services)),
    every(HOUR, 'Pruning claims and spools', () => removeLeftovers(services, clock.now())),
    every(app.settings.messageRetention.sweepMs, 'Retention of messages', () => expireMessages(services, clock.now())),
    retention
      ? every(retention.sweepMs, 'Retention', () => removeHistory(services, clock.now() - retention.jobsMs))
      : EMPTY,
  );
}
