import { randomUUID } from 'node:crypto';
import type { Status, StatusChange, StepOutcome } from '../../machines/execution.ts';
import type { Dialect } from '../database/port.ts';
import { guard, insertInto, joined, raw, type Statement, sql } from '../sql/statement.ts';
import type { Purpose, TriggerType } from './executions.ts';
import { date, fieldsOf, instantAt, type JobKey, keyColumns, matchesKey, type Records, storable } from './records.ts';

export interface StepRecord {
  readonly id: string;
  /** Its place in the pipeline. */
  readonly number: number;
  /** Absent when it starts. */
  readonly outcome?: StepOutcome | undefined;
}

export interface NewExecution {
  readonly key: JobKey;
  readonly businessDate: string;
  readonly params: string;
  readonly triggerType: TriggerType;
  readonly fireMs: number | undefined;
  readonly purpose: Purpose | undefined;
  readonly sourceId: string | undefined;
  readonly lineageId: string;
  readonly datasource: string;
  readonly ownerProcess: string;
  readonly livenessWindowMs: number;
  /** The job's start count when the overlap check was made. Absent where other starts do not matter. */
  readonly afterStartCount: number | undefined;
  readonly passedOver: readonly StepRecord[];
}

export interface TransitionWrite extends StatusChange {
  readonly executionId: string;
  readonly node: string;
  readonly message?: string | undefined;
  readonly step?: StepRecord | undefined;
  /** With a transition out of PENDING. */
  readonly create?: NewExecution;
  /** What commits with it: a claim, the runs that are to follow, an alert. A guard among them may refuse it. */
  readonly alongside?: readonly Statement[] | undefined;
  /** With a reap: the last heartbeat that the reaper saw. A newer one voids it. */
  readonly lastHeartbeatMs?: number;
}

/** Writes executions. A transition is one transaction, conditional on the status that it starts from. */
export class Transitions {
  readonly #records: Records;
  readonly #dialect: Dialect;

  constructor(records: Records) {
    this.#records = records;
    this.#dialect = records.database.dialect;
  }

  /** When it was written, by the database's clock; undefined if another transition came first. */
  async write(transition: TransitionWrite): Promise<number | undefined> {
    const transitionId = randomUUID();
    const readTime = sql`select ${this.#dialect.epochMs(raw('occurred_at'))} as at_ms from tql_job_transition
      where execution_id = ${transition.executionId} and transition_id = ${transitionId}`;
    const results = await this.#records.tryWrite([...this.#statements(transition, transitionId), readTime]);
    // What refused it may be itself: a first attempt that committed without an answer.
    const [written] = results ? fieldsOf(results.at(-1)) : await this.#records.select(readTime);
    return written && Number(written.at_ms);
  }

