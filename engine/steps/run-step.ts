import { toStoredForm } from '../../adapters/values/stored-form.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import { evaluate, isTruthy } from '../expressions/evaluate.ts';
import type { Step } from '../jobs/job.ts';
import { runChunkStep } from './chunk/chunk-step.ts';
import { runMessageStep } from './message-step.ts';
import { afterTransientFailure, backOff, withEarlierCounts } from './retry.ts';
import { runSequenceStep } from './sequence-step.ts';
import { runSpoolStep } from './spool-step.ts';
import { runSqlStep } from './sql-step.ts';
import { failed } from './step-failure.ts';
import { followedByMessages } from './step-messages.ts';
import type { StepRun } from './step-run.ts';

function runWork(run: StepRun, step: Step): Promise<StepOutcome> {
  const { work } = step;
  switch (work.kind) {
    case 'chunk':
      return followedByMessages(run, step, (inner) => runChunkStep(inner, { ...step, work }));
    case 'none':
      return runMessageStep(run, step);
    case 'sequence':
      return runSequenceStep(run, { ...step, work });
    case 'sql':
      if (work.mode !== 'query-spool') return runSqlStep(run, { ...step, work });
      return followedByMessages(run, step, (inner) => runSpoolStep(inner, { ...step, work }));
  }
}

async function attemptStep(run: StepRun, step: Step): Promise<StepOutcome> {
  try {
    // A chunk that has committed rows has passed its guard already, and has to be finished.
    const isResumed = run.plan.resumed.some(({ checkpoint }) => checkpoint.stepId === step.id);
    if (step.when && !isResumed && !isTruthy(evaluate(step.when, run.context))) {
      return { status: 'SKIPPED', message: 'Its when: was false.', result: toStoredForm({ skipped: true }) };
    }
    if (!(await backOff(run, step))) return { status: 'STOPPED' };
    const outcome = await runWork(run, step);
    if (outcome.status === 'COMPLETED' && outcome.message)
      run.services.log.warn(`Step '${step.id}': ${outcome.message}`);
    return outcome;
  } catch (error) {
    return failed(run, step, error);
  }
}

/** Never rejects: whatever goes wrong is the step's outcome. */
export async function runStep(run: StepRun, step: Step): Promise<StepOutcome> {
  const outcome = await withEarlierCounts(run, step, await attemptStep(run, step));
  return outcome.isRetryable ? afterTransientFailure(run, step, outcome) : outcome;
}
