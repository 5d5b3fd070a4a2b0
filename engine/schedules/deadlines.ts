import { codes } from '../../adapters/errors/codes.ts';
import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { NewAlert } from '../../adapters/store/alerts.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import { isOutage } from '../../adapters/store/records.ts';
import { addDays } from '../../streams/time/dates.ts';
import { DAY } from '../../streams/time/units.ts';
import { dateAt, instantOf } from '../../streams/time/wall-clock.ts';
import { type Days, resolveDays } from '../calendars/resolve-days.ts';
import type { Job } from '../jobs/job.ts';
import { instant } from '../runs/reports.ts';
import { keyOfJob, nameOf, raiseAlerts, type Services } from '../runs/services.ts';
import { listTenants } from '../tenants/list-tenants.ts';
import { considersDay, zoneOf } from './timetables.ts';

export const LONGEST_LOOK_BACK_MS = 31 * DAY;

interface Deadline {
  readonly job: Job;
  readonly businessDate: string;
  readonly atMs: number;
}

/** A job's deadlines after `afterMs` and up to `untilMs`, for the days on which a run of it was due. */
async function deadlinesOf(services: Services, job: Job, afterMs: number, untilMs: number): Promise<Deadline[]> {
  const { app } = services;
  const { completeBy = '', dayOffset } = job.sla;
  const [zone, root] = [zoneOf(app, job), app.jobs.rootOf(job)];
  const deadlines: Deadline[] = [];
  let days: Days | undefined;
  for (let date = dateAt(afterMs, zone); date <= dateAt(untilMs, zone); date = addDays(date, 1)) {
    const [atMs, dueDay] = [instantOf(date, completeBy, zone), addDays(date, -dayOffset)];
    if (atMs <= afterMs || atMs > untilMs || !considersDay(app, root, dueDay)) continue;
    days ??= await resolveDays(services, root);
    const verdict = days.judge(dueDay);
    if (verdict.counts) deadlines.push(...verdict.businessDates.map((businessDate) => ({ job, businessDate, atMs })));
  }
  return deadlines;
}

async function missedDeadlines(services: Services, deadlines: readonly Deadline[]): Promise<NewAlert[]> {
  const { app, store, log } = services;
  const tenants = deadlines.some(({ job }) => job.isPerTenant)
    ? await listTenants(services).catch((error) => {
        // The next sweep will know them.
        if (isOutage(error)) throw error;
        return void log.warn(messageOf(error));
      })
    : [];
  const alerts: NewAlert[] = [];
  for (const businessDate of new Set(deadlines.map((deadline) => deadline.businessDate))) {
    const due = deadlines.filter((deadline) => deadline.businessDate === businessDate);
    const completions = await store.executions.completions(
      app.settings.appName,
      due.map(({ job }) => job.id),
      businessDate,
    );
    const completed = new Set(completions.map(({ key }) => nameOf(key)));
    for (const { job, atMs } of due) {
      // With the tenants unknown, the alert is for the job as a whole.
      for (const tenant of (job.isPerTenant && tenants) || [undefined]) {
        const name = nameOf(keyOfJob(services, job.id, tenant));
        if (completed.has(name)) continue;
        alerts.push({
          source: 'ops.jobSla',
          code: codes.deadlineMissed,
          subject: [job.id, tenant, businessDate],
          message: `${name} has not completed for ${businessDate}, and its deadline was ${instant(atMs)}.`,
          payload: { jobId: job.id, tenant, kind: 'completeBy', deadline: job.sla.completeBy, businessDate },
        });
      }
    }
  }
  return alerts;
}

function overrunAlert({ app }: Services, { id, key, startMs, nowMs }: Execution): NewAlert[] {
  const limit = app.jobs.find(key.jobId)?.sla.runningLongerThan;
  if (!limit || nowMs - startMs <= limit.ms) return [];
  const payload = {
    jobId: key.jobId,
    tenant: key.tenant,
    kind: 'runningLongerThan',
    executionId: id,
    threshold: limit.text,
    startedAt: instant(startMs),
  };
  const message = `Execution ${id} of ${nameOf(key)} has been running for more than ${limit.text}.`;
  return [{ source: 'ops.jobSla', code: codes.runTooLong, subject: [id], message, payload }];
}

/** Where a node's first sweep starts for each job: where the last node stopped, or at the start of today if earlier. */
async function startingPoints({ app, store }: Services, nowMs: number): Promise<(job: Job) => number> {
  const stoppedAtMs = (await store.cluster.deadlinesCheckedUntil(app.settings.appName)) ?? nowMs;
  const schedules = await store.schedules.ofApp(app.settings.appName);
  return (job) => {
    const zone = zoneOf(app, job);
    // A schedule that came with this deployment was not due in the downtime before it.
    const registeredMs = schedules.get(app.jobs.rootOf(job).id)?.registeredMs ?? 0;
    return Math.min(Math.max(stoppedAtMs, registeredMs), instantOf(dateAt(nowMs, zone), '00:00', zone) - 1);
  };
}

/** Returns the SLA sweep. Each call looks at the deadlines since the last; the first also at today's and at downtime's. */
export function deadlineSweep(services: Services): (nowMs: number) => Promise<void> {
  const { app, store } = services;
  const { appName } = app.settings;
  const jobs = app.jobs.runnable.filter(({ sla }) => sla.completeBy !== undefined);
  const hasTimeLimits = app.jobs.runnable.some(({ sla }) => sla.runningLongerThan);
  let checkedUntilMs: number | undefined;

  return async (nowMs) => {
    if (hasTimeLimits)
      await raiseAlerts(
        services,
        (await store.executions.runningInApp(appName)).flatMap((run) => overrunAlert(services, run)),
      );
    const sinceMs = checkedUntilMs;
    const startOf = sinceMs === undefined ? await startingPoints(services, nowMs) : () => sinceMs;
    const ofJobs = jobs.map((job) =>
      deadlinesOf(services, job, Math.max(startOf(job), nowMs - LONGEST_LOOK_BACK_MS), nowMs),
    );
    await raiseAlerts(services, await missedDeadlines(services, (await Promise.all(ofJobs)).flat()));
    // Also with no deadline declared, or a later one would take all the time since for downtime.
    await store.cluster.noteDeadlinesChecked(appName, nowMs);
    checkedUntilMs = nowMs;
  };
}
