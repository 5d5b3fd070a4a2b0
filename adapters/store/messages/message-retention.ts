import type { DeliveryStatus } from '../../../machines/delivery.ts';
import type { Dialect } from '../../database/port.ts';
import { joined, raw, type Statement, sql } from '../../sql/statement.ts';
import { column, instantAt, type Records } from '../records.ts';
import { keyPrefix } from './consumed-keys.ts';
import type { HeldMessages } from './held-messages.ts';

const BATCH = 1000;
const PASSED_OVER: readonly DeliveryStatus[] = ['DEAD', 'DUPLICATE', 'DISCARDED'];

/** A stretch of one stream, all of whose events are past their time. */
export interface Stretch {
  readonly stream: string;
  readonly after: number;
  readonly upTo: number;
  /** False if all are still needed by a consumer that holds them. */
  readonly hasRemovable: boolean;
}

/** How many of these consumers hold the event `e` in this way. One look-up each, since a list may be planned as a scan. */
const holdersOf = (consumers: readonly string[], condition: string): Statement =>
  joined(
    consumers.map(
      (id) => sql`(select count(*) from tql_event_delivery h
        where h.consumer_id = ${id} and h.event_number = e.event_number and ${raw(condition)})`,
    ),
    ' + ',
  );

const isUnneeded = (consumers: readonly string[]): Statement =>
  sql`${holdersOf(consumers, "h.status <> 'DISCARDED'")} = 0`;

/** Removes old messages and what is known of them, a batch at a time. */
export class MessageRetention {
  readonly #records: Records;
  readonly #dialect: Dialect;
  readonly #held: HeldMessages;

  constructor(records: Records, held: HeldMessages) {
    this.#held = held;
    this.#records = records;
    this.#dialect = records.database.dialect;
  }

  /**
   * The next batch of a stream, up to `floor`. It ends before the first event that is too young, which keeps a sweep
   * from reading the rest, and keeps a long-delayed event as long as those that were consumed with it.
   */
  async expired(
    stream: string,
    consumers: readonly string[],
    { after, floor, cutoffMs }: { after: number; floor: number; cutoffMs: number },
  ): Promise<Stretch | undefined> {
    const select = sql`select event_number, case when published_at >= ${instantAt(cutoffMs)} then 'young'
        when ${isUnneeded(consumers)} then 'removable' end
      from tql_event e where stream = ${stream} and event_number > ${after} and event_number <= ${floor} order by event_number`;
    const rows = (await this.#records.writeByIndex([this.#dialect.limit(select, BATCH)]))[0]?.rows ?? [];
    const young = rows.findIndex(([, state]) => state === 'young');
    const old = young < 0 ? rows : rows.slice(0, young);
    if (old.length === 0) return undefined;
    return { stream, after, upTo: Number(old.at(-1)?.[0]), hasRemovable: old.some(([, state]) => state) };
  }

  /** `consumers` are all that read the stream. Whoever calls this holds the lock 'consumers', and has read them under it. */
  async removeEvents({ stream, after, upTo }: Stretch, consumers: readonly string[]): Promise<void> {
    const range = sql`stream = ${stream} and event_number > ${after} and event_number <= ${upTo}`;
    // Once these events are gone, nothing else would show that they have overtaken a dead letter.
    const marking = (id: string, status: DeliveryStatus): Statement => {
      const consumed = sql`select msg_key, max(event_number) as latest from tql_event e
        where ${range} and ${holdersOf([id], '1 = 1')} = 0 group by msg_key`;
      // The order keeps it a look-up for each key.
      const earlier = sql`select event_number from tql_event_delivery d where consumer_id = ${id} and status = ${status}
        and d.msg_key = consumed.msg_key and event_number < consumed.latest and is_overtaken is null order by event_number`;
      const rows = sql`(${consumed}) consumed ${this.#dialect.lateral(earlier)} earlier`;
      return sql`update tql_event_delivery set is_overtaken = 1 where ${this.#held.isNumbered(id, rows, raw('earlier.event_number'))}`;
    };
    await this.#records.writeByIndex([
      ...consumers.flatMap((id) => PASSED_OVER.map((status) => marking(id, status))),
      sql`delete from tql_event e where ${range} and ${isUnneeded(consumers)}`,
      sql`delete from tql_event_delivery d where consumer_id in (${joined(consumers)}) and ${range} and status = 'DISCARDED'
        and (select count(*) from tql_event e where e.stream = d.stream and e.event_number = d.event_number) = 0`,
    ]);
  }

  /** Removes outbox rows that were sent, cancelled or discarded before `cutoffMs`. Says whether there may be more. */
  removeOutboxRows(app: string, cutoffMs: number): Promise<boolean> {
    return this.#removeById(
      'tql_outbox_event',
      sql`app_name = ${app} and status in ('DONE', 'CANCELLED', 'DISCARDED') and ended_at < ${instantAt(cutoffMs)}`,
    );
  }

  /** Removes inbox rows that were read before `cutoffMs`. Says whether there may be more. */
  removeInboxRows(app: string, cutoffMs: number): Promise<boolean> {
    return this.#removeById('tql_user_notification', sql`app_name = ${app} and read_at < ${instantAt(cutoffMs)}`);
  }

  /** Removes a consumer's idempotency keys for a stream, or those from before `cutoffMs`. Yields after each batch. */
  async *removeKeys(consumer: string, stream: string, cutoffMs?: number): AsyncGenerator<void> {
    const prefix = keyPrefix(consumer, stream);
    const isOld = cutoffMs === undefined ? raw('') : sql`and consumed_at < ${instantAt(cutoffMs)}`;
    for (let after = prefix; ; ) {
      // What follows the prefix is '#', ':' or a digit.
      const keys = sql`select idem_key from tql_queue_consumed where idem_key > ${after} and idem_key < ${`${prefix};`} order by idem_key`;
      const [found] = await this.#records.writeByIndex([
        sql`select max(idem_key) from (${this.#dialect.limit(keys, BATCH)}) batch`,
      ]);
      const last = found?.rows[0]?.[0];
      if (!last) return;
      await this.#records.writeByIndex([
        sql`delete from tql_queue_consumed where idem_key > ${after} and idem_key <= ${last} ${isOld}`,
      ]);
      after = last;
      yield;
    }
  }

  async #removeById(table: string, isExpired: Statement): Promise<boolean> {
    const { limit, among } = this.#dialect;
    const [found] = await this.#records.writeByIndex([
      limit(sql`select event_id from ${raw(table)} where ${isExpired}`, BATCH),
    ]);
    const ids = found?.rows.map(([id]) => id) ?? [];
    if (ids.length === 0) return false;
    // The condition again, for a row that has been replayed meanwhile, in a form that leaves the ids to find the rows.
    await this.#records.writeByIndex([
      sql`delete from ${raw(table)} where ${among('event_id', column('uuid', ids))} and case when ${isExpired} then 1 end = 1`,
    ]);
    return ids.length === BATCH;
  }
}
