import { type Observable, Subject } from 'rxjs';
import { codes } from '../adapters/errors/codes.ts';
import { DaybookError } from '../adapters/errors/daybook-error.ts';
import type { HistoryFilter } from '../adapters/store/executions.ts';
import { type App, type AppOptions, documentFindings, loadApp } from './app/app.ts';
import { type AlertReport, listAlerts } from './cluster/list-alerts.ts';
import { Node } from './cluster/node.ts';
import { registerConsumers } from './consumers/register.ts';
import { parseBusinessDate } from './inputs/business-date.ts';
import { scheduleOf } from './jobs/job.ts';
import { type Logger, stderrWarnings } from './logger.ts';
import { MessageOperations } from './messages/operations/message-operations.ts';
import { type NewEvent, type PublishOptions, publishEvents } from './messages/publish.ts';
import { migratedDatasources } from './migrations/find-migrations.ts';
import { migrateApp } from './migrations/migrate-app.ts';
import { type PauseOptions, pausedBy } from './pause-options.ts';
import { errorAnswer } from './routes/error-answer.ts';
import type { HttpRequest } from './routes/read-request.ts';
import { Reception } from './routes/reception.ts';
import type { Answer, Endpoint } from './routes/route.ts';
import { type CancelOptions, cancelExecution } from './runs/cancel.ts';
import { describeExecution, type ExecutionDetail } from './runs/describe-execution.ts';
import { findExecution } from './runs/intents.ts';
import { reapAbandoned } from './runs/reap-abandoned-runs.ts';
import { type ExecutionSummary, type Progress, summarise, type Transition } from './runs/reports.ts';
import { type EndedReport, RequestedRuns } from './runs/requested-runs.ts';
import { keyOfJob, nameOf } from './runs/services.ts';
import { type PauseReport, reportPause, type Upcoming, upcomingFirings } from './schedules/upcoming.ts';
import { Workplace } from './workplace.ts';

const MAX_UPCOMING = 1000;

export interface EngineOptions extends AppOptions {
  /** Defaults to writing warnings to stderr. */
  readonly logger?: Logger | undefined;
}

/** Other verdicts reach whoever asked for the run. A reaped run may have nobody left to tell. */
function warnOfReap(log: Logger, { event, executionId, jobId, tenant, businessDate, message }: Transition): void {
  if (event !== 'reap') return;
  const name = nameOf({ jobId, tenant: tenant ?? undefined });
  log.warn(`Execution ${executionId} of ${name} for ${businessDate} is now FAILED: ${message}`);
}

/** One app in one process. It reads the app at once, and opens its databases when something needs them. */
export class Runtime {
  readonly app: App;
  readonly node: Node;
  readonly runs: RequestedRuns;
  readonly messages: MessageOperations;
  readonly transitions$: Observable<Transition>;
  readonly progress$: Observable<Progress>;
  /** Each execution of a requested run and its chain, as it ends. */
  readonly ended$: Observable<EndedReport>;
  readonly #workplace: Workplace;
  #reception: Reception | undefined;

