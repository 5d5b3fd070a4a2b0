import { isFailure } from '../../adapters/database/failure.ts';
import type { Connection, Transaction } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { controlsTransaction } from '../../adapters/sql/classify.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import { START } from '../../adapters/store/checkpoints.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { SqlWork, Step } from '../jobs/job.ts';
import { statementsOf } from '../sql/rendered-sql.ts';
import { holdingCheckpoint } from './hold-checkpoint.ts';
import { executeStep, rowLimitOf, type SqlResult, type Statements, sqlResultOf } from './sql-results.ts';
import { followedByMessages, withMessages } from './step-messages.ts';
import { completed, rendererOf, type StepRun, sqlError, transactionOf } from './step-run.ts';

/** Gives the step's final outcome, and the statements that commit with the work to mark it done. */
type Mark = (worked: StepOutcome, tx?: Transaction) => Promise<[StepOutcome, readonly Statement[]]>;

const outcomeOf = ({ values, ...rest }: SqlResult): StepOutcome => completed(values, rest);

async function execute(
  run: StepRun,
  step: Step<SqlWork>,
  statements: Statements,
  connection: Connection,
  mark: Mark,
): Promise<StepOutcome> {
  const { work } = step;
  const options = transactionOf(run, work);
  try {
    if (!statements.some(({ tokens }) => controlsTransaction(tokens))) {
      return await connection.transaction(options, async (tx) => {
        const [outcome, marking] = await mark(outcomeOf(await executeStep(tx, step, statements)), tx);
        await tx.run(marking);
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
  const worked = outcomeOf(
    sqlResultOf(step, await connection.executeAlone(statements, { ...options, ...rowLimitOf(work) })),
  );
  await connection.reset();
  const [outcome, marking] = await mark(worked);
  await connection.commit(marking);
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
  const isOnOwnDatasource = work.datasource !== run.job.datasource;
  if (isOnOwnDatasource || progress.database !== database) {
    return followedByMessages(run, step, () =>
      executeMarked(async (worked) => {
        // The commit comes next, and if its answer is lost there is no mark to look up.
        if (!isOnOwnDatasource && !step.isIdempotent) run.forbidRepeat();
        return [worked, []];
      }),
    );
  }
  const isOnMain = database === run.services.store.records.database;
  return holdingCheckpoint(run, step, progress, { kind: 'step', reader: undefined }, (held) =>
    executeMarked(async (worked, tx) => {
      const outcome = await withMessages(run, step, worked, isOnMain ? tx : undefined);
      return [outcome, [progress.advance(held, { ...START, outcome })]];
    }),
  );
}
