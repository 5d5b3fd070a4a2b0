import type { Result } from '../database/port.ts';
import { codes } from '../errors/codes.ts';
import { type Statement, sql } from '../sql/statement.ts';
import type { Records } from './records.ts';

type Counts = ReadonlyMap<string, number>;

export interface TroubleCounts {
  /** By channel. */
  readonly deadNotifications: Counts;
  /** By consumer. */
  readonly deadLetters: Counts;
  readonly duplicates: Counts;
  /** The newest executions, by status. */
  readonly executions: Counts;
}

const countsOf = (result: Result | undefined): Counts =>
  new Map(result?.rows.map(([name, total]) => [String(name), Number(total)]));

/** Counts what standing alerts are about. */
export class Troubles {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  async count(app: string, newestExecutions: number): Promise<TroubleCounts> {
    const { limit } = this.#records.database.dialect;
    const held = (status: string): Statement => sql`select c.name, count(*) from tql_event_consumer c
      join tql_event_delivery d on d.consumer_id = c.consumer_id and d.status = ${status}
      where c.app_name = ${app} group by c.name`;
    const newest = sql`select status from tql_job_execution where app_name = ${app} order by start_time desc`;
    const [notifications, letters, duplicates, executions] = await this.#records.writeByIndex([
      // The alert about dead notifications is one itself, and must not become its own cause.
      sql`select channel, count(*) from tql_outbox_event
        where app_name = ${app} and status = 'DEAD' and ended_at is not null
          and coalesce(msg_key, '-') <> ${codes.deadNotifications} group by channel`,
      held('DEAD'),
      held('DUPLICATE'),
      sql`select status, count(*) from (${limit(newest, newestExecutions)}) newest group by status`,
    ]);
    return {
      deadNotifications: countsOf(notifications),
      deadLetters: countsOf(letters),
      duplicates: countsOf(duplicates),
      executions: countsOf(executions),
    };
  }
}
