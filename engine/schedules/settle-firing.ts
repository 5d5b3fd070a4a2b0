import type { Statement } from '../../adapters/sql/statement.ts';
import type { ClaimOutcome } from '../../adapters/store/schedules.ts';
import { dateAt } from '../../streams/time/wall-clock.ts';
import type { Timetable } from '../../streams/timetable.ts';
import { resolveDaysOnRecord } from '../calendars/resolve-days.ts';
import { supervise } from '../cluster/supervise.ts';
import { type Job, scheduleOf } from '../jobs/job.ts';
import { keyOfJob, type Services } from '../runs/services.ts';
import { recordUnrun } from '../runs/start-run.ts';
import { NO_PARAMS, startTriggered } from '../runs/triggered-runs.ts';
import { entryOfFiring, LATE_LIMIT_MS, settleMissed } from './missed-firings.ts';

const MAX_QUEUED_FIRINGS = 1000;

async function fire(
  services: Services,
  job: Job,
  fireMs: number,
  businessDates: readonly string[],
  claim: Statement[],
): Promise<void> {
  const { schedules, queue, records } = services.store;
  const key = keyOfJob(services, job.id);
  const occasion = { key, businessDate: businessDates[0] as string, triggerType: 'schedule', fireMs, claim } as const;
  // Today's run must not be skipped for yesterday's, nor go ahead of it.
  const waits = businessDates.length > 1 || (scheduleOf(job)?.catchUp !== undefined && (await queue.isCatchingUp(key)));

  if (!waits && !job.isPerTenant && job.overlap !== 'queue') {
    let looks = 0;
    // The caller has only just looked.
    const isStillDue = async (): Promise<boolean> =>
      looks++ === 0 || ((await schedules.ofJob(key))?.settledUntilMs ?? 0) < fireMs;
    const started = await startTriggered(services, { ...occasion, isUnattended: true }, isStillDue);
    if (started) void supervise(services, started);
  } else if ((await queue.count(key)) >= MAX_QUEUED_FIRINGS) {
    await recordUnrun(
      services,
      { ...occasion, params: NO_PARAMS },
      'overlap',
      `${MAX_QUEUED_FIRINGS} firings are waiting already.`,
    );
  } else {
    const entries = businessDates.map((businessDate) => entryOfFiring(services, job, { fireMs, businessDate }, waits));
    if (await records.tryWrite([...claim, ...queue.add(entries)])) services.wakeQueue();
  }
}

/**
 * Deals with a firing whose time has come, unless another node has. Returns the instant up to which the job's firings
 * are settled; the run that it starts goes on.
 */
export async function settleFiring(
  services: Services,
  job: Job,
  timetable: Timetable,
  fireMs: number,
): Promise<number> {
  const { app, store, log } = services;
  const key = keyOfJob(services, job.id);
  const state = await store.schedules.ofJob(key);
  if (!state) throw new Error(`the row of ${job.id} in tql_job_schedule is gone; restart the node`);
  if (state.settledUntilMs >= fireMs) return state.settledUntilMs;
  if (state.nowMs < fireMs) return fireMs - 1;
  if (state.nowMs - fireMs > LATE_LIMIT_MS) return settleMissed(services, job, timetable, fireMs, state);

  const claim = (outcome: ClaimOutcome): Statement[] =>
    store.schedules.claim(key, fireMs, outcome, app.settings.nodeId);
  const date = dateAt(fireMs, timetable.zone);
  const verdict = state.pause ? undefined : (await resolveDaysOnRecord(services, job)).judge(date);
  if (verdict?.counts) await fire(services, job, fireMs, verdict.businessDates, claim('fired'));
  else if (await store.records.tryWrite(claim(verdict ? 'filtered' : 'paused')))
    log.info(
      `${job.id} does not fire: ${verdict ? `${date} is ${verdict.reason}` : `${state.pause?.by} has paused it`}.`,
    );
  return fireMs;
}
