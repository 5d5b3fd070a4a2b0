import { joined, raw, type Statement, sql } from '../sql/statement.ts';
import { date, instantAt, type Records } from './records.ts';
import { IS_SUPERSEDED, type Spools } from './spools.ts';

const BATCH = 500;

/** A lineage whose last execution goes, and whose skipped rows are in `datasource` or on `main`. */
export interface Forgotten {
  readonly lineageId: string;
  readonly datasource: string;
}

/** Executions that stay: those that meet all that is given. */
export interface Spared {
  readonly jobIds?: readonly string[] | undefined;
  readonly businessDates?: readonly string[];
  readonly endedSinceMs?: number;
}

/** A job's date for which a run is waiting or running, or has yet to be completed. */
export interface OpenDate {
  readonly jobId: string;
  readonly businessDate: string;
  readonly isChained: boolean;
  readonly isRunning: boolean;
}

/** Holds for an execution `e` that has skipped rows, and that no later one continues. */
const ENDS_SKIPPING_LINEAGE = raw(`exists (select 1 from tql_step_execution s
    where s.execution_id = e.execution_id and s.skipped_rows > 0)
  and coalesce(e.purpose, '-') <> 'skippedOnly' and not exists (select 1 from tql_job_execution later
    where later.app_name = e.app_name and later.job_id = e.job_id and later.tenant_id = e.tenant_id
      and later.business_date = e.business_date and later.run_number > e.run_number
      and later.lineage_id = e.lineage_id and coalesce(later.purpose, '-') <> 'skippedOnly')`);

function isSpared({ jobIds, businessDates, endedSinceMs }: Spared): Statement {
  const conditions = [
    ...(jobIds ? [sql`job_id in (${joined(jobIds)})`] : []),
    ...(businessDates ? [sql`business_date in (${joined(businessDates.map(date))})`] : []),
    ...(endedSinceMs === undefined ? [] : [sql`end_time >= ${instantAt(endedSinceMs)}`]),
  ];
  return joined(conditions, ' and ');
}

/** Removes old history, a batch at a time. */
export class Retention {
  readonly #records: Records;
  readonly #spools: Spools;

  constructor(records: Records, spools: Spools) {
    this.#records = records;
    this.#spools = spools;
  }

  async openDates(app: string): Promise<OpenDate[]> {
    const open = await this.#records.select(sql`
      select job_id, business_date, trigger_type, status from tql_job_execution e
      where app_name = ${app} and status in ('RUNNING', 'FAILED', 'STOPPED')
        and (status = 'RUNNING' or (coalesce(purpose, '-') <> 'skippedOnly' and not ${IS_SUPERSEDED}))
      union select job_id, business_date, trigger_type, 'WAITING' from tql_job_queue where app_name = ${app}`);
    return open.map((fields) => ({
      jobId: String(fields.job_id),
      businessDate: String(fields.business_date),
      isChained: fields.trigger_type === 'after',
      isRunning: fields.status === 'RUNNING',
    }));
  }

  /**
   * Removes executions that ended before `cutoffMs`, except the `spared` and those that a resumption or a chained run still needs.
   * Oldest first, so that a failed run goes no later than the one that completed it. Says whether there may be more.
   */
  async removeExecutions(
    app: string,
    cutoffMs: number,
    spared: readonly Spared[],
    forgetSkips: (lineage: Forgotten) => Promise<void>,
  ): Promise<boolean> {
    const cutoff = instantAt(cutoffMs);
    const conditions = [
      sql`app_name = ${app} and start_time < ${cutoff} and end_time < ${cutoff}`,
      sql`(status in ('COMPLETED', 'SKIPPED') or purpose = 'skippedOnly' or ${IS_SUPERSEDED})`,
      raw('not exists (select 1 from tql_job_queue q where q.source_id = e.execution_id)'),
      ...spared.map((some) => sql`not (${isSpared(some)})`),
    ];
    const select = sql`
      select execution_id, lineage_id, datasource, case when ${ENDS_SKIPPING_LINEAGE} then 1 end as has_skips
      from tql_job_execution e where ${joined(conditions, ' and ')} order by start_time`;
    const expired = await this.#records.select(this.#records.database.dialect.limit(select, BATCH));
    if (expired.length === 0) return false;

    for (const { lineage_id, datasource, has_skips } of expired) {
      if (has_skips) await forgetSkips({ lineageId: String(lineage_id), datasource: String(datasource) });
    }
    const ofThese = sql`execution_id in (${joined(expired.map(({ execution_id }) => execution_id))})`;
    await this.#spools.removeWhere(ofThese);
    const tables = ['tql_job_transition', 'tql_step_execution', 'tql_job_execution'];
    await this.#records.write(tables.map((table) => sql`delete from ${raw(table)} where ${ofThese}`));
    return expired.length === BATCH;
  }

  /** Removes alerts that ended before `cutoffMs`, and SLA alerts only before `slaCutoffMs` too. Says whether there may be more. */
  async removeAlerts(app: string, cutoffMs: number, slaCutoffMs: number): Promise<boolean> {
    const select = sql`select alert_id from tql_alert where app_name = ${app} and ended_at < ${instantAt(cutoffMs)}
      and (source <> 'ops.jobSla' or ended_at < ${instantAt(slaCutoffMs)})`;
    const ids = (await this.#records.select(this.#records.database.dialect.limit(select, BATCH))).map(
      ({ alert_id }) => alert_id,
    );
    if (ids.length > 0) await this.#records.write([sql`delete from tql_alert where alert_id in (${joined(ids)})`]);
    return ids.length === BATCH;
  }
}
