import { joined, raw, sql } from '../sql/statement.ts';
import { instantAt, type Records } from './records.ts';
import { IS_SUPERSEDED, type Spools } from './spools.ts';

const BATCH = 500;

/** A lineage whose completed execution goes, and whose skipped rows are in `datasource` or on `main`. */
export interface Forgotten {
  readonly lineageId: string;
  readonly datasource: string;
}

/** Removes old history, a batch at a time. */
export class Retention {
  readonly #records: Records;
  readonly #spools: Spools;

  constructor(records: Records, spools: Spools) {
    this.#records = records;
    this.#spools = spools;
  }

  /**
   * Removes executions that ended before `cutoffMs`, except those that a resumption or a chained run still needs.
   * Oldest first, so that a failed run goes no later than the one that completed it. Says whether there may be more.
   */
  async removeExecutions(
    app: string,
    cutoffMs: number,
    forgetSkips: (lineage: Forgotten) => Promise<void>,
  ): Promise<boolean> {
    const cutoff = instantAt(cutoffMs);
    const select = sql`
      select execution_id, lineage_id, datasource, purpose, status,
        (select count(*) from tql_step_execution s where s.execution_id = e.execution_id and s.skipped_rows > 0) as skipping
      from tql_job_execution e where app_name = ${app} and start_time < ${cutoff} and end_time < ${cutoff}
        and (status in ('COMPLETED', 'SKIPPED') or purpose = 'skippedOnly' or ${IS_SUPERSEDED})
        and not exists (select 1 from tql_job_queue q where q.source_id = e.execution_id)
      order by start_time`;
    const expired = await this.#records.select(this.#records.database.dialect.limit(select, BATCH));
    if (expired.length === 0) return false;

    for (const { lineage_id, datasource, purpose, status, skipping } of expired) {
      if (skipping !== '0' && status === 'COMPLETED' && purpose !== 'skippedOnly')
        await forgetSkips({ lineageId: String(lineage_id), datasource: String(datasource) });
    }
    const ofThese = sql`execution_id in (${joined(expired.map(({ execution_id }) => execution_id))})`;
    await this.#spools.removeWhere(ofThese);
    const tables = ['tql_job_transition', 'tql_step_execution', 'tql_job_execution'];
    await this.#records.write(tables.map((table) => sql`delete from ${raw(table)} where ${ofThese}`));
    return expired.length === BATCH;
  }

  /** Removes alerts that ended before `cutoffMs`. Says whether there may be more. */
  async removeAlerts(app: string, cutoffMs: number): Promise<boolean> {
    const select = sql`select alert_id from tql_alert where app_name = ${app} and ended_at < ${instantAt(cutoffMs)}`;
    const ids = (await this.#records.select(this.#records.database.dialect.limit(select, BATCH))).map(
      ({ alert_id }) => alert_id,
    );
    if (ids.length > 0) await this.#records.write([sql`delete from tql_alert where alert_id in (${joined(ids)})`]);
    return ids.length === BATCH;
  }
}
