import { guard, insertInto, type Statement, sql } from '../sql/statement.ts';
import { type Fields, instantAt, type JobKey, type Records, storable } from './records.ts';

const CLAIM_RETENTION_MS = 7 * 24 * 3600 * 1000;
const CLAIMS_PER_DELETE = 5000;
const NEVER = instantAt(0);

export interface Pause {
  readonly sinceMs: number;
  readonly by: string;
  readonly reason: string | undefined;
}

export interface ScheduleState {
  readonly jobId: string;
  /** Stands for the cron and zone. Absent for a job that no node fires. */
  readonly signature: string | undefined;
  /** When a node first served this signature. Earlier firings were never due. */
  readonly registeredMs: number;
  /** Every firing up to here has been dealt with. */
  readonly settledUntilMs: number;
  readonly pause: Pause | undefined;
  /** The database's clock. */
  readonly nowMs: number;
}

export type ClaimOutcome = 'fired' | 'filtered' | 'paused';

function toState(fields: Fields): ScheduleState {
  const { paused_ms, paused_by, pause_reason } = fields;
  return {
    jobId: String(fields.job_id),
    signature: fields.signature ?? undefined,
    registeredMs: Number(fields.registered_ms),
    settledUntilMs: Number(fields.settled_ms),
    pause: paused_ms
      ? { sinceMs: Number(paused_ms), by: String(paused_by), reason: pause_reason ?? undefined }
      : undefined,
    nowMs: Number(fields.now_ms),
  };
}

const ofJob = ({ app, jobId }: JobKey): Statement => sql`app_name = ${app} and job_id = ${jobId}`;

/** How far each job's firings have been dealt with, who claimed them, and which jobs are paused. */
export class Schedules {
  readonly #records: Records;
  readonly #now: Statement;

  constructor(records: Records) {
    this.#records = records;
    this.#now = records.database.dialect.now;
  }

  async ofApp(app: string): Promise<Map<string, ScheduleState>> {
    return new Map((await this.#where(sql`app_name = ${app}`)).map((state) => [state.jobId, state]));
  }

  async ofJob(key: JobKey): Promise<ScheduleState | undefined> {
    return (await this.#where(ofJob(key)))[0];
  }

  /** Notes the schedules that are new or changed, so that their firings are due from now on. */
  async register(app: string, signatures: ReadonlyMap<string, string | undefined>): Promise<void> {
    const known = await this.ofApp(app);
    const changed = [...signatures.keys()].filter((jobId) => known.get(jobId)?.signature !== signatures.get(jobId));
    // In name order, so that nodes that start together cannot deadlock.
    const statements = changed.sort().flatMap((jobId) => {
      const signature = signatures.get(jobId);
      return [
        this.#ensure({ app, jobId }),
        sql`update tql_job_schedule set signature = ${signature}, registered_at = ${this.#now}
          where ${ofJob({ app, jobId })} and coalesce(signature, '-') <> ${signature ?? '-'}`,
      ];
    });
    if (statements.length > 0) await this.#records.write(statements);
  }

  /** Statements that fail unless they are the first to deal with this firing. */
  claim(key: JobKey, fireMs: number, outcome: ClaimOutcome, node: string): Statement[] {
    const fireTime = instantAt(fireMs);
    return [
      guard(
        sql`update tql_job_schedule set settled_until = ${fireTime} where ${ofJob(key)} and settled_until < ${fireTime}`,
      ),
      insertInto('tql_job_claim', {
        app_name: key.app,
        fire_time: fireTime,
        job_id: key.jobId,
        outcome,
        node,
        claimed_at: this.#now,
      }),
    ];
  }

  /** Claims all firings up to `untilMs` at once. Fails if any has been claimed since `seen` was read. */
  claimAll(app: string, seen: ScheduleState, untilMs: number): Statement {
    return guard(sql`update tql_job_schedule set settled_until = ${instantAt(untilMs)}
      where ${ofJob({ app, jobId: seen.jobId })} and settled_until = ${instantAt(seen.settledUntilMs)}`);
  }

  async pause(key: JobKey, by: string, reason: string | undefined): Promise<void> {
    await this.#records.write([
      this.#ensure(key),
      sql`update tql_job_schedule set paused_at = coalesce(paused_at, ${this.#now}),
        paused_by = ${storable(by)?.slice(0, 200)}, pause_reason = ${storable(reason)} where ${ofJob(key)}`,
    ]);
  }

  /** The runs that the pause has held back take turns, and so do not skip one another. */
  async resume(key: JobKey): Promise<void> {
    await this.#records.write([
      sql`update tql_job_queue set waits = 1 where ${ofJob(key)}`,
      sql`update tql_job_schedule set paused_at = null, paused_by = null, pause_reason = null where ${ofJob(key)}`,
    ]);
  }

  /** Removes a batch of old claims, and says whether there may be more. */
  async pruneClaims(app: string, nowMs: number): Promise<boolean> {
    const expired = sql`from tql_job_claim where app_name = ${app} and fire_time < ${instantAt(nowMs - CLAIM_RETENTION_MS)}`;
    const oldest = sql`select ${this.#records.ms('fire_time')} as fire_ms ${expired} order by fire_time`;
    const batch = await this.#records.select(this.#records.database.dialect.limit(oldest, CLAIMS_PER_DELETE));
    const last = batch.at(-1);
    if (last) await this.#records.write([sql`delete ${expired} and fire_time <= ${instantAt(Number(last.fire_ms))}`]);
    return batch.length === CLAIMS_PER_DELETE;
  }

  #ensure({ app, jobId }: JobKey): Statement {
    return this.#records.database.dialect.unlessPresent(
      insertInto('tql_job_schedule', { app_name: app, job_id: jobId, registered_at: NEVER, settled_until: NEVER }),
    );
  }

  async #where(condition: Statement): Promise<ScheduleState[]> {
    const records = this.#records;
    const states = await records.select(sql`
      select job_id, signature, paused_by, pause_reason, ${records.ms('paused_at')} as paused_ms,
        ${records.ms('registered_at')} as registered_ms, ${records.ms('settled_until')} as settled_ms,
        ${records.ms(this.#now)} as now_ms
      from tql_job_schedule where ${condition}`);
    return states.map(toState);
  }
}
