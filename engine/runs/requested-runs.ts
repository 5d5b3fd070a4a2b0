import type { Observer } from 'rxjs';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import { dateAt } from '../../streams/time/wall-clock.ts';
import type { App } from '../app/app.ts';
import { EVERY_DAY, resolveDaysOnRecord } from '../calendars/resolve-days.ts';
import { MAIN } from '../config/datasource-config.ts';
import { type Job, scheduleOf } from '../jobs/job.ts';
import { applyMigrations } from '../migrations/apply-migrations.ts';
import { backfillFilter, datesBetween, isDateComplete } from '../schedules/plan-backfill.ts';
import { servedTimetableOf, zoneOf } from '../schedules/timetables.ts';
import { type PauseReport, reportPause } from '../schedules/upcoming.ts';
import { checkTenant } from '../tenants/list-tenants.ts';
import { jobForTenant } from '../tenants/tenant-job.ts';
import type { Workplace } from '../workplace.ts';
import { findExecution, type RerunOptions, rerunIntent, resumeIntent } from './intents.ts';
import { type ExecutionReport, isComplete, type Run } from './reports.ts';
import { followChain } from './run-chain.ts';
import { type ReadOptions, type RunOptions, readRunOptions } from './run-options.ts';
import type { Intent } from './run-request.ts';
import { keyOfJob, type Services } from './services.ts';
import { type Started, startRun } from './start-run.ts';

export type EndedReport = ExecutionReport & { readonly wasAlreadyComplete: boolean };

export interface FiringOptions extends RunOptions {
  readonly ignoreCalendar?: boolean | undefined;
  readonly ignorePause?: boolean | undefined;
}

/** A day has several runs only where a long closure has shifted several dates onto it. */
export type FiringOutcome =
  | { readonly kind: 'ran'; readonly runs: readonly Run[] }
  | { readonly kind: 'filtered'; readonly date: string; readonly reason: string }
  | ({ readonly kind: 'paused' } & PauseReport);

export interface BackfillOptions extends Pick<RunOptions, 'params' | 'tenant'> {
  /** Business dates, both included. */
  readonly from: string;
  readonly to: string;
  /** Say what would run, and run nothing. */
  readonly dryRun?: boolean | undefined;
  /** Take every date, whatever the schedule and its calendar say. */
  readonly ignoreCalendar?: boolean | undefined;
}

export interface BackfillDate {
  readonly businessDate: string;
  /** `due` is a date that has not run: in a dry run, or after one that did not complete. */
  readonly outcome: 'filtered' | 'alreadyComplete' | 'completed' | 'incomplete' | 'due';
  /** Why it is filtered, or why its run was refused. */
  readonly reason?: string;
  readonly run?: Run;
}

// These refuse one date and not the request, and earlier dates may have run by then.
const REFUSALS_OF_A_DATE: readonly Code[] = [codes.cannotResume, codes.checkpointOwned, codes.engineStopped];

/** The runs that callers ask for and wait for. A request is checked before any database is touched. */
export class RequestedRuns {
  readonly #app: App;
  readonly #workplace: Workplace;
  readonly #ended: Pick<Observer<EndedReport>, 'next'>;
  #migrating: Promise<void> | undefined;

  constructor(app: App, workplace: Workplace, ended: Pick<Observer<EndedReport>, 'next'>) {
    this.#app = app;
    this.#workplace = workplace;
    this.#ended = ended;
  }

  /** Runs now, whatever the calendar says. */
  async run(jobId: string, options: RunOptions): Promise<Run> {
    const job = this.#jobFor(jobId, options.tenant);
    const read = this.#read(job, options);
    return this.#use(job, options, (services) => this.#runDate(services, job, options, read));
  }

