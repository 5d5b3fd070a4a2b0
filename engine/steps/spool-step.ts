import { count } from '../../adapters/values/value.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { SqlWork, Step } from '../jobs/job.ts';
import { readRows } from './read-rows.ts';
import { completed, type StepRun } from './step-run.ts';

export async function runSpoolStep(run: StepRun, step: Step<SqlWork>): Promise<StepOutcome> {
  const { store, datasources } = run.services;
  // Whoever makes spools clears old ones, so they stay bounded where nothing but commands ever runs.
  await store.spools.purge(run.execution.key.app);
  const database = await datasources.database(step.work.datasource);
  const { spoolId, rowCount } = await database.steps.use((connection) =>
    store.spools.write(run.execution.id, readRows(run, step, step.work, connection)),
  );
  return completed({ spool: spoolId, rowCount: count(rowCount) }, { affectedRows: rowCount });
}
