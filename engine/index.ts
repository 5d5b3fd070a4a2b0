import type { Observable } from 'rxjs';
import type { RerunOptions } from './runs/intents.ts';
import type { Run, Transition } from './runs/reports.ts';
import type { RunOptions } from './runs/run-options.ts';
import { type EngineOptions, Runtime } from './runtime.ts';

export { DaybookError } from '../adapters/errors/daybook-error.ts';
export type { Status } from '../machines/execution.ts';
export type { Logger } from './logger.ts';
export type { ExecutionReport, StepReport } from './runs/reports.ts';
export type { EngineOptions, RerunOptions, Run, RunOptions, Transition };

export interface Engine {
  /**
   * Runs a job and the jobs chained after it. A run that fails resolves, with its status. A request that cannot
   * run at all rejects with a DaybookError.
   */
  run(jobId: string, options?: RunOptions): Promise<Run>;
  /** Runs an execution's job again, for the same date and with the same parameters. */
  rerun(executionId: string, options?: RerunOptions): Promise<Run>;
  /** Asks a running execution, in any process, to stop at its next checkpoint. */
  cancel(executionId: string): Promise<void>;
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
    run: (jobId, runOptions) => runtime.run(jobId, runOptions),
    rerun: (executionId, rerunOptions) => runtime.rerun(executionId, rerunOptions),
    cancel: (executionId) => runtime.cancel(executionId),
    transitions$: runtime.transitions$,
    stop: () => runtime.stop(),
  };
}
