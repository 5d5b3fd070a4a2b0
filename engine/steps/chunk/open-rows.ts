import type { Database } from '../../../adapters/database/database.ts';
import type { Connection } from '../../../adapters/database/port.ts';
import { withinRange } from '../../../adapters/sql/key-ranges.ts';
import type { RowBatch } from '../../../adapters/values/value.ts';
import { readerOf } from '../../runs/plan-resumption.ts';
import { type ReadOptions, readRows } from '../read-rows.ts';
import type { Chunk } from './lane.ts';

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

/** A partition's query selects its range, so its reader is always asked for all rows. */
function remainingRows({ step, held: { range, lastKey } }: Chunk): ReadOptions {
  if (!range) return { context: { chunk: { after: lastKey ?? null } } };
  return {
    context: { chunk: { after: null } },
    wrap: (query) => withinRange(query, step.work.key, lastKey ?? range.after, range.upTo),
  };
}

/** Gives `work` the rows after the checkpoint, and a connection to write them on. */
export async function withRows<T>(
  chunk: Chunk,
  work: (batches: AsyncIterable<RowBatch>, writer: Connection) => Promise<T>,
): Promise<T> {
  const { run, step, held } = chunk;
  const { datasources, store } = run.services;
  const { reader, writer } = step.work;
  const writing = await datasources.database(writer.datasource);
  if ('spoolStep' in reader) {
    const { after = 0, upTo = Infinity } = held.range ?? {};
    const batches = store.spools.read(
      String(readerOf(held).spoolId),
      Number(after) + held.written + held.skipped,
      Number(upTo),
    );
    return writing.steps.use((connection) => work(batches, connection));
  }
  return withBoth(await datasources.database(reader.datasource), writing, (source, target) =>
    work(readRows(run, step, reader, source, remainingRows(chunk)), target),
  );
}
