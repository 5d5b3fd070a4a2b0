import { insertInto, type Statement, sql } from '../sql/statement.ts';
import { instantAt, type JobKey, keyColumns, matchesKey, type Records } from './records.ts';

/** A place that is not renewed for this long is void, so that a dead caller holds nobody up. */
export const PLACE_LEASE_MS = 5000;

/** A caller that waits in its own process for a job's turn. */
export interface Waiter {
  readonly id: string;
  readonly key: JobKey;
  readonly sinceMs: number;
}

/** Holds for a row of `tql_job_waiter` whose lease has not run out. */
export function isPlaceHeld(records: Records): Statement {
  return sql`${records.ms('renewed_at')} > ${records.ms(records.database.dialect.now)} - ${PLACE_LEASE_MS}`;
}

/** The callers' places in line. They decide who goes next; what keeps runs apart is the job's lock row. */
export class Waiters {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  /** Takes a place or renews it. One that has lapsed comes back where it was. */
  async hold({ id, key, sinceMs }: Waiter): Promise<void> {
    const { now, unlessPresent } = this.#records.database.dialect;
    const place = { waiter_id: id, ...keyColumns(key), waiting_since: instantAt(sinceMs), renewed_at: now };
    await this.#records.write([
      unlessPresent(insertInto('tql_job_waiter', place)),
      sql`update tql_job_waiter set renewed_at = ${now} where waiter_id = ${id}`,
    ]);
  }

  /** Also clears away the places that dead callers have left for the job. */
  async leave({ id, key }: Waiter): Promise<void> {
    await this.#records.write([
      sql`delete from tql_job_waiter where ${matchesKey(key)} and (waiter_id = ${id} or not (${isPlaceHeld(this.#records)}))`,
    ]);
  }

  /** The id of the waiter whose turn is next. */
  async first(key: JobKey): Promise<string | undefined> {
    const [first] = await this.#records.select(sql`select waiter_id from tql_job_waiter
      where ${matchesKey(key)} and ${isPlaceHeld(this.#records)} order by waiting_since, waiter_id`);
    return first?.waiter_id ?? undefined;
  }
}
