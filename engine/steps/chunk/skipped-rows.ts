import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import { START } from '../../../adapters/store/checkpoints.ts';
import { storable } from '../../../adapters/store/records.ts';
import type { Skip } from '../../../adapters/store/skips.ts';
import { fromStoredForm } from '../../../adapters/values/stored-form.ts';
import { type Cell, type Column, columnIndex, type RowBatch } from '../../../adapters/values/value.ts';
import type { StepOutcome } from '../../../machines/execution.ts';
import { checkingIn } from './check-in.ts';
import type { Chunk, Lane } from './lane.ts';
import { withRows } from './open-rows.ts';
import { Tally } from './tally.ts';
import { writeLane } from './write-lane.ts';

/** The reader's rows that were skipped, each with its record. All are found before any is written. */
async function findRows(
  { step }: Chunk,
  batches: AsyncIterable<RowBatch>,
  skips: readonly Skip[],
): Promise<{ columns: readonly Column[]; found: Map<readonly Cell[], Skip> }> {
  const wanted = new Map<string | undefined, Skip[]>();
  for (const skip of skips) wanted.set(skip.rowKey, [...(wanted.get(skip.rowKey) ?? []), skip]);
  const found = new Map<readonly Cell[], Skip>();
  let columns: readonly Column[] = [];
  for await (const batch of batches) {
    columns = batch.columns;
    const keyIndex = columnIndex(columns, step.work.key);
    for (const row of batch.rows) {
      const records = wanted.get(storable(row[keyIndex] ?? undefined));
      const skip = records?.shift();
      if (skip) found.set(row, skip);
      else if (records) {
        const text = `Step '${step.id}' has more rows with ${step.work.key} = ${row[keyIndex]} than it skipped, and cannot tell which were written.`;
        throw new DaybookError(codes.badChunkKey, text);
      }
    }
  }
  return { columns, found };
}

/**
 * A spool's keys need not be unique. Where a skipped row shared its key with one that was written, the row that has
 * that key now may be either, even if it is the only one left.
 */
async function checkOriginalSpool(chunk: Chunk, skips: readonly Skip[]): Promise<void> {
  const { reader } = chunk.step.work;
  if (!('spoolStep' in reader)) return;
  const { executions, spools } = chunk.run.services.store;
  const { key, businessDate, lineageId } = chunk.run.execution;
  const original = await executions.latest(key, businessDate, { lineageId });
  const steps = original ? await executions.steps(original.id, { withResults: true }) : [];
  const result = steps.find(({ stepId }) => stepId === reader.spoolStep)?.result;
  const spoolId = result && fromStoredForm(result).spool;
  if (typeof spoolId !== 'string') return;
  await findRows(chunk, spools.read(spoolId, 0), skips).catch((error) => {
    // Once it has expired, only the rows as they are now can be checked.
    if (!(error instanceof DaybookError && error.code === codes.spoolUnreadable)) throw error;
  });
}

/** Reads afresh, and writes only the rows that the run skipped. Each is marked as written in the same transaction. */
export async function writeSkippedRows(chunk: Chunk): Promise<StepOutcome> {
  const { run, step, home } = chunk;
  const recorded = await home.skips.ofStep(chunk.held.lineageId, step.id, { unwritten: false });
  const skips = recorded.filter(({ writtenBy }) => writtenBy === undefined);
  // What this execution wrote in earlier attempts at the step.
  const written = recorded.filter(({ writtenBy }) => writtenBy === run.execution.id).length;
  if (written > 0) await home.database.commit([home.advance(chunk.held, { ...START, written })]);
  const held = { ...chunk.held, written };
  await checkOriginalSpool(chunk, skips);
  return withRows(chunk, async (batches, writer) => {
    const { columns, found } = await findRows(chunk, batches, skips);
    const tally = new Tally([held], step.work.skipLimit === undefined ? 0 : Infinity);
    const lane: Lane = {
      ...chunk,
      held,
      tally,
      checkIn: checkingIn(run, step.id, tally),
      isStopRequested: run.isStopRequested,
      recordRow(row, failure) {
        const skip = found.get(row) as Skip;
        return failure === undefined
          ? home.skips.writing(skip, held.ownerId)
          : home.skips.failingAgain(skip, held.ownerId, failure);
      },
    };
    async function* rows(): AsyncGenerator<RowBatch> {
      yield { columns, rows: [...found.keys()] };
    }
    const outcome = await writeLane(lane, rows(), writer);
    const gone = skips.length - found.size;
    return gone > 0
      ? { ...outcome, message: `The reader no longer returns ${gone} of the ${skips.length} skipped rows.` }
      : outcome;
  });
}
