import { setTimeout as sleep } from 'node:timers/promises';
import type { StepOutcome } from '../../machines/execution.ts';
import type { Step } from '../jobs/job.ts';
import { hearsOfStop } from './hear-of-stop.ts';
import type { StepRun } from './step-run.ts';

const LONGEST_DOUBLING_MS = 600_000;
const GLANCE_MS = 50;
const ASK_STORE_MS = 1000;

/** Waits before an attempt that follows a failure. False if the run is to stop instead. */
export async function backOff(run: StepRun, { id, retry }: Step): Promise<boolean> {
  if (run.attempt === 1 || !retry) return true;
  const { backoffMs, attempts } = retry;
  const pauseMs = Math.min(backoffMs * 2 ** (run.attempt - 2), Math.max(backoffMs, LONGEST_DOUBLING_MS));
  run.services.log.warn(
    `Step '${id}' of execution ${run.execution.id} is tried again in ${pauseMs / 1000} s, attempt ${run.attempt} of ${attempts}.`,
  );
  const endsAt = performance.now() + pauseMs;
  for (let askedAt = performance.now(); performance.now() < endsAt && !run.isStopRequested(); ) {
    await sleep(Math.min(GLANCE_MS, pauseMs));
    if (performance.now() - askedAt < ASK_STORE_MS) continue;
    await hearsOfStop(run);
    askedAt = performance.now();
  }
  // A pause may be too short for the asking above, and a sql step never asks.
  return !run.isStopRequested() && !(await hearsOfStop(run));
}

/** An attempt that ends before it has reached its checkpoint reports what the earlier ones committed. */
export async function withEarlierCounts(run: StepRun, step: Step, outcome: StepOutcome): Promise<StepOutcome> {
  if (run.attempt === 1 || step.work.kind !== 'chunk' || outcome.affectedRows !== undefined) return outcome;
  const steps = await run.services.store.executions.steps(run.execution.id).catch(() => []);
  const { affectedRows, skippedRows } = steps.find(({ stepId }) => stepId === step.id) ?? {};
  return { ...outcome, affectedRows, skippedRows };
}

/** What comes of a failure whose cause may pass: another attempt, a failed step, or a stop. */
export async function afterTransientFailure(run: StepRun, step: Step, outcome: StepOutcome): Promise<StepOutcome> {
  const { affectedRows, skippedRows } = outcome;
  // A cancel that does not wait for a checkpoint ends the step's connections.
  if (await hearsOfStop(run)) return { status: 'STOPPED', affectedRows, skippedRows };
  const isRetryable = run.attempt < (step.retry?.attempts ?? 1) && run.mayRepeat();
  if (isRetryable && affectedRows !== undefined && skippedRows !== undefined) {
    // If `main` is away, the transition that follows says so.
    await run.services.store.transitions
      .reportProgress(run.execution.id, { stepId: step.id, affectedRows, skippedRows })
      .catch(() => {});
  }
  return { ...outcome, isRetryable };
}
