import { type Observable, Subject } from 'rxjs';
import { codes } from '../adapters/errors/codes.ts';
import { DaybookError } from '../adapters/errors/daybook-error.ts';
import { Heartbeats } from '../adapters/liveness/heartbeats.ts';
import type { HistoryFilter } from '../adapters/store/executions.ts';
import { openStore } from '../adapters/store/store.ts';
import { type App, type AppOptions, loadApp } from './app/app.ts';
import { MAIN } from './config/datasource-config.ts';
import { parseBusinessDate } from './inputs/business-date.ts';
import { type Logger, stderrWarnings } from './logger.ts';
import { applyMigrations } from './migrations/apply-migrations.ts';
import { migratedDatasources } from './migrations/find-migrations.ts';
import { Datasources } from './runs/datasources.ts';
import { describeExecution, type ExecutionDetail } from './runs/describe-execution.ts';
import { drain } from './runs/drain.ts';
import { findExecution, type RerunOptions, rerunIntent, resumeIntent } from './runs/intents.ts';
import { HEARTBEAT_RETRY_MS, reapAbandoned } from './runs/reap-abandoned-runs.ts';
import {
  type ExecutionReport,
  type ExecutionSummary,
  type Progress,
  type Run,
  summarise,
  type Transition,
} from './runs/reports.ts';
import { followChain } from './runs/run-chain.ts';
import { type RunOptions, readRunOptions } from './runs/run-options.ts';
import { refuseWhenStopping, type Services, writeTransition } from './runs/services.ts';
import { type Ended, type Intent, startRun } from './runs/start-run.ts';

export interface EngineOptions extends AppOptions {
  /** Defaults to writing warnings to stderr. */
  readonly logger?: Logger | undefined;
}

/** One app in one process. It reads the app at once, and opens its databases when something needs them. */
export class Runtime {
  readonly app: App;
  readonly #log: Logger;
  readonly #datasources: Datasources;
  readonly #stopping = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #transitions = new Subject<Transition>();
  readonly #progress = new Subject<Progress>();
  readonly #ended = new Subject<ExecutionReport & { wasAlreadyComplete: boolean }>();
  #heartbeats: Heartbeats | undefined;
  #opening: Promise<Services> | undefined;
  #migratingEmbedded: Promise<void> | undefined;
  #stopped: Promise<void> | undefined;

  readonly transitions$: Observable<Transition> = this.#transitions.asObservable();
  readonly progress$: Observable<Progress> = this.#progress.asObservable();
  /** Each execution of a run and its chain, as it ends. */
  readonly ended$: Observable<ExecutionReport & { wasAlreadyComplete: boolean }> = this.#ended.asObservable();

