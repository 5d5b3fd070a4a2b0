import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Connection } from '../../../adapters/database/port.ts';
import type { RowBatch } from '../../../adapters/values/value.ts';
import type { StepOutcome } from '../../../machines/execution.ts';
import { cutSlices } from './cut-slices.ts';
import { chunkOutcome, type Lane, stoppedOutcome } from './lane.ts';
import { SliceCommitter } from './slice-committer.ts';

// After this many quick slices in a row, each is sent before the one ahead has been answered. That keeps the database
// busy, and makes a stop wait for one slice more, which matters only where slices are slow.
const QUICK_SLICES = 16;
const QUICK_MS = 100;

/** While the database writes one slice, the next is read, rendered and encoded. */
export async function writeLane(
  lane: Lane,
  batches: AsyncIterable<RowBatch>,
  connection: Connection,
): Promise<StepOutcome> {
  const { step, held, checkIn, isStopRequested } = lane;
  const committer = new SliceCommitter(lane, connection);
  let committing: Promise<void> | undefined;
  let startedAt = 0;
  let quickSlices = 0;
  try {
    for await (const slice of cutSlices(batches, step, held.lastKey)) {
      const staged = committer.stage(slice);
      const isAhead = quickSlices >= QUICK_SLICES && !isStopRequested() && staged.sendAhead();
      if (committing) {
        await committing;
        quickSlices = performance.now() - startedAt < QUICK_MS ? quickSlices + 1 : 0;
      }
      if (committing && !isAhead) {
        await checkIn();
        if (isStopRequested()) return stoppedOutcome(committer.position);
      }
      startedAt = performance.now();
      committing = staged.commit();
      committing.catch(() => {});
      // Not sooner: on the embedded database, a slice that has failed holds up everyone until it is rolled back.
      if (isAhead) await checkIn();
      // Lets the slice leave before the work on the next begins.
      await nextTurn();
    }
    await committing;
    return chunkOutcome(committer.position);
  } catch (error) {
    // If the slice under way fails too, that comes first in the order of the rows.
    await committing;
    throw error;
  } finally {
    await committer.close();
    await connection.reset();
  }
}