  /** Shows a running step's counts and counts as a heartbeat. Returns what the step needs to hear. */
  async reportProgress(executionId: string, step: StepCounts): Promise<{ status: Status; isCancelRequested: boolean }> {
    const results = await this.#records.write([
      heartbeat(this.#dialect, [executionId]),
      sql`${this.#setCounts(executionId, step)} and status = 'RUNNING'`,
      sql`select status, cancel_requested from tql_job_execution where execution_id = ${executionId}`,
    ]);
    const [fields] = fieldsOf(results.at(-1));
    return { status: (fields?.status ?? 'FAILED') as Status, isCancelRequested: Boolean(fields?.cancel_requested) };
  }

  /** Corrects the counts of a step whose owner died, from its checkpoint. */
  async amendCounts(executionId: string, step: StepCounts): Promise<void> {
    await this.#records.write([this.#setCounts(executionId, step)]);
  }

  /**
   * Records that a step's work did commit, though its owner died before it could say so. However many processes find
   * that out, `alongside` commits once.
   */
  async amendOutcome(
    executionId: string,
    stepId: string,
    outcome: StepOutcome,
    alongside: readonly Statement[],
  ): Promise<void> {
    const finish = sql`${this.#finishStep(executionId, stepId, outcome)} and status <> 'COMPLETED'`;
    await this.#records.tryWrite([guard(finish), ...alongside]);
  }

  #setCounts(executionId: string, { stepId, affectedRows, skippedRows }: StepCounts): Statement {
    return sql`update tql_step_execution set affected_rows = ${affectedRows}, skipped_rows = ${skippedRows}
      where execution_id = ${executionId} and step_id = ${stepId}`;
  }

  #statements(transition: TransitionWrite, transitionId: string): Statement[] {
    const { executionId, event, from, to, node, step, create, message, alongside = [] } = transition;
    const { now } = this.#dialect;
    const thisExecution = sql`from tql_job_execution where execution_id = ${executionId}`;
    const statements = [
      ...(create ? this.#creation(transition, create) : []),
      guard(this.#change(transition)),
      insertInto('tql_job_transition', {
        execution_id: executionId,
        transition_id: transitionId,
        transition_number: sql`(select transition_count ${thisExecution})`,
        occurred_at: now,
        event,
        from_status: from,
        to_status: to,
        step_id: step?.id,
        node,
        message: storable(message),
      }),
      ...alongside,
    ];
    if (step?.outcome) statements.push(this.#finishStep(executionId, step.id, step.outcome));
    else if (step && event === 'startStep') statements.push(this.#insertStep(executionId, step));
    if (event === 'reap') {
      statements.push(sql`update tql_step_execution set status = 'FAILED', end_time = ${now}, message = ${storable(message)}
        where execution_id = ${executionId} and status = 'RUNNING'`);
    }
    return statements;
  }

  #change({ executionId, event, from, to, message, lastHeartbeatMs }: TransitionWrite): Statement {
    const { now, epochMs } = this.#dialect;
    const assignments = [sql`status = ${to}, transition_count = transition_count + 1`];
    const conditions = [sql`execution_id = ${executionId} and status = ${from}`];
    if (to !== 'RUNNING') assignments.push(sql`end_time = ${now}, exit_message = ${storable(message)}`);
    if (event === 'cancel') assignments.push(sql`cancel_requested = coalesce(cancel_requested, ${now})`);
    else if (event !== 'reap') assignments.push(sql`heartbeat_at = ${now}`);
    if (event === 'startStep') conditions.push(raw('cancel_requested is null'));
    if (lastHeartbeatMs !== undefined) conditions.push(sql`${epochMs(raw('heartbeat_at'))} = ${lastHeartbeatMs}`);
    return sql`update tql_job_execution set ${joined(assignments)} where ${joined(conditions, ' and ')}`;
  }

  #creation({ executionId, event, from, node }: TransitionWrite, create: NewExecution): Statement[] {
    const { key, businessDate, afterStartCount, triggerType, sourceId, fireMs, purpose } = create;
    const { now, unlessPresent } = this.#dialect;
    const ofThisJob = matchesKey(key);
    // A skipped firing changes nothing that a plan rests on, so it does not count as a start.
    const lock = sql`update tql_job_lock set start_count = start_count + ${event === 'overlap' ? 0 : 1} where ${ofThisJob}`;
    return [
      unlessPresent(insertInto('tql_job_lock', { ...keyColumns(key), start_count: 0 })),
      guard(afterStartCount === undefined ? lock : sql`${lock} and start_count = ${afterStartCount}`),
      insertInto('tql_job_execution', {
        execution_id: executionId,
        ...keyColumns(key),
        run_number: sql`(select start_count from tql_job_lock where ${ofThisJob})`,
        business_date: date(businessDate),
        params: create.params,
        trigger_type: triggerType,
        fire_time: fireMs === undefined ? null : instantAt(fireMs),
        purpose,
        source_id: sourceId,
        lineage_id: create.lineageId,
        datasource: create.datasource,
        status: from,
        transition_count: 0,
        start_time: now,
        owner_node: node,
        owner_process: create.ownerProcess,
        heartbeat_at: now,
        liveness_window_ms: create.livenessWindowMs,
      }),
      ...create.passedOver.map((step) => this.#insertStep(executionId, step)),
    ];
  }

  #insertStep(executionId: string, { id, number, outcome }: StepRecord): Statement {
    return insertInto('tql_step_execution', {
      execution_id: executionId,
      step_id: id,
      step_number: number,
      start_time: this.#dialect.now,
      ...(outcome ? this.#outcomeColumns(outcome) : { status: 'RUNNING' }),
    });
  }

  #finishStep(executionId: string, stepId: string, outcome: StepOutcome): Statement {
    const assignments = Object.entries(this.#outcomeColumns(outcome)).map(
      ([column, value]) => sql`${raw(column)} = ${value}`,
    );
    return sql`update tql_step_execution set ${joined(assignments)} where execution_id = ${executionId} and step_id = ${stepId}`;
  }

  #outcomeColumns(outcome: StepOutcome): Record<string, Statement | string | number | undefined> {
    return {
      status: outcome.status,
      end_time: this.#dialect.now,
      affected_rows: outcome.affectedRows,
      skipped_rows: outcome.skippedRows,
      message: storable(outcome.message),
      result: outcome.result,
    };
  }
}

export interface StepCounts {
  readonly stepId: string;
  readonly affectedRows: number;
  readonly skippedRows: number;
}

export function heartbeat({ now }: Dialect, executionIds: readonly string[]): Statement {
  return sql`update tql_job_execution set heartbeat_at = ${now} where status = 'RUNNING' and execution_id in (${joined(executionIds)})`;
}
