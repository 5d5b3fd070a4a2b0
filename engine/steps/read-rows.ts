import { DatabaseFailure } from '../../adapters/database/failure.ts';
import type { Connection } from '../../adapters/database/port.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import type { RowBatch, ValueMap } from '../../adapters/values/value.ts';
import type { SqlSource, Step } from '../jobs/job.ts';
import { refuseTransactionControl } from '../jobs/load-chunk.ts';
import { statementsOf } from '../sql/rendered-sql.ts';
import { rendererOf, type StepRun, sqlError, transactionOf } from './step-run.ts';

export interface ReadOptions {
  /** Adds to what the SQL can see. */
  readonly context?: ValueMap;
  /** Makes another query of the file's. */
  wrap?(query: Statement): Statement;
  /** What an error says that the step was doing. */
  readonly doing?: string;
}

/** Streams the rows of a step's query. */
export async function* readRows(
  run: StepRun,
  step: Step,
  source: SqlSource,
  connection: Connection,
  { context, wrap, doing = 'reading' }: ReadOptions = {},
): AsyncGenerator<RowBatch> {
  const statements = statementsOf(rendererOf(run, source, { context }).render());
  refuseTransactionControl(
    source.template.file,
    statements.map(({ tokens }) => tokens),
  );
  const query = statements.at(-1);
  const sent = query && wrap ? wrap(query) : query;
  try {
    if (!sent) throw new Error(`with these parameters ${source.template.file} holds no query`);
    yield* connection.read([...statements.slice(0, -1), sent], transactionOf(run, source));
  } catch (error) {
    if (error instanceof DatabaseFailure && error.offset !== undefined && error.statement === statements.length - 1)
      error.offset -= String(sent?.parts[0]).indexOf(String(query?.parts[0]));
    throw sqlError(error, step, source, statements, ` while ${doing}`);
  } finally {
    await connection.reset();
  }
}
