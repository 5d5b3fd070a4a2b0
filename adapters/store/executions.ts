import type { LifecycleEvent, Phase, Status } from '../../machines/execution.ts';
import type { Dialect } from '../database/port.ts';
import { joined, raw, type Statement, sql } from '../sql/statement.ts';
import {
  date,
  type Fields,
  fieldsOf,
  type JobKey,
  keyOf,
  matchesKey,
  optionalNumber,
  type Records,
} from './records.ts';

export type TriggerType = 'manual' | 'schedule' | 'after' | 'rerun';

/** `catchUp` runs a missed firing, or follows such a run. `skippedOnly` mends a run, and is not a run of its date. */
export type Purpose = 'catchUp' | 'skippedOnly';

const IS_REAL_RUN = raw("status <> 'SKIPPED' and coalesce(purpose, '-') <> 'skippedOnly'");

export interface Execution {
  readonly id: string;
  readonly key: JobKey;
  readonly status: Status;
  readonly businessDate: string;
  /** In stored form. */
  readonly params: string;
  readonly triggerType: TriggerType;
  readonly fireMs: number | undefined;
  readonly purpose: Purpose | undefined;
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
  readonly message: string | undefined;
}

export interface HistoryFilter {
  readonly app: string;
  readonly jobId?: string | undefined;
  readonly tenant?: string | undefined;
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
    fireMs: optionalNumber(fields.fire_ms),
    purpose: (fields.purpose as Purpose | null) ?? undefined,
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

  /** A job's running executions, and how many have been created. A plan holds only while that stays the same. */
  async startState(key: JobKey): Promise<{ startCount: number; running: Execution[] }> {
    const [lock, running] = await this.#records.write([
      sql`select start_count from tql_job_lock where ${matchesKey(key)}`,
      this.#select(sql`status = 'RUNNING' and ${matchesKey(key)}`),
    ]);
    return { startCount: Number(lock?.rows[0]?.[0] ?? 0), running: fieldsOf(running).map(toExecution) };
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
      sql`${matchesKey(key)} and business_date = ${date(businessDate)} and ${IS_REAL_RUN}`,
      ...(among.params === undefined ? [] : [sql`params = ${among.params}`]),
      ...(among.lineageId === undefined ? [] : [sql`lineage_id = ${among.lineageId}`]),
    ];
    return (await this.#where(sql`${joined(conditions, ' and ')} order by run_number desc`, 1))[0];
  }

  /** The executions of a job that are chained to a parent. */
  chainedTo(parent: Execution, jobId: string): Promise<Execution[]> {
    return this.#where(sql`app_name = ${parent.key.app} and job_id = ${jobId} and business_date = ${date(parent.businessDate)}
      and trigger_type = 'after' and source_id = ${parent.id} order by start_time`);
  }

  /** The jobs and tenants for which a run for the date has completed, and whether that is their latest. */
  async completions(
    app: string,
    jobIds: readonly string[],
    businessDate: string,
  ): Promise<{ key: JobKey; isLatest: boolean }[]> {
    const lastCompleted = raw("max(case when status = 'COMPLETED' then run_number end)");
    const groups = await this.#records.select(sql`
      select app_name, job_id, tenant_id, max(run_number) as latest, ${lastCompleted} as completed from tql_job_execution
      where app_name = ${app} and job_id in (${joined(jobIds)}) and business_date = ${date(businessDate)} and ${IS_REAL_RUN}
      group by app_name, job_id, tenant_id having ${lastCompleted} is not null`);
    return groups.map((fields) => ({ key: keyOf(fields), isLatest: fields.latest === fields.completed }));
  }

  history({ app, jobId, tenant, businessDate, status, limit }: HistoryFilter): Promise<Execution[]> {
    const conditions = [
      sql`app_name = ${app}`,
      ...(jobId === undefined ? [] : [sql`job_id = ${jobId}`]),
      ...(tenant === undefined ? [] : [sql`tenant_id = ${tenant}`]),
      ...(businessDate === undefined ? [] : [sql`business_date = ${date(businessDate)}`]),
      ...(status === undefined ? [] : [sql`status = ${status}`]),
    ];
    return this.#where(sql`${joined(conditions, ' and ')} order by start_time desc`, limit);
  }

  async steps(executionId: string, { withResults = false } = {}): Promise<StepExecution[]> {
    const steps = await this.#records.select(sql`
      select step_id, status, affected_rows, skipped_rows, message, ${raw(withResults ? 'result,' : '')}
        ${this.#records.ms('start_time')} as start_ms, ${this.#records.ms('end_time')} as end_ms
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
      select ${this.#records.ms('occurred_at')} as at_ms, event, from_status, to_status, step_id, node, message
      from tql_job_transition where execution_id = ${executionId} order by transition_number`);
    return transitions.map((fields) => ({
      atMs: Number(fields.at_ms),
      event: fields.event as LifecycleEvent,
      from: fields.from_status as Phase,
      to: fields.to_status as Status,
      stepId: fields.step_id ?? undefined,
      node: String(fields.node),
      message: fields.message ?? undefined,
    }));
  }

  #select(condition: Statement): Statement {
    const { now, startedAt } = this.#dialect;
    const instants = {
      start: 'start_time',
      end: 'end_time',
      fire: 'fire_time',
      heartbeat: 'heartbeat_at',
      now,
      database_start: startedAt,
    };
    const columns = Object.entries(instants).map(
      ([name, instant]) => sql`${this.#records.ms(instant)} as ${raw(name)}_ms`,
    );
    return sql`select e.*, ${joined(columns)} from tql_job_execution e where ${condition}`;
  }

  async #where(condition: Statement, limit?: number): Promise<Execution[]> {
    const select = this.#select(condition);
    return (await this.#records.select(limit === undefined ? select : this.#dialect.limit(select, limit))).map(
      toExecution,
    );
  }
}
