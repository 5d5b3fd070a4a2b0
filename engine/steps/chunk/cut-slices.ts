import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../../adapters/errors/suggest.ts';
import { naturalOrder } from '../../../adapters/values/ordering.ts';
import { type Cell, type Column, columnIndex, type RowBatch } from '../../../adapters/values/value.ts';
import type { ChunkWork, Step } from '../../jobs/job.ts';

export interface Slice extends RowBatch {
  readonly keyIndex: number;
  readonly isLast: boolean;
}

/** Checks each key against the one before, starting from the checkpoint's. */
function keyChecker({ id, work }: Step<ChunkWork>, column: Column, after: string | undefined): (key: Cell) => void {
  const { reader, key: name, isResumable } = work;
  const place = 'template' in reader ? { file: reader.template.file } : undefined;
  const refuse = (text: string): never => {
    throw new DaybookError(codes.badChunkKey, `Step '${id}' ${text}`, { place });
  };
  const order = naturalOrder(column.type);
  let previous = after;
  let isFirst = true;
  return (key) => {
    if (key === null)
      refuse(
        `read a row whose ${name} is null${previous === undefined ? '' : `, after ${name} = ${previous}`}. A chunk's key must have a value in every row.`,
      );
    // A spool is resumed by counting rows, so its keys only name them.
    if (previous !== undefined && place) {
      const comparison = order ? order(previous, key as string) : previous === key ? 0 : -1;
      if (comparison >= 0 && isFirst)
        refuse(
          `resumed after ${name} = ${previous}, and its reader returned ${key}. It must select only keys greater than chunk.after.`,
        );
      if (comparison === 0)
        refuse(
          `read two rows with ${name} = ${key}. A resumption could lose one of them, so choose a key that is unique.`,
        );
      if (comparison > 0 && isResumable)
        refuse(
          `read ${name} = ${key} after ${previous}. A resumption could lose rows, so order the reader by ${name}, ascending.`,
        );
    }
    previous = key as string;
    isFirst = false;
  };
}

/**
 * Cuts rows into slices of `commitEvery`. A slice is held back until the next row has passed its check, because
 * committing between two rows with one key would lose the second. The last slice may be empty.
 */
export async function* cutSlices(
  batches: AsyncIterable<RowBatch>,
  step: Step<ChunkWork>,
  after: string | undefined,
): AsyncGenerator<Slice> {
  const { key, commitEvery } = step.work;
  let columns: readonly Column[] = [];
  let keyIndex = -1;
  let check: ((key: Cell) => void) | undefined;
  let rows: (readonly Cell[])[] = [];
  for await (const batch of batches) {
    if (!check) {
      columns = batch.columns;
      keyIndex = columnIndex(columns, key);
      const hint = suggestion(
        key,
        columns.map(({ name }) => name),
      );
      if (keyIndex < 0)
        throw new DaybookError(
          codes.stepFailed,
          `Step '${step.id}' has the key '${key}', and its rows have no such column.${hint}`,
        );
      check = keyChecker(step, columns[keyIndex] as Column, after);
    }
    for (const row of batch.rows) {
      check(row[keyIndex] ?? null);
      if (rows.length === commitEvery) {
        yield { columns, keyIndex, rows, isLast: false };
        rows = [];
      }
      rows.push(row);
    }
  }
  yield { columns, keyIndex, rows, isLast: true };
}
