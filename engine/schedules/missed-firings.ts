import { codes } from '../../adapters/errors/codes.ts';
import type { NewAlert } from '../../adapters/store/alerts.ts';
import type { NewEntry } from '../../adapters/store/queue.ts';
import type { ScheduleState } from '../../adapters/store/schedules.ts';
import { type Firing, lastFirings, type Timetable } from '../../streams/timetable.ts';
import { resolveDaysOnRecord } from '../calendars/resolve-days.ts';
import { type Job, scheduleOf } from '../jobs/job.ts';
import { instant } from '../runs/reports.ts';
import { keyOfJob, type Services } from '../runs/services.ts';

/** A firing that is later than this does not just run. */
export const LATE_LIMIT_MS = 60_000;
const MAX_CATCH_UP = 100;

export function entryOfFiring(
  services: Services,
  job: Job,
  { fireMs, businessDate }: Firing,
  waits: boolean,
): NewEntry {
  const scope = job.isPerTenant ? 'fanOut' : 'one';
  return { key: keyOfJob(services, job.id), businessDate, triggerType: 'schedule', scope, waits, dueMs: fireMs };
}

function missedAlert(job: Job, fromMs: number, missed: readonly Firing[], caughtUp: number): NewAlert {
  const isCapped = missed.length > MAX_CATCH_UP;
  const [from, to] = [isCapped ? fromMs : missed[0]?.fireMs, missed.at(-1)?.fireMs].map((ms) => instant(ms as number));
  const count = isCapped ? `more than ${MAX_CATCH_UP}` : String(missed.length);
  const what = missed.length === 1 ? `its firing at ${to}` : `${count} firings from ${from} to ${to}`;
  const remedy = `\`daybook job backfill ${job.id}\` runs past dates`;
  const sequel =
    caughtUp === 0
      ? `Nothing catches up; ${remedy}.`
      : caughtUp === missed.length
        ? 'It is catching up.'
        : `It is catching up on the last ${caughtUp}; ${remedy}.`;
  const payload = { jobId: job.id, from, to, count, caughtUp: String(caughtUp) };
  return {
    source: 'ops.alert',
    code: codes.missedFirings,
    subject: [job.id, to],
    message: `${job.id} missed ${what}. ${sequel}`,
    payload,
  };
}

/**
 * Deals at once with all of a job's firings from `fireMs` on that are too late: claims them, raises an alert, and
 * queues those that are to be caught up on. Returns the instant up to which firings are settled.
 */
export async function settleMissed(
  services: Services,
  job: Job,
  timetable: Timetable,
  fireMs: number,
  state: ScheduleState,
): Promise<number> {
  const { app, store, log } = services;
  const { appName } = app.settings;
  const untilMs = state.nowMs - LATE_LIMIT_MS;
  const { judge } = await resolveDaysOnRecord(services, job);
  const missed = lastFirings(
    timetable,
    fireMs - 1,
    Math.min(untilMs, state.pause?.sinceMs ?? untilMs),
    judge,
    MAX_CATCH_UP + 1,
  );

  const catchUp = scheduleOf(job)?.catchUp;
  const caughtUp = catchUp ? missed.slice(catchUp === 'all' ? -MAX_CATCH_UP : -1) : [];
  const alerts = missed.length > 0 ? [missedAlert(job, fireMs, missed, caughtUp.length)] : [];
  const isClaimed = await store.records.tryWrite([
    store.schedules.claimAll(appName, state, untilMs),
    ...alerts.flatMap((alert) => store.alerts.raising(appName, alert, app.alerts.channel)),
    ...store.queue.add(
      caughtUp.map((firing) => ({ ...entryOfFiring(services, job, firing, true), purpose: 'catchUp' })),
    ),
  ]);
  if (!isClaimed) return fireMs - 1;
  for (const { code, message } of alerts) log.warn(`${code}: ${message}`);
  if (alerts.length > 0) services.wakeOutbox();
  if (caughtUp.length > 0) services.wakeQueue();
  return untilMs;
}
