import { randomUUID } from 'node:crypto';
import { codes } from '../errors/codes.ts';
import { DaybookError } from '../errors/daybook-error.ts';
import { insertInto, raw, type Statement, sql } from '../sql/statement.ts';
import type { Column, RowBatch } from '../values/value.ts';
import type { Records } from './records.ts';
import { decodeRows, encodeRows } from './spool-page.ts';

const PAGE_CHARACTERS = 96 * 1024;
const RETENTION_MS = 7 * 24 * 3600 * 1000;
const SPOOLS_PER_PURGE = 10;
const PAGES_PER_DELETE = 200;

/** Holds for an execution `e` whose work it or a later one has completed, so that nothing will resume it. */
export const IS_SUPERSEDED = raw(`exists (select 1 from tql_job_execution later
  where later.app_name = e.app_name and later.job_id = e.job_id and later.tenant_id = e.tenant_id
    and later.business_date = e.business_date and later.run_number >= e.run_number
    and later.params = e.params and later.status = 'COMPLETED' and coalesce(later.purpose, '-') <> 'skippedOnly')`);

/** Query results kept on `main`, where any node can read them. */
export class Spools {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  async write(executionId: string, batches: AsyncIterable<RowBatch>): Promise<{ spoolId: string; rowCount: number }> {
    const { now, unlessPresent } = this.#records.database.dialect;
    const spoolId = randomUUID();
    await this.#records.write([
      unlessPresent(insertInto('tql_spool', { spool_id: spoolId, execution_id: executionId, created_at: now })),
    ]);

    let columns: readonly Column[] = [];
    let rowCount = 0;
    let pending: string[] = [];
    let pendingCharacters = 0;
    let writing: Promise<unknown> = Promise.resolve();
    // A page is written while the next is read.
    const flush = async (...alongside: Statement[]): Promise<void> => {
      const page = insertInto('tql_spool_page', {
        spool_id: spoolId,
        end_row: rowCount,
        page: pending.join(''),
      });
      const statements = pending.length > 0 ? [unlessPresent(page), ...alongside] : alongside;
      pending = [];
      pendingCharacters = 0;
      await writing;
      writing = this.#records.write(statements);
      writing.catch(() => {});
    };
    try {
      for await (const batch of batches) {
        columns = batch.columns;
        if (batch.rows.length === 0) continue;
        const text = encodeRows(batch.rows);
        pending.push(text);
        rowCount += batch.rows.length;
        pendingCharacters += text.length;
        if (pendingCharacters >= PAGE_CHARACTERS) await flush();
      }
      await flush(
        sql`update tql_spool set column_list = ${JSON.stringify(columns)}, row_count = ${rowCount} where spool_id = ${spoolId}`,
      );
      await writing;
      return { spoolId, rowCount };
    } catch (error) {
      // What cannot be removed now goes with a later purge.
      await writing.then(() => this.#remove(spoolId)).catch(() => {});
      throw error;
    }
  }

  /** The rows after the first `offset` and up to row `upTo`, fetched one page ahead. Yields at least one batch. */
  async *read(spoolId: string, offset: number, upTo = Infinity): AsyncGenerator<RowBatch> {
    const missing = (): DaybookError =>
      new DaybookError(
        codes.spoolUnreadable,
        `Spool ${spoolId} no longer exists. Run the job with --restart to extract it again.`,
      );
    const [header] = await this.#records.select(
      sql`select column_list, row_count from tql_spool where spool_id = ${spoolId}`,
    );
    if (!header?.column_list) throw missing();
    const columns: Column[] = JSON.parse(header.column_list);
    const rowCount = Math.min(Number(header.row_count), upTo);
    const pageAfter = (row: number): ReturnType<Records['select']> => {
      const select = sql`select end_row, page from tql_spool_page where spool_id = ${spoolId} and end_row > ${row} order by end_row`;
      const page = this.#records.select(this.#records.database.dialect.limit(select, 1));
      page.catch(() => {});
      return page;
    };

    if (offset >= rowCount) yield { columns, rows: [] };
    for (let done = offset, next = done < rowCount ? pageAfter(done) : undefined; next; ) {
      const [page] = await next;
      const rows = decodeRows(page?.page ?? '');
      const end = Number(page?.end_row);
      if (!(end - rows.length <= done)) throw missing();
      next = end < rowCount ? pageAfter(end) : undefined;
      yield { columns, rows: rows.slice(rows.length - (end - done), rows.length - Math.max(0, end - rowCount)) };
      done = end;
    }
  }

  /** Removes a few spools that are past their retention and that no resumption can need. Says whether there may be more. */
  async purge(app: string): Promise<boolean> {
    const { now, limit } = this.#records.database.dialect;
    const expired = sql`
      select s.spool_id from tql_spool s join tql_job_execution e on e.execution_id = s.execution_id
      where e.app_name = ${app} and e.status <> 'RUNNING'
        and ${this.#records.ms('s.created_at')} < ${this.#records.ms(now)} - ${RETENTION_MS}
        and (s.row_count is null or e.purpose = 'skippedOnly' or ${IS_SUPERSEDED})`;
    return (await this.#removeAll(limit(expired, SPOOLS_PER_PURGE))) === SPOOLS_PER_PURGE;
  }

  async removeWhere(condition: Statement): Promise<void> {
    await this.#removeAll(sql`select spool_id from tql_spool where ${condition}`);
  }

  async #removeAll(select: Statement): Promise<number> {
    const spools = await this.#records.select(select);
    for (const { spool_id } of spools) await this.#remove(String(spool_id));
    return spools.length;
  }

  async #remove(spoolId: string): Promise<void> {
    const pages = sql`from tql_spool_page where spool_id = ${spoolId}`;
    const oldest = this.#records.database.dialect.limit(
      sql`select end_row ${pages} order by end_row`,
      PAGES_PER_DELETE,
    );
    for (let ends = await this.#records.select(oldest); ends.length > 0; ends = await this.#records.select(oldest)) {
      await this.#records.write([sql`delete ${pages} and end_row <= ${Number(ends.at(-1)?.end_row)}`]);
    }
    await this.#records.write([sql`delete from tql_spool where spool_id = ${spoolId}`]);
  }
}
