import { count, type RowBatch } from '../../adapters/values/value.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { SqlWork, Step } from '../jobs/job.ts';
import { hearsOfStop } from './hear-of-stop.ts';
import { readRows } from './read-rows.ts';
import { completed, type StepRun } from './step-run.ts';

const ASK_STORE_MS = 200;

/** Thrown through the spool's writer, which would take a plain end of the rows for the whole result. */
class Stopped extends Error {}

async function* untilStopped(run: StepRun, batches: AsyncIterable<RowBatch>): AsyncGenerator<RowBatch> {
  let askedAt = performance.now();
  for await (const batch of batches) {
    if (performance.now() - askedAt >= ASK_STORE_MS) {
      await hearsOfStop(run);
      askedAt = performance.now();
    }
    if (run.isStopRequested()) throw new Stopped();
    yield batch;
  }
}

export async function runSpoolStep(run: StepRun, step: Step<SqlWork>): Promise<StepOutcome> {
  const { store, datasources } = run.services;
  // Whoever makes spools clears old ones, so they stay bounded where nothing but commands ever runs.
  await store.spools.purge(run.execution.key.app);
  const database = await datasources.database(step.work.datasource);
  try {
    const { spoolId, rowCount } = await database.steps.use((connection) =>
      store.spools.write(run.execution.id, untilStopped(run, readRows(run, step, step.work, connection))),
    );
    return completed({ spool: spoolId, rowCount: count(rowCount) }, { affectedRows: rowCount });
  } catch (error) {
    if (error instanceof Stopped) return { status: 'STOPPED' };
    throw error;
  }
}
