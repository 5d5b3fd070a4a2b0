import { asStatement } from '../../adapters/database/failure.ts';
import type { ExecuteOptions, Result, Transaction } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { verbOf } from '../../adapters/sql/classify.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import { count, fromCell, Row, type ValueMap } from '../../adapters/values/value.ts';
import type { SqlWork } from '../jobs/job.ts';
import type { SourcedShape } from '../sql/rendered-sql.ts';

export type Statements = readonly (Statement & SourcedShape)[];

/** A step of a job or of a route. */
export interface SqlStep {
  readonly id: string;
  readonly work: SqlWork;
}

export interface SqlResult {
  /** What later steps can bind. */
  readonly values: ValueMap;
  readonly affectedRows: number;
  /** What was left out of it. */
  readonly message?: string | undefined;
}

const changedRowsOf = (results: readonly Result[]): number =>
  results.reduce((sum, { changedRows }) => sum + changedRows, 0);

function updateResult(
  { id, work: { expect, keys, template } }: SqlStep,
  results: readonly Result[],
  keyed?: Result,
): SqlResult {
  const affectedRows = changedRowsOf(results);
  if (expect && affectedRows !== expect.rowCount) {
    const code = expect.onMismatch === 'error' ? codes.expectError : codes.expectConflict;
    const text = `Step '${id}' expects to change ${expect.rowCount} rows and would have changed ${affectedRows}, so it was rolled back.`;
    const conflict = { step: id, expectedRows: expect.rowCount, actualRows: affectedRows };
    throw new DaybookError(code, text, { place: { file: template.file }, details: { conflict } });
  }
  const generated = keys?.map((key, i) => [
    key,
    fromCell(keyed?.columns[i]?.type ?? 'text', keyed?.rows[0]?.[i] ?? null),
  ]);
  return {
    values: { affectedRows: count(affectedRows), ...(generated && { keys: Object.fromEntries(generated) }) },
    affectedRows,
  };
}

function queryResult({ id, work: { maxRows, onOverflow, template } }: SqlStep, results: readonly Result[]): SqlResult {
  const result = results.findLast(({ columns }) => columns.length > 0);
  const truncated = maxRows >= 0 && (result?.rows.length ?? 0) > maxRows;
  if (truncated && onOverflow === 'fail') {
    const text = `Step '${id}' returned more than ${maxRows} rows. Use mode: query-spool, or raise materialize.maxRows.`;
    throw new DaybookError(codes.tooManyRows, text, { place: { file: template.file } });
  }
  const rows =
    result?.rows.slice(0, truncated ? maxRows : undefined).map((cells) => new Row(result.columns, cells)) ?? [];
  return {
    values: { rows, rowCount: count(rows.length), first: rows[0] ?? null, truncated },
    affectedRows: result ? rows.length : changedRowsOf(results),
    message: truncated ? `${codes.tooManyRows}: Only the first ${maxRows} rows were kept.` : undefined,
  };
}

/** One row more than may be kept shows that there are too many. */
export function rowLimitOf({ mode, maxRows }: SqlWork): ExecuteOptions {
  return { maxRows: mode === 'update' ? 0 : maxRows < 0 ? undefined : maxRows + 1 };
}

/** Throws if the results are not what the step allows. `keyed` is the one that holds its generated keys. */
export function sqlResultOf(step: SqlStep, results: readonly Result[], keyed?: Result): SqlResult {
  return step.work.mode === 'update' ? updateResult(step, results, keyed) : queryResult(step, results);
}

export async function executeStep(tx: Transaction, step: SqlStep, statements: Statements): Promise<SqlResult> {
  const { keys } = step.work;
  const keyedAt = keys
    ? statements.findIndex(({ tokens }) => ['insert', 'update', 'merge'].includes(verbOf(tokens)))
    : -1;
  const results: Result[] = [];
  for (const [i, statement] of statements.entries())
    results.push(
      await asStatement(i, tx.execute(statement, i === keyedAt ? { maxRows: 1, keys } : rowLimitOf(step.work))),
    );
  return sqlResultOf(step, results, results[keyedAt]);
}
