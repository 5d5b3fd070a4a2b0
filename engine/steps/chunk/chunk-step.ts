import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../../../adapters/database/database.ts';
import type { Connection } from '../../../adapters/database/port.ts';
import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import type { Checkpoint, Checkpoints } from '../../../adapters/store/checkpoints.ts';
import type { RowBatch } from '../../../adapters/values/value.ts';
import type { StepOutcome } from '../../../machines/execution.ts';
import { follow } from '../../expressions/evaluate.ts';
import type { ChunkWork, Step } from '../../jobs/job.ts';
import { type ReaderIdentity, readerOf } from '../../runs/plan-resumption.ts';
import { holdingCheckpoint } from '../hold-checkpoint.ts';
import { readRows } from '../read-rows.ts';
import type { StepRun } from '../step-run.ts';
import { checkingIn } from './check-in.ts';
import { cutSlices } from './cut-slices.ts';
import { chunkOutcome, SliceCommitter } from './slice-committer.ts';

// After this many quick slices in a row, each is sent before the one ahead has been answered. That keeps the database
// busy, and makes a stop wait for one slice more, which matters only where slices are slow.
const QUICK_SLICES = 16;
const QUICK_MS = 100;

interface Chunk {
  readonly run: StepRun;
  readonly step: Step<ChunkWork>;
  readonly home: Checkpoints;
  readonly held: Checkpoint;
}

/** While the database writes one slice, the next is read, rendered and encoded. */
async function writeAll(
  { run, step, home, held }: Chunk,
  batches: AsyncIterable<RowBatch>,
  connection: Connection,
): Promise<StepOutcome> {
  const committer = new SliceCommitter(run, step, connection, home, held);
  const checkIn = checkingIn(run, step.id, held);
  let committing: Promise<void> | undefined;
  let startedAt = 0;
  let quickSlices = 0;
  try {
    for await (const slice of cutSlices(batches, step, held.lastKey)) {
      const staged = committer.stage(slice);
      const isAhead = quickSlices >= QUICK_SLICES && !run.isStopRequested() && staged.sendAhead();
      if (committing) {
        await committing;
        quickSlices = performance.now() - startedAt < QUICK_MS ? quickSlices + 1 : 0;
      }
      const { position } = committer;
      if (committing && !isAhead) {
        await checkIn(position);
        if (run.isStopRequested())
          return { status: 'STOPPED', affectedRows: position.written, skippedRows: position.skipped };
      }
      startedAt = performance.now();
      committing = staged.commit();
      committing.catch(() => {});
      // Not sooner: on the embedded database, a slice that has failed holds up everyone until it is rolled back.
      if (isAhead) await checkIn(position);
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

/** Pools are always entered in name order, so that two chunks that copy opposite ways cannot block each other. */
function withBoth<T>(
  reading: Database,
  writing: Database,
  work: (reader: Connection, writer: Connection) => Promise<T>,
): Promise<T> {
  if (reading === writing) return reading.steps.useTwo(work);
  if (reading.name < writing.name)
    return reading.steps.use((reader) => writing.steps.use((writer) => work(reader, writer)));
  return writing.steps.use((writer) => reading.steps.use((reader) => work(reader, writer)));
}

async function readAndWrite(chunk: Chunk): Promise<StepOutcome> {
  const { run, step, held } = chunk;
  const { datasources, store } = run.services;
  const { reader, writer } = step.work;
  const writing = await datasources.database(writer.datasource);
  if ('spoolStep' in reader) {
    const batches = store.spools.read(String(readerOf(held).spoolId), held.written + held.skipped);
    return writing.steps.use((connection) => writeAll(chunk, batches, connection));
  }
  return withBoth(await datasources.database(reader.datasource), writing, (source, target) =>
    writeAll(chunk, readRows(run, step, reader, source, { chunk: { after: held.lastKey ?? null } }), target),
  );
}

function identityOf({ context }: StepRun, { id, work: { reader, key } }: Step<ChunkWork>): ReaderIdentity {
  if ('template' in reader) return { key };
  const spoolId = follow(context, ['steps', reader.spoolStep, 'spool']);
  if (typeof spoolId === 'string') return { spoolId };
  throw new DaybookError(
    codes.spoolUnreadable,
    `Step '${id}' reads the spool of '${reader.spoolStep}', which did not run. Give both the same when:.`,
  );
}

export function runChunkStep(run: StepRun, step: Step<ChunkWork>): Promise<StepOutcome> {
  const resumed = run.plan.resumed.find(({ checkpoint }) => checkpoint.stepId === step.id);
  const home = resumed?.home ?? run.plan.progress;
  const reader = resumed?.checkpoint.reader ?? JSON.stringify(identityOf(run, step));
  return holdingCheckpoint(run, step, home, { kind: 'chunk', reader }, (held) =>
    readAndWrite({ run, step, home, held }),
  );
}
