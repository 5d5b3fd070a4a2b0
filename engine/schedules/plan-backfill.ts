import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { addDays, midnightOf } from '../../streams/time/dates.ts';
import { DAY } from '../../streams/time/units.ts';
import { type Days, resolveDays } from '../calendars/resolve-days.ts';
import { parseBusinessDate } from '../inputs/business-date.ts';
import type { Job } from '../jobs/job.ts';
import { keyOfJob, type Services } from '../runs/services.ts';
import { considersDay } from './timetables.ts';

const MAX_DAYS = 10_000;

/** The dates from `from` to `to`, both included. */
export function datesBetween(from: unknown, to: unknown): string[] {
  const [first, last] = [parseBusinessDate(from), parseBusinessDate(to)];
  const length = (midnightOf(last) - midnightOf(first)) / DAY + 1;
  if (length < 1) throw new DaybookError(codes.badRequest, `The range ends on ${last}, before it starts on ${first}.`);
  if (length > MAX_DAYS)
    throw new DaybookError(codes.badRequest, `The range has ${length} days, and the limit is ${MAX_DAYS}.`);
  return Array.from({ length }, (_, i) => addDays(first, i));
}

function reasonAgainst(services: Services, root: Job, days: Days, businessDate: string): string | undefined {
  const firingDay = days.firingDayOf(businessDate);
  if (firingDay !== undefined)
    return considersDay(services.app, root, firingDay) ? undefined : 'not a day on which the schedule fires';
  const verdict = days.judge(businessDate);
  return verdict.counts ? `the day on which the run for ${verdict.businessDates.join(' and ')} fires` : verdict.reason;
}

/** Says of a business date why the job's schedule, or its root's, would not have run it. */
export async function backfillFilter(
  services: Services,
  job: Job,
): Promise<(businessDate: string) => string | undefined> {
  const root = services.app.jobs.rootOf(job);
  const days = await resolveDays(services, root);
  // Someone is there to be asked, so this does not fail open over a whole range.
  if (days.problem) {
    const { calendar, reason } = days.problem;
    throw new DaybookError(
      codes.calendarUnusable,
      `Calendar '${calendar}' of ${root.id} cannot be used, so nothing was run: ${reason}. Fix that, or pass --ignore-calendar.`,
    );
  }
  return (businessDate) => reasonAgainst(services, root, days, businessDate);
}

/** Whether a date's latest run completed, and likewise down its chain as far as that stays with one tenant. */
export async function isDateComplete(
  services: Services,
  job: Job,
  tenant: string | undefined,
  businessDate: string,
  among: { params?: string } = {},
): Promise<boolean> {
  const { app, store } = services;
  const latest = await store.executions.latest(keyOfJob(services, job.id, tenant), businessDate, among);
  if (latest?.status !== 'COMPLETED') return false;
  for (const child of app.jobs.childrenOf(job.id).map((id) => app.jobs.find(id))) {
    if (!child) return false;
    const isSameTenant = child.isPerTenant === (tenant !== undefined);
    if (isSameTenant && !(await isDateComplete(services, child, tenant, businessDate))) return false;
  }
  return true;
}
