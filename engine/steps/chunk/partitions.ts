import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import { rangeEnds } from '../../../adapters/sql/key-ranges.ts';
import { type Checkpoint, START } from '../../../adapters/store/checkpoints.ts';
import { textOf } from '../../../adapters/values/structured.ts';
import type { StepOutcome } from '../../../machines/execution.ts';
import { follow } from '../../expressions/evaluate.ts';
import { hasProgress } from '../../runs/settle-checkpoints.ts';
import { readRows } from '../read-rows.ts';
import { lostCheckpoint } from '../step-failure.ts';
import { checkingIn } from './check-in.ts';
import { type Chunk, chunkOutcome, stoppedOutcome } from './lane.ts';
import { withRows } from './open-rows.ts';
import { Tally } from './tally.ts';
import { writeLane } from './write-lane.ts';

/** The last key of each range but the last, which is open, so that it takes in rows that arrive later. */
async function findRangeEnds({ run, step }: Chunk): Promise<string[]> {
  const { reader, key, partitions } = step.work;
  if ('spoolStep' in reader) {
    const rows = Number(textOf(follow(run.context, ['steps', reader.spoolStep, 'rowCount'])));
    return Array.from({ length: partitions - 1 }, (_, i) => String(Math.ceil((rows * (i + 1)) / partitions)));
  }
  const database = await run.services.datasources.database(reader.datasource);
  return database.steps.use(async (connection) => {
    const ends: string[] = [];
    const options = { context: { chunk: { after: null } }, doing: `dividing its rows by the key '${key}'` };
    for await (const { rows } of readRows(run, step, reader, connection, {
      ...options,
      wrap: (query) => rangeEnds(query, key, partitions),
    })) {
      for (const [end = null] of rows) {
        if (end !== null) ends.push(end);
        else
          throw new DaybookError(
            codes.badChunkKey,
            `Step '${step.id}' has a row whose ${key} is null, which would be in no partition.`,
            { place: { file: reader.template.file } },
          );
      }
    }
    return ends;
  });
}

/** The ranges are fixed before the first row is written. A checkpoint that has progress keeps the ones that it has. */
async function partitioned(chunk: Chunk): Promise<Checkpoint> {
  const { step, home, held } = chunk;
  if (step.work.partitions === 1 || held.partitions.length > 0 || hasProgress(held)) return held;
  const ends = await findRangeEnds(chunk);
  const split = await home.split(
    held,
    [...ends, undefined].map((upTo, i) => ({ after: ends[i - 1], upTo })),
  );
  if (!split) throw lostCheckpoint(step);
  return split;
}

/** Writes a chunk's rows, its partitions side by side if it has any. When one fails, the others stop at a checkpoint. */
export async function writePartitions(chunk: Chunk): Promise<StepOutcome> {
  const { run, step, home } = chunk;
  const whole = await partitioned(chunk);
  const parts = whole.partitions.length > 0 ? whole.partitions : [whole];
  const tally = new Tally(parts, step.work.skipLimit ?? 0);
  const failures: unknown[] = [];
  const shared = {
    tally,
    checkIn: checkingIn(run, step.id, tally),
    isStopRequested: () => run.isStopRequested() || failures.length > 0,
  };

  const outcomes = await Promise.all(
    parts.map((held) => {
      const lane = { ...chunk, ...shared, held };
      // A partition may have had to wait for connections.
      const write = (): Promise<StepOutcome> =>
        withRows(lane, async (batches, writer) =>
          lane.isStopRequested() ? stoppedOutcome(held) : writeLane(lane, batches, writer),
        );
      return held.outcome ?? write().catch((error) => void failures.push(error));
    }),
  );
  if (failures.length > 0) throw failures[0];
  if (outcomes.some((outcome) => outcome?.status === 'STOPPED')) return stoppedOutcome(tally.total);
  const outcome = chunkOutcome(tally.total);
  if (whole.partitions.length > 0)
    await home.database.commit([home.advance({ ...whole, ...START }, { ...START, outcome })]);
  return outcome;
}