  constructor(options: EngineOptions) {
    this.app = loadApp(options);
    const logger = options.logger ?? stderrWarnings;
    const { config } = this.app;
    this.#log = {
      info: (message) => logger.info(config.redact(message)),
      warn: (message) => logger.warn(config.redact(message)),
    };
    this.#datasources = new Datasources(this.app.datasources, this.#log);
  }

  /** Connects to `main` and creates Daybook's tables there. */
  async open(): Promise<void> {
    await this.#operation(async () => {});
  }

  warnOfBrokenJobs(): void {
    for (const { severity, problem } of this.app.jobs.findings) {
      if (severity === 'error') this.#log.warn(`A job cannot run: ${problem.message}`);
    }
  }

  async run(jobId: string, options: RunOptions = {}): Promise<Run> {
    const job = this.app.jobs.get(jobId);
    const request = { ...readRunOptions(job, options, new Date()), restart: options.restart };
    const { businessDate, restart } = request;
    return this.#operation((services) =>
      this.#runChain(services, jobId, async () =>
        options.resume
          ? resumeIntent(services, job, businessDate, request)
          : { job, businessDate, params: request.params(), triggerType: 'manual', restart },
      ),
    );
  }

  rerun(executionId: string, options: RerunOptions = {}): Promise<Run> {
    return this.#operation(async (services) => {
      const source = await findExecution(services, executionId);
      const job = this.app.jobs.get(source.key.jobId);
      return this.#runChain(services, job.id, () => rerunIntent(services, job, source, options));
    });
  }

  cancel(executionId: string): Promise<void> {
    return this.#operation(async (services) => {
      const execution = await findExecution(services, executionId);
      await reapAbandoned(services, [execution]);
      if (await writeTransition(services, execution, execution.status, 'cancel')) {
        services.live.get(execution.id)?.send('cancel');
        return;
      }
      const { status } = await findExecution(services, executionId);
      throw new DaybookError(codes.notRunning, `Execution ${execution.id} is ${status}, so there is nothing to stop.`);
    });
  }

  async history(filter: Omit<HistoryFilter, 'app'>): Promise<ExecutionSummary[]> {
    const businessDate = filter.businessDate === undefined ? undefined : parseBusinessDate(filter.businessDate);
    return this.#operation(async (services) => {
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
    return this.#operation(async (services) => {
      await reapAbandoned(services, [await findExecution(services, executionId)]);
      return describeExecution(services, await findExecution(services, executionId));
    });
  }

  /** Applies the app's pending migrations to every datasource that has any. */
  async migrate(onApplied: (file: string) => void): Promise<void> {
    const names = migratedDatasources(this.app);
    await this.#operation(async () => {
      for (const name of names) await applyMigrations(this.app, await this.#datasources.database(name), onApplied);
    });
  }

  /** Stops this process's runs at their next checkpoints, and closes everything. */
  stop(): Promise<void> {
    this.#stopped ??= this.#drainAndClose();
    return this.#stopped;
  }

  async #runChain(services: Services, jobId: string, decide: () => Promise<Intent>): Promise<Run> {
    if (this.app.datasources.isEmbedded(MAIN) && this.app.settings.areMigrationsEnabled) {
      this.#migratingEmbedded ??= applyMigrations(this.app, services.store.records.database, (file) =>
        this.#log.info(`Applied ${file}.`),
      );
      await this.#migratingEmbedded.catch((error) => {
        this.#migratingEmbedded = undefined;
        throw error;
      });
    }
    const ended = (await startRun(services, jobId, decide)) as Ended;
    return followChain(services, ended, (report, wasAlreadyComplete) =>
      this.#ended.next({ ...report, wasAlreadyComplete }),
    );
  }

  /** Work that `stop` waits for. No secret leaves in its error. */
  async #operation<T>(work: (services: Services) => Promise<T>): Promise<T> {
    refuseWhenStopping({ stopping: this.#stopping.signal });
    this.#opening ??= this.#openServices();
    const operation = this.#opening.then(work, (error) => {
      this.#opening = undefined;
      throw error;
    });
    this.#underWay.add(operation);
    try {
      return await operation;
    } catch (error) {
      const isLeaking = error instanceof DaybookError && this.app.config.redact(error.text) !== error.text;
      throw isLeaking
        ? new DaybookError(error.code, this.app.config.redact(error.text), { place: error.place })
        : error;
    } finally {
      this.#underWay.delete(operation);
    }
  }

  async #openServices(): Promise<Services> {
    const main = await this.#datasources.database(MAIN);
    const intervalMs = this.app.settings.heartbeatIntervalMs;
    const heartbeats = new Heartbeats(
      { driver: main.settings, intervalMs, retryMs: Math.min(intervalMs, HEARTBEAT_RETRY_MS) },
      this.#log.warn,
    );
    this.#heartbeats = heartbeats;
    return {
      app: this.app,
      log: this.#log,
      store: await openStore(main),
      datasources: this.#datasources,
      live: new Map(),
      stopping: this.#stopping.signal,
      showAlive: (executionId) => (main.driver.presence ?? heartbeats).hold(executionId),
      onTransition: (transition) => this.#transitions.next(transition),
      onProgress: (progress) => this.#progress.next(progress),
    };
  }

  async #drainAndClose(): Promise<void> {
    this.#stopping.abort();
    const services = await this.#opening?.catch(() => undefined);
    if (services) await drain(services, [...this.#underWay]);
    await this.#heartbeats?.close();
    await this.#datasources.close();
    for (const subject of [this.#transitions, this.#progress, this.#ended]) subject.complete();
  }
}
