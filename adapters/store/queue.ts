import { randomUUID } from 'node:crypto';
import { guard, insertInto, type Statement, sql } from '../sql/statement.ts';
import type { Purpose } from './executions.ts';
import { date, type Fields, instantAt, type JobKey, keyColumns, keyOf, matchesKey, type Records } from './records.ts';
import { isPlaceHeld } from './waiters.ts';

/** `fanOut` stands for a run for each tenant; `fanIn` for one run, once its parent has completed for all tenants. */
export type Scope = 'one' | 'fanOut' | 'fanIn';

/** A run that is due and has not started. */
export interface NewEntry {
  readonly key: JobKey;
  readonly businessDate: string;
  readonly triggerType: 'schedule' | 'after';
  /** The parent of a chained run. */
  readonly sourceId?: string | undefined;
  readonly purpose?: Purpose | undefined;
  readonly scope: Scope;
  /** It waits for the job's other runs, whatever `overlap` says. */
  readonly waits: boolean;
  /** The fire time of a scheduled run. Defaults to now. */
  readonly dueMs?: number | undefined;
}

export interface Entry extends NewEntry {
  readonly id: string;
  readonly dueMs: number;
  readonly isPaused: boolean;
}

/** The first or second entry for a job and tenant. */
export interface FrontEntry extends Entry {
  readonly isFirst: boolean;
  readonly isJobRunning: boolean;
  /** A caller is waiting for the job's next turn. */
  readonly hasWaiter: boolean;
}

function toEntry(fields: Fields): Entry {
  return {
    id: String(fields.entry_id),
    key: keyOf(fields),
    businessDate: String(fields.business_date),
    triggerType: fields.trigger_type as Entry['triggerType'],
    sourceId: fields.source_id ?? undefined,
    purpose: (fields.purpose as Purpose | null) ?? undefined,
    scope: fields.scope as Scope,
    waits: fields.waits === '1',
    dueMs: Number(fields.due_ms),
    isPaused: fields.is_paused === '1',
  };
}

/** Chained, queued, per-tenant and caught-up runs wait here. An entry leaves in the transaction that starts it. */
export class Queue {
  readonly #records: Records;
  readonly #columns: Statement;

  constructor(records: Records) {
    this.#records = records;
    this.#columns = sql`q.*, ${records.ms('q.due_time')} as due_ms, (select count(*) from tql_job_schedule s
      where s.app_name = q.app_name and s.job_id = q.job_id and s.paused_at is not null) as is_paused`;
  }

  add(entries: readonly NewEntry[]): Statement[] {
    return entries.map((entry, ordinal) =>
      insertInto('tql_job_queue', {
        entry_id: randomUUID(),
        ...keyColumns(entry.key),
        business_date: date(entry.businessDate),
        trigger_type: entry.triggerType,
        source_id: entry.sourceId,
        purpose: entry.purpose,
        scope: entry.scope,
        waits: Number(entry.waits),
        due_time: entry.dueMs === undefined ? this.#records.database.dialect.now : instantAt(entry.dueMs),
        ordinal,
      }),
    );
  }

  /** Fails unless it is the first to take the entry. */
  take({ id }: Entry): Statement {
    return guard(sql`delete from tql_job_queue where entry_id = ${id}`);
  }

  /** Removes the chained runs of a job that are due for a date. */
  dropChained(key: JobKey, businessDate: string): Statement {
    return sql`delete from tql_job_queue
      where ${matchesKey(key)} and business_date = ${date(businessDate)} and trigger_type = 'after'`;
  }

  async byId(id: string): Promise<Entry | undefined> {
    return (await this.#where(sql`entry_id = ${id}`))[0];
  }

  chainedTo(parentId: string, jobId: string): Promise<Entry[]> {
    return this.#where(sql`source_id = ${parentId} and job_id = ${jobId}`);
  }

  /** How many runs of a job wait, for any tenant. */
  async count({ app, jobId }: JobKey, businessDate?: string): Promise<number> {
    const ofDate = businessDate === undefined ? sql`` : sql`and business_date = ${date(businessDate)}`;
    const [found] = await this.#records.select(
      sql`select count(distinct due_time) as n from tql_job_queue where app_name = ${app} and job_id = ${jobId} ${ofDate}`,
    );
    return Number(found?.n);
  }

  /** Whether a job has missed firings that are waiting or running. */
  async isCatchingUp({ app, jobId }: JobKey): Promise<boolean> {
    const caughtUp = sql`app_name = ${app} and job_id = ${jobId} and purpose = 'catchUp'`;
    const found = await this.#records.select(sql`select job_id from tql_job_queue where ${caughtUp}
      union all select job_id from tql_job_execution where status = 'RUNNING' and ${caughtUp}`);
    return found.length > 0;
  }

  /** The entries that may need something done now, oldest first. A long queue hides no other job's. */
  async front(app: string): Promise<FrontEntry[]> {
    const entries = await this.#records.select(sql`
      select ${this.#columns}, (select count(*) from tql_job_execution e where e.status = 'RUNNING'
          and e.app_name = q.app_name and e.job_id = q.job_id and e.tenant_id = q.tenant_id) as running,
        (select count(*) from tql_job_waiter w where ${isPlaceHeld(this.#records)}
          and w.app_name = q.app_name and w.job_id = q.job_id and w.tenant_id = q.tenant_id) as waiters
      from (select a.*, row_number() over (partition by job_id, tenant_id order by due_time, ordinal) as place
        from tql_job_queue a where app_name = ${app}) q
      where place <= 2 order by due_time, ordinal`);
    return entries.map((fields) => ({
      ...toEntry(fields),
      isFirst: fields.place === '1',
      isJobRunning: fields.running !== '0',
      hasWaiter: fields.waiters !== '0',
    }));
  }

  async #where(condition: Statement): Promise<Entry[]> {
    const select = sql`select ${this.#columns} from tql_job_queue q where ${condition} order by due_time, ordinal`;
    return (await this.#records.select(select)).map(toEntry);
  }
}