  /** `callerLogsTransitions` keeps a reap from being logged twice. */
  constructor(options: EngineOptions, { callerLogsTransitions = false } = {}) {
    const ended = new Subject<EndedReport>();
    this.app = loadApp(options);
    this.#workplace = new Workplace(this.app, options.logger ?? stderrWarnings);
    this.node = new Node(this.#workplace);
    this.runs = new RequestedRuns(this.app, this.#workplace, ended);
    this.messages = new MessageOperations(this.#workplace);
    this.transitions$ = this.#workplace.transitions.asObservable();
    this.progress$ = this.#workplace.progress.asObservable();
    this.ended$ = ended.asObservable();
    if (!callerLogsTransitions)
      this.transitions$.subscribe((transition) => warnOfReap(this.#workplace.log, transition));
  }

  /** Connects to `main` and creates Daybook's tables there. */
  open(): Promise<void> {
    return this.#workplace.use(async () => {});
  }

  warnOfBrokenJobs(): void {
    const ofRoutes = new Set(this.app.routes.findings);
    for (const finding of documentFindings(this.app)) {
      const { severity, problem, isTolerated, isOnlyHere } = finding;
      const lead = isTolerated ? '' : `A ${ofRoutes.has(finding) ? 'route' : 'job'} cannot run: `;
      if (severity === 'error' && !isOnlyHere) this.#workplace.log.warn(lead + problem.message);
    }
  }

  cancel(executionId: string, options: CancelOptions = {}): Promise<void> {
    return this.#workplace.use((services) => cancelExecution(services, executionId, options));
  }

  publish(source: string, events: readonly NewEvent[], options: PublishOptions = {}): Promise<string[]> {
    return this.#workplace.use((services) => publishEvents(services, source, events, options));
  }

  /** Fixes where the app's new consumers start, so that none misses what another takes before it is served. */
  registerConsumers(): Promise<void> {
    return this.#workplace.use(registerConsumers);
  }

  /** Answers a request to one of the app's routes, if the node is serving. A drain waits for it. */
  async answer(route: Endpoint, request: HttpRequest): Promise<Answer> {
    if (this.node.state !== 'serving')
      return errorAnswer(new DaybookError(codes.notServing, `The node is ${this.node.state}.`));
    return this.#workplace.use((services) => {
      this.#reception ??= new Reception(services);
      return this.#reception.answer(route, request);
    });
  }

  async pause(jobId: string, { by, reason }: PauseOptions = {}): Promise<void> {
    if (this.app.jobs.get(jobId).trigger.kind === 'demand')
      throw new DaybookError(codes.badRequest, `${jobId} runs only on demand, so there is nothing to pause.`);
    await this.#workplace.use((services) =>
      services.store.schedules.pause(keyOfJob(services, jobId), pausedBy(by), reason),
    );
  }

  /** Returns the pause that it has ended, if there was one. */
  resume(jobId: string): Promise<PauseReport | undefined> {
    return this.#workplace.use(async (services) => {
      const key = keyOfJob(services, jobId);
      const pause = (await services.store.schedules.ofJob(key))?.pause;
      if (pause) await services.store.schedules.resume(key);
      else this.app.jobs.get(jobId);
      services.wakeQueue();
      return pause && reportPause(pause);
    });
  }

  /** Without a job, those of every job that has a schedule. */
  async next(jobId: string | undefined, count: number): Promise<Upcoming[]> {
    if (!Number.isInteger(count) || count < 1 || count > MAX_UPCOMING)
      throw new DaybookError(codes.badRequest, `The count must be a whole number from 1 to ${MAX_UPCOMING}.`);
    const jobs = jobId === undefined ? this.app.jobs.runnable.filter(scheduleOf) : [this.app.jobs.get(jobId)];
    return this.#workplace.use(async (services) => {
      await this.runs.migrateEmbedded(services);
      return upcomingFirings(services, jobs, count);
    });
  }

  async history(filter: Omit<HistoryFilter, 'app'>): Promise<ExecutionSummary[]> {
    const businessDate = filter.businessDate === undefined ? undefined : parseBusinessDate(filter.businessDate);
    return this.#workplace.use(async (services) => {
      const { executions } = services.store;
      const app = this.app.settings.appName;
      await reapAbandoned(services, await executions.runningInApp(app));
      const found = await executions.history({ ...filter, businessDate, app });
      // A job that has been removed still has its history; one that never was is a slip.
      if (found.length === 0 && filter.jobId !== undefined) this.app.jobs.get(filter.jobId);
      return found.map(summarise);
    });
  }

  show(executionId: string): Promise<ExecutionDetail> {
    return this.#workplace.use(async (services) => {
      await reapAbandoned(services, [await findExecution(services, executionId)]);
      return describeExecution(services, await findExecution(services, executionId));
    });
  }

  alerts(limit: number): Promise<AlertReport[]> {
    return this.#workplace.use((services) => listAlerts(services, limit));
  }

  /** Applies the app's pending migrations to every datasource that has any. */
  async migrate(onApplied: (file: string, tenant?: string) => void): Promise<void> {
    const names = migratedDatasources(this.app);
    await this.#workplace.use((services) => migrateApp(services, names, onApplied));
    await this.registerConsumers();
  }

  /** Stops this process's runs at their next checkpoints, and closes everything. */
  stop(): Promise<void> {
    return this.node.stop();
  }
}
