import { asStatement, isFailure } from '../../adapters/database/failure.ts';
import type { Connection, ExecuteOptions, Result } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { controlsTransaction, verbOf } from '../../adapters/sql/classify.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import { START } from '../../adapters/store/checkpoints.ts';
import { count, fromCell, Row } from '../../adapters/values/value.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { SqlWork, Step } from '../jobs/job.ts';
import { type SourcedShape, statementsOf } from '../sql/rendered-sql.ts';
import { holdingCheckpoint } from './hold-checkpoint.ts';
import { completed, rendererOf, type StepRun, sqlError, transactionOf } from './step-run.ts';

type Statements = readonly (Statement & SourcedShape)[];

/** The statements that commit with the work, to mark it done. */
type Mark = (outcome: StepOutcome) => readonly Statement[];

function updateOutcome(
  { id, work: { expect, keys, template } }: Step<SqlWork>,
  results: readonly Result[],
  keyed: Result | undefined,
): StepOutcome {
  const affectedRows = results.reduce((sum, { changedRows }) => sum + changedRows, 0);
  if (expect && affectedRows !== expect.rowCount) {
    const code = expect.onMismatch === 'error' ? codes.expectError : codes.expectConflict;
    const text = `Step '${id}' expects to change ${expect.rowCount} rows and would have changed ${affectedRows}, so it was rolled back.`;
    throw new DaybookError(code, text, { place: { file: template.file } });
  }
  const generated = keys?.map((key, i) => [
    key,
    fromCell(keyed?.columns[i]?.type ?? 'text', keyed?.rows[0]?.[i] ?? null),
  ]);
  return completed(
    { affectedRows: count(affectedRows), ...(generated && { keys: Object.fromEntries(generated) }) },
    { affectedRows },
  );
}

function queryOutcome(
  { id, work: { maxRows, onOverflow, template } }: Step<SqlWork>,
  results: readonly Result[],
): StepOutcome {
  const result = results.findLast(({ columns }) => columns.length > 0);
  const truncated = maxRows >= 0 && (result?.rows.length ?? 0) > maxRows;
  if (truncated && onOverflow === 'fail') {
    const text = `Step '${id}' returned more than ${maxRows} rows. Use mode: query-spool, or raise materialize.maxRows.`;
    throw new DaybookError(codes.tooManyRows, text, { place: { file: template.file } });
  }
  const rows =
    result?.rows.slice(0, truncated ? maxRows : undefined).map((cells) => new Row(result.columns, cells)) ?? [];
  return completed(
    { rows, rowCount: count(rows.length), first: rows[0] ?? null, truncated },
    {
      affectedRows: result ? rows.length : results.reduce((sum, { changedRows }) => sum + changedRows, 0),
      message: truncated ? `${codes.tooManyRows}: Only the first ${maxRows} rows were kept.` : undefined,
    },
  );
}

async function execute(
  run: StepRun,
  step: Step<SqlWork>,
  statements: Statements,
  connection: Connection,
  mark: Mark,
): Promise<StepOutcome> {
  const { work } = step;
  const options = transactionOf(run, work);
  const keyedAt = work.keys
    ? statements.findIndex(({ tokens }) => ['insert', 'update', 'merge'].includes(verbOf(tokens)))
    : -1;
  // One row more than may be kept shows that there are too many.
  const limit: ExecuteOptions = {
    maxRows: work.mode === 'update' ? 0 : work.maxRows < 0 ? undefined : work.maxRows + 1,
  };
  const outcomeOf = (results: readonly Result[]): StepOutcome =>
    work.mode === 'update' ? updateOutcome(step, results, results[keyedAt]) : queryOutcome(step, results);

  try {
    if (!statements.some(({ tokens }) => controlsTransaction(tokens))) {
      return await connection.transaction(options, async (tx) => {
        const results: Result[] = [];
        for (const [i, statement] of statements.entries()) {
          results.push(
            await asStatement(i, tx.execute(statement, i === keyedAt ? { maxRows: 1, keys: work.keys } : limit)),
          );
        }
        const outcome = outcomeOf(results);
        await tx.run(mark(outcome));
        return outcome;
      });
    }
  } catch (error) {
    if (!isFailure(error, 'needsAutocommit')) throw error;
  }

  if (work.expect || work.keys || options.readOnly) {
    const text = `Step '${step.id}' cannot run inside one transaction, which expect, keys and a datasource of its own all need.`;
    throw new DaybookError(codes.escapesTransaction, text, { place: { file: work.template.file } });
  }
  // With no transaction to share, the mark follows the work: a crash between them repeats the step.
  if (!step.isIdempotent) run.forbidRepeat();
  const outcome = outcomeOf(await connection.executeAlone(statements, { ...options, ...limit }));
  await connection.reset();
  await connection.commit(mark(outcome));
  return outcome;
}

/** A step with `mode: update` or `mode: query`. */
export async function runSqlStep(run: StepRun, step: Step<SqlWork>): Promise<StepOutcome> {
  const { work } = step;
  const statements = statementsOf(rendererOf(run, work).render());
  const database = await run.services.datasources.database(work.datasource);
  const executeMarked = (mark: Mark): Promise<StepOutcome> =>
    database.steps.use(async (connection) => {
      try {
        return await execute(run, step, statements, connection, mark);
      } catch (error) {
        throw sqlError(error, step, work, statements);
      } finally {
        await connection.reset();
      }
    });

  // A query is marked too where it can be, since a function that it calls may write. Where no mark can share the
  // transaction, the step only reads or is idempotent, and its record on `main` is enough.
  const { progress } = run.plan;
  if (work.datasource !== run.job.datasource) return executeMarked(() => []);
  if (progress.database !== database) {
    return executeMarked(() => {
      // The commit comes next, and if its answer is lost there is no mark to look up.
      if (!step.isIdempotent) run.forbidRepeat();
      return [];
    });
  }
  return holdingCheckpoint(run, step, progress, { kind: 'step', reader: undefined }, (held) =>
    executeMarked((outcome) => [progress.advance(held, { ...START, outcome })]),
  );
}
