import type { StepRun } from './step-run.ts';

/** Tells the machine of a cancel or reap from another process, and says whether the step is to stop. */
export async function hearsOfStop(run: StepRun): Promise<boolean> {
  const execution = await run.services.store.executions.byId(run.execution.id).catch(() => undefined);
  if (execution && execution.status !== 'RUNNING') run.tell('reap');
  else if (execution?.isCancelRequested) run.tell('cancel');
  return execution !== undefined && (execution.status !== 'RUNNING' || execution.isCancelRequested);
}
