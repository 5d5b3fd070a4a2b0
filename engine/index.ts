import type { Observable } from 'rxjs';
import type { NewEvent, PublishOptions } from './messages/publish.ts';
import type { PauseOptions } from './pause-options.ts';
import type { CancelOptions } from './runs/cancel.ts';
import type { RerunOptions } from './runs/intents.ts';
import type { Run, Transition } from './runs/reports.ts';
import type { BackfillDate, BackfillOptions } from './runs/requested-runs.ts';
import type { RunOptions } from './runs/run-options.ts';
import { type EngineOptions, Runtime } from './runtime.ts';
import type { Upcoming } from './schedules/upcoming.ts';

export { DaybookError } from '../adapters/errors/daybook-error.ts';
export type { Status } from '../machines/execution.ts';
export type { NextFiringsOptions } from '../streams/cron/next-firings.ts';
export type { Logger } from './logger.ts';
export type { ExecutionReport, StepReport } from './runs/reports.ts';
export { nextFirings } from './schedules/cron.ts';
export type {
  BackfillDate,
  BackfillOptions,
  CancelOptions,
  EngineOptions,
  NewEvent,
  PauseOptions,
  PublishOptions,
  RerunOptions,
  Run,
  RunOptions,
  Transition,
  Upcoming,
};

export interface Engine {
  /** Applies migrations, joins the other nodes, and from then on fires schedules, delivers messages and sweeps. */
  start(): Promise<void>;
  /**
   * Runs a job now, whatever its calendar says, and the jobs chained after it.
   * A run that fails resolves, with its status. A request that cannot
   * run at all rejects with a DaybookError.
   */
  run(jobId: string, options?: RunOptions): Promise<Run>;
  /** Runs an execution's job again, for the same date and with the same parameters. */
  rerun(executionId: string, options?: RerunOptions): Promise<Run>;
  /** Asks a running execution, in any process, to stop at its next checkpoint. */
  cancel(executionId: string, options?: CancelOptions): Promise<void>;
  /** Runs a job for each date of a range that its schedule admits and that is not complete, oldest first. */
  backfill(jobId: string, options: BackfillOptions): Promise<BackfillDate[]>;
  /** Keeps every node from firing a job, until it is resumed. */
  pause(jobId: string, options?: PauseOptions): Promise<void>;
  resume(jobId: string): Promise<void>;
  /** A job's coming firings, five unless `count` says otherwise. */
  next(jobId: string, options?: { readonly count?: number }): Promise<Upcoming>;
  /** Adds an event to the outbox, in the host's transaction if one is given, and returns its id. */
  publish(event: NewEvent, options?: PublishOptions): Promise<string>;
  /** The transitions that this engine stores, each once it has committed. */
  readonly transitions$: Observable<Transition>;
  /** Stops this engine's runs at their next checkpoints, and leaves no handle open. */
  stop(): Promise<void>;
}

/** Loads an app and connects to its `main` database. */
export async function createEngine(options: EngineOptions): Promise<Engine> {
  const runtime = new Runtime(options);
  try {
    await runtime.open();
  } catch (error) {
    await runtime.stop();
    throw error;
  }
  runtime.warnOfBrokenJobs();
  return {
    start: () => runtime.node.start(),
    run: (jobId, runOptions = {}) => runtime.runs.run(jobId, runOptions),
    rerun: (executionId, rerunOptions = {}) => runtime.runs.rerun(executionId, rerunOptions),
    cancel: (executionId, cancelOptions) => runtime.cancel(executionId, cancelOptions),
    backfill: (jobId, range) => runtime.runs.backfill(jobId, range),
    pause: (jobId, pauseOptions) => runtime.pause(jobId, pauseOptions),
    resume: async (jobId) => void (await runtime.resume(jobId)),
    next: async (jobId, { count = 5 } = {}) => (await runtime.next(jobId, count))[0] as Upcoming,
    publish: async (event, publishOptions) =>
      (await runtime.publish('engine.publish', [event], publishOptions))[0] as string,
    transitions$: runtime.transitions$,
    stop: () => runtime.stop(),
  };
}