  /** Runs as a firing on the given day would, for another scheduler. */
  async fire(jobId: string, options: FiringOptions): Promise<FiringOutcome> {
    const job = this.#jobFor(jobId, options.tenant);
    const { businessDate: date } = this.#read(job, options);
    return this.#use(job, options, async (services) => {
      const pause = (await services.store.schedules.ofJob(keyOfJob(services, jobId)))?.pause;
      if (pause && scheduleOf(job)?.isExternal && !options.ignorePause)
        return { kind: 'paused', ...reportPause(pause) };
      if (pause) services.log.warn(`${pause.by} has paused ${jobId}. That does not hold back a run by hand.`);

      const days = options.ignoreCalendar ? EVERY_DAY : await resolveDaysOnRecord(services, job, { isQuiet: true });
      if (days.problem) services.log.warn(`${days.problem.message} (${codes.calendarUnusable})`);
      const verdict = days.judge(date);
      if (!verdict.counts) {
        const firingDay = days.firingDayOf(date);
        return {
          kind: 'filtered',
          date,
          reason: verdict.reason + (firingDay ? `, and its run fires on ${firingDay}` : ''),
        };
      }
      const runs: Run[] = [];
      for (const businessDate of verdict.businessDates)
        runs.push(await this.#runDate(services, job, options, this.#read(job, { ...options, businessDate })));
      return { kind: 'ran', runs };
    });
  }

  rerun(executionId: string, options: RerunOptions): Promise<Run> {
    return this.#workplace.use(async (services) => {
      const source = await findExecution(services, executionId);
      const job = this.#jobFor(source.key.jobId, source.key.tenant);
      await this.migrateEmbedded(services);
      return this.#runChain(services, source.key, () => rerunIntent(services, job, source, options));
    });
  }

  /** Resumes each date in turn, and stops at the first that does not complete, since later dates may build on it. */
  async backfill(
    jobId: string,
    { from, to, dryRun, ignoreCalendar, params, tenant }: BackfillOptions,
  ): Promise<BackfillDate[]> {
    const job = this.#jobFor(jobId, tenant);
    const dates = datesBetween(from, to);
    if (params?.businessDate !== undefined)
      throw new DaybookError(codes.badRequest, 'A backfill takes its dates from the range. Leave out businessDate.');
    const options = { params, tenant, resume: true };
    this.#read(job, { ...options, businessDate: dates[0] });
    return this.#use(job, options, async (services) => {
      const reasonAgainst = ignoreCalendar ? () => undefined : await backfillFilter(services, job);
      const today = dateAt(await services.store.cluster.now(), zoneOf(this.#app, job));
      const early = dates.find((date) => date > today && reasonAgainst(date) === undefined);
      if (early && servedTimetableOf(this.#app, this.#app.jobs.rootOf(job)))
        services.log.warn(`The dates from ${early} are still to come, and the schedule will run them again.`);
      const outcomes: BackfillDate[] = [];
      let mayRun = !dryRun;
      for (const businessDate of dates) {
        const reason = reasonAgainst(businessDate);
        const read = this.#read(job, { ...options, businessDate });
        if (reason !== undefined) {
          outcomes.push({ businessDate, outcome: 'filtered', reason });
        } else if (mayRun && !services.stopping.aborted) {
          const date = await this.#backfillDate(services, job, options, read);
          mayRun = date.outcome !== 'incomplete';
          outcomes.push(date);
        } else {
          const among = read.areParamsGiven ? { params: read.params() } : {};
          const isDone = await isDateComplete(services, job, tenant, businessDate, among);
          outcomes.push({ businessDate, outcome: isDone ? 'alreadyComplete' : 'due' });
        }
      }
      return outcomes;
    });
  }

  async #backfillDate(services: Services, job: Job, options: RunOptions, read: ReadOptions): Promise<BackfillDate> {
    const { businessDate } = read;
    let hasRun = false;
    try {
      const run = await this.#runDate(services, job, options, read, ({ wasAlreadyComplete }) => {
        hasRun ||= !wasAlreadyComplete;
      });
      return { businessDate, outcome: !isComplete(run) ? 'incomplete' : hasRun ? 'completed' : 'alreadyComplete', run };
    } catch (error) {
      if (!(error instanceof DaybookError && REFUSALS_OF_A_DATE.includes(error.code))) throw error;
      return { businessDate, outcome: 'incomplete', reason: error.message };
    }
  }

  #jobFor(jobId: string, tenant: string | undefined): Job {
    const job = this.#app.jobs.get(jobId);
    return job.isPerTenant ? jobForTenant(job, tenant, this.#app.tenancy) : job;
  }

  #read(job: Job, options: RunOptions): ReadOptions {
    return readRunOptions(job, options, () => dateAt(Date.now(), zoneOf(this.#app, job)));
  }

  #use<T>(job: Job, { tenant }: RunOptions, work: (services: Services) => Promise<T>): Promise<T> {
    return this.#workplace.use(async (services) => {
      await this.migrateEmbedded(services);
      await checkTenant(services, job, tenant);
      return work(services);
    });
  }

  #runDate(
    services: Services,
    job: Job,
    { tenant, resume, restart }: RunOptions,
    read: ReadOptions,
    onEnded?: (report: EndedReport) => void,
  ): Promise<Run> {
    const key = keyOfJob(services, job.id, tenant);
    const { businessDate } = read;
    const decide = async (): Promise<Intent> =>
      resume
        ? resumeIntent(services, job, key, businessDate, { ...read, restart })
        : { job, key, businessDate, params: read.params(), triggerType: 'manual', restart };
    return this.#runChain(services, key, decide, onEnded);
  }

  async #runChain(
    services: Services,
    key: JobKey,
    decide: () => Promise<Intent>,
    onEnded?: (report: EndedReport) => void,
  ): Promise<Run> {
    const started = (await startRun(services, key, decide)) as Started;
    return followChain(services, started, (report, wasAlreadyComplete) => {
      const ended = { ...report, wasAlreadyComplete };
      onEnded?.(ended);
      this.#ended.next(ended);
    });
  }

  /** The embedded database has nobody else to migrate it. */
  async migrateEmbedded({ app, store, log }: Services): Promise<void> {
    if (!app.datasources.isEmbedded(MAIN) || !app.settings.areMigrationsEnabled) return;
    this.#migrating ??= applyMigrations(app, MAIN, store.records.database, (file) => log.info(`Applied ${file}.`));
    await this.#migrating.catch((error) => {
      this.#migrating = undefined;
      throw error;
    });
  }
}
