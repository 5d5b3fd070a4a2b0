import type { LifecycleEvent, Phase, Status } from '../../machines/execution.ts';
import type { Dialect } from '../database/port.ts';
import { joined, raw, type Statement, sql } from '../sql/statement.ts';
import { date, type Fields, type JobKey, keyOf, matchesKey, optionalNumber, type Records } from './records.ts';

export type TriggerType = 'manual' | 'schedule' | 'after' | 'rerun';

export interface Execution {
  readonly id: string;
  readonly key: JobKey;
  readonly status: Status;
  readonly businessDate: string;
  /** In stored form. */
  readonly params: string;
  readonly triggerType: TriggerType;
  /** The execution that this one reruns, or the parent that it is chained to. */
  readonly sourceId: string | undefined;
  /** Shared by a run and all that continue it. */
  readonly lineageId: string;
  readonly datasource: string;
  readonly exitMessage: string | undefined;
  readonly startMs: number;
  readonly endMs: number | undefined;
  readonly isCancelRequested: boolean;
  readonly ownerNode: string;
  readonly ownerProcess: string;
  readonly heartbeatMs: number;
  readonly livenessWindowMs: number;
  /** The database's clock when the row was read, and when the database started. */
  readonly nowMs: number;
  readonly databaseStartMs: number;
}

export interface StepExecution {
  readonly stepId: string;
  readonly status: Status;
  readonly startMs: number;
  readonly endMs: number | undefined;
  readonly affectedRows: number | undefined;
  readonly skippedRows: number | undefined;
  readonly message: string | undefined;
  readonly result: string | undefined;
}

export interface StoredTransition {
  readonly atMs: number;
  readonly event: LifecycleEvent;
  readonly from: Phase;
  readonly to: Status;
  readonly stepId: string | undefined;
  readonly node: string;
}

export interface HistoryFilter {
  readonly app: string;
  readonly jobId?: string | undefined;
  readonly businessDate?: string | undefined;
  readonly status?: Status | undefined;
  readonly limit: number;
}

function toExecution(fields: Fields): Execution {
  return {
    id: String(fields.execution_id),
    key: keyOf(fields),
    status: fields.status as Status,
    businessDate: String(fields.business_date),
    params: String(fields.params),
    triggerType: fields.trigger_type as TriggerType,
    sourceId: fields.source_id ?? undefined,
    lineageId: String(fields.lineage_id),
    datasource: String(fields.datasource),
    exitMessage: fields.exit_message ?? undefined,
    startMs: Number(fields.start_ms),
    endMs: optionalNumber(fields.end_ms),
    isCancelRequested: fields.cancel_requested !== null,
    ownerNode: String(fields.owner_node),
    ownerProcess: String(fields.owner_process),
    heartbeatMs: Number(fields.heartbeat_ms),
    livenessWindowMs: Number(fields.liveness_window_ms),
    nowMs: Number(fields.now_ms),
    databaseStartMs: Number(fields.database_start_ms),
  };
}

/** Reads what transitions have written. */
export class Executions {
  readonly #records: Records;
  readonly #dialect: Dialect;

  constructor(records: Records) {
    this.#records = records;
    this.#dialect = records.database.dialect;
  }

  async byId(id: string): Promise<Execution | undefined> {
    return (await this.#where(sql`execution_id = ${id}`))[0];
  }

  running(key: JobKey): Promise<Execution[]> {
    return this.#where(sql`status = 'RUNNING' and ${matchesKey(key)}`);
  }

  runningInApp(app: string): Promise<Execution[]> {
    return this.#where(sql`status = 'RUNNING' and app_name = ${app}`);
  }

  /** The newest execution for a date that really ran, perhaps among those with these parameters or of one lineage. */
  async latest(
    key: JobKey,
    businessDate: string,
    among: { params?: string; lineageId?: string } = {},
  ): Promise<Execution | undefined> {
    const conditions = [
      sql`${matchesKey(key)} and business_date = ${date(businessDate)} and status <> 'SKIPPED'`,
      ...(among.params === undefined ? [] : [sql`params = ${among.params}`]),
      ...(among.lineageId === undefined ? [] : [sql`lineage_id = ${among.lineageId}`]),
    ];
    return (await this.#where(sql`${joined(conditions, ' and ')} order by run_number desc`, 1))[0];
  }

  history({ app, jobId, businessDate, status, limit }: HistoryFilter): Promise<Execution[]> {
    const conditions = [
      sql`app_name = ${app}`,
      ...(jobId === undefined ? [] : [sql`job_id = ${jobId}`]),
      ...(businessDate === undefined ? [] : [sql`business_date = ${date(businessDate)}`]),
      ...(status === undefined ? [] : [sql`status = ${status}`]),
    ];
    return this.#where(sql`${joined(conditions, ' and ')} order by start_time desc`, limit);
  }

  /** How many executions of a job have been created. A plan holds only while this stays the same. */
  async startCount(key: JobKey): Promise<number> {
    const [lock] = await this.#records.select(sql`select start_count from tql_job_lock where ${matchesKey(key)}`);
    return Number(lock?.start_count ?? 0);
  }

  /** The jobs that a completed execution promised to start, and that have not started. */
  async promisedBy(parentId: string): Promise<string[]> {
    const promises = await this.#records.select(sql`select job_id from tql_job_promise where parent_id = ${parentId}`);
    return promises.map((fields) => String(fields.job_id));
  }

  async steps(executionId: string, { withResults = false } = {}): Promise<StepExecution[]> {
    const steps = await this.#records.select(sql`
      select step_id, status, affected_rows, skipped_rows, message, ${raw(withResults ? 'result,' : '')}
        ${this.#ms('start_time')} as start_ms, ${this.#ms('end_time')} as end_ms
      from tql_step_execution where execution_id = ${executionId} order by step_number`);
    return steps.map((fields) => ({
      stepId: String(fields.step_id),
      status: fields.status as Status,
      startMs: Number(fields.start_ms),
      endMs: optionalNumber(fields.end_ms),
      affectedRows: optionalNumber(fields.affected_rows),
      skippedRows: optionalNumber(fields.skipped_rows),
      message: fields.message ?? undefined,
      result: fields.result ?? undefined,
    }));
  }

  async transitions(executionId: string): Promise<StoredTransition[]> {
    const transitions = await this.#records.select(sql`
      select ${this.#ms('occurred_at')} as at_ms, event, from_status, to_status, step_id, node
      from tql_job_transition where execution_id = ${executionId} order by transition_number`);
    return transitions.map((fields) => ({
      atMs: Number(fields.at_ms),
      event: fields.event as LifecycleEvent,
      from: fields.from_status as Phase,
      to: fields.to_status as Status,
      stepId: fields.step_id ?? undefined,
      node: String(fields.node),
    }));
  }

  #ms(column: string): Statement {
    return this.#dialect.epochMs(raw(column));
  }

  async #where(condition: Statement, limit?: number): Promise<Execution[]> {
    const { epochMs, now, startedAt } = this.#dialect;
    const select = sql`
      select e.*, ${this.#ms('start_time')} as start_ms, ${this.#ms('end_time')} as end_ms,
        ${this.#ms('heartbeat_at')} as heartbeat_ms, ${epochMs(now)} as now_ms, ${epochMs(startedAt)} as database_start_ms
      from tql_job_execution e where ${condition}`;
    return (await this.#records.select(limit === undefined ? select : this.#dialect.limit(select, limit))).map(
      toExecution,
    );
  }
}
