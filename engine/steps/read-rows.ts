import type { Connection } from '../../adapters/database/port.ts';
import type { RowBatch, ValueMap } from '../../adapters/values/value.ts';
import type { SqlSource, Step } from '../jobs/job.ts';
import { refuseTransactionControl } from '../jobs/load-chunk.ts';
import { statementsOf } from '../sql/rendered-sql.ts';
import { rendererOf, type StepRun, sqlError, transactionOf } from './step-run.ts';

/** Streams the rows of a step's query. `context` adds to what its SQL can see. */
export async function* readRows(
  run: StepRun,
  step: Step,
  source: SqlSource,
  connection: Connection,
  context?: ValueMap,
): AsyncGenerator<RowBatch> {
  const statements = statementsOf(rendererOf(run, source, { context }).render());
  refuseTransactionControl(
    source.template.file,
    statements.map(({ tokens }) => tokens),
  );
  try {
    if (statements.length === 0) throw new Error(`with these parameters ${source.template.file} holds no query`);
    yield* connection.read(statements, transactionOf(run, source));
  } catch (error) {
    throw sqlError(error, step, source, statements, ' while reading');
  } finally {
    await connection.reset();
  }
}
