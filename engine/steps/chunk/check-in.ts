import type { StepRun } from '../step-run.ts';
import type { Tally } from './tally.ts';

const INTERVAL_MS = 200;

/**
 * Returns what a chunk calls after each commit: it stores the counts and hears of a cancel. It asks the store only a
 * few times a second, since a slice may take less time than the asking.
 */
export function checkingIn(run: StepRun, stepId: string, tally: Tally): () => Promise<void> {
  const { services, execution } = run;
  const start = tally.total;
  const startedAt = performance.now();
  let checkedAt = startedAt;
  return async () => {
    if (performance.now() - checkedAt < INTERVAL_MS) return;
    checkedAt = performance.now();
    const { written, skipped } = tally.total;
    const state = await services.store.transitions.reportProgress(execution.id, {
      stepId,
      affectedRows: written,
      skippedRows: skipped,
    });
    checkedAt = performance.now();
    if (state.status !== 'RUNNING') run.tell('reap');
    else if (state.isCancelRequested) run.tell('cancel');
    const rows = written + skipped;
    const rowsPerSecond = Math.round(((rows - start.written - start.skipped) * 1000) / (checkedAt - startedAt));
    services.onProgress({ executionId: execution.id, stepId, rows, skippedRows: skipped, rowsPerSecond });
  };
}
