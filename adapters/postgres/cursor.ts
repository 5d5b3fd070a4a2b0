import { asStatement } from '../database/failure.ts';
import type { Statement } from '../sql/statement.ts';
import type { Cell, RowBatch } from '../values/value.ts';
import { Flight } from './flight.ts';
import { type Session, uniqueName } from './session.ts';
import { settleTypes } from './settle-types.ts';
import { locate } from './statement-text.ts';

const FIRST_FETCH_ROWS = 16;
const MAX_FETCH_ROWS = 1000;
const FETCH_CHARACTERS = 256 * 1024;

/** As many rows as fit the budget, going by these. It grows by steps, in case the first rows were the small ones. */
function nextFetchSize(rows: readonly (readonly Cell[])[]): number {
  let characters = 1;
  for (const row of rows) for (const cell of row) characters += 8 + (cell?.length ?? 0);
  const fitting = Math.floor((FETCH_CHARACTERS * rows.length) / characters);
  return Math.max(1, Math.min(fitting, rows.length * 4, MAX_FETCH_ROWS));
}

/** Streams a query's rows, fetching one batch ahead. Starts inside a transaction, which it commits. */
export async function* readCursor(session: Session, query: Statement, index: number): AsyncGenerator<RowBatch> {
  const { wire, isShared } = session;
  const name = uniqueName();
  // A cursor that is held past its transaction leaves a shared session free for the writer.
  const declare = `declare ${name} no scroll cursor ${isShared ? 'with hold ' : ''}for `;
  const open = async (): Promise<void> => {
    const flight = new Flight().query(await settleTypes(wire, query, declare), query.cells);
    const { failure } = await wire.send([flight.commands(isShared ? ['commit'] : [])]);
    if (failure) throw locate(failure, query, declare);
  };
  const fetch = (size: number): ReturnType<typeof wire.send> =>
    wire.send([new Flight().query({ text: `fetch ${size} from ${name}`, typeIds: [] }, [])]);

  await asStatement(index, open());
  let size = FIRST_FETCH_ROWS;
  let next: ReturnType<typeof fetch> | undefined = fetch(size);
  try {
    while (next) {
      const { results, failure } = await next;
      if (failure) throw Object.assign(failure, { statement: index });
      const batch = results[0] as RowBatch;
      const isLast: boolean = batch.rows.length < size;
      size = nextFetchSize(batch.rows);
      next = isLast ? undefined : fetch(size);
      yield batch;
    }
    if (!isShared) await wire.results(new Flight().commands(['commit']));
  } finally {
    await next;
    if (isShared) await wire.send([new Flight().commands([`close ${name}`])]);
  }
}
