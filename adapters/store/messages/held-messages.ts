import type { Delivery, DeliveryStatus } from '../../../machines/delivery.ts';
import type { ColumnCells, Dialect } from '../../database/port.ts';
import { raw, type Statement, sql } from '../../sql/statement.ts';
import { column, type Fields, fieldsOf, type Records, storable } from '../records.ts';
import type { Cursors } from './cursors.ts';
import { BATCH_BYTES, BATCH_MESSAGES, EVENT_COLUMNS, type LoggedEvent, toEvent } from './event-log.ts';

export interface Held extends Delivery {
  /** It has crashed a process, so it is taken alone. */
  readonly isSuspect: boolean;
  /** An operator wants it applied, though its idempotency key has been seen. */
  readonly isForced: boolean;
  /** Later messages of its key may be waiting behind it. */
  readonly mayHaveFollowers: boolean;
}

/** A message as one consumer meets it. `held` is absent where it comes straight from the log. */
export interface Message extends LoggedEvent {
  readonly held?: Held;
}

/** A message that is to be, or stay, set aside. */
export interface SetAside extends Delivery {
  readonly message: Message;
  readonly error?: string | undefined;
  readonly retryInMs?: number | undefined;
  readonly isSuspect?: boolean | undefined;
}

export interface HeldChanges {
  readonly setAside: readonly SetAside[];
  /** Held messages that are done with. */
  readonly removed: readonly Message[];
  /** Keys whose next waiting message has its turn. */
  readonly promoted: readonly string[];
}

/**
 * `tql_event_delivery`: the messages that a consumer's position has passed and that it has not applied. Of those with
 * one key that are still to be applied, the first is PENDING or FAILED and has a due time; the others are WAITING.
 */
export class HeldMessages {
  readonly #records: Records;
  readonly #dialect: Dialect;
  readonly #cursors: Cursors;
  readonly #table: Statement;

  constructor(records: Records, schema: string, cursors: Cursors) {
    this.#records = records;
    this.#dialect = records.database.dialect;
    this.#cursors = cursors;
    this.#table = raw(`${schema}.tql_event_delivery`);
  }

  /** Those of these keys whose messages have to wait behind a held one. */
  async blockedKeys(consumer: string, keys: readonly string[]): Promise<string[]> {
    const [result] = await this.#records.writeByIndex([
      sql`select msg_key from ${this.#dialect.given({ msg_key: column('text', keys) })} where (select count(*) from ${this.#table} d
        where consumer_id = ${consumer} and status in ('PENDING', 'FAILED') and d.msg_key = given.msg_key) > 0`,
    ]);
    return result?.rows.map(([key]) => String(key)) ?? [];
  }

  /** A batch of the held messages that are due, with some of those that wait behind them, in the log's order. */
  async due(consumer: string): Promise<Message[]> {
    const { limit, now } = this.#dialect;
    const ofEvent = raw('from tql_event e where e.stream = d.stream and e.event_number = d.event_number');
    const select = (condition: Statement, count: number, follower: Statement): Statement =>
      sql`select d.*, (select payload_size ${ofEvent}) as payload_size, (${follower}) as follower
        from (${limit(sql`select * from ${this.#table} where consumer_id = ${consumer} and ${condition}`, count)}) d`;

    const firstFollower = this.#firstWaiting(consumer, raw('d.msg_key'));
    const heads = fieldsOf(
      (
        await this.#records.writeByIndex([
          select(sql`due_at <= (select ${now}) order by due_at`, BATCH_MESSAGES, firstFollower),
        ])
      )[0],
    );
    // One that has failed will probably fail again, so its followers would be read in vain.
    const leading = heads.filter(({ follower, status }) => follower !== null && status === 'PENDING');
    const share = Math.ceil(BATCH_MESSAGES / leading.length);
    const followers = await this.#records.writeByIndex(
      leading.map(({ msg_key }) =>
        select(sql`status = 'WAITING' and msg_key = ${msg_key} order by event_number`, share, raw('1')),
      ),
    );

    let bytes = 0;
    const batch = [...heads, ...followers.flatMap(fieldsOf)]
      .sort((a, b) => Number(a.event_number) - Number(b.event_number))
      .filter(({ payload_size }) => {
        bytes += Number(payload_size);
        return bytes <= BATCH_BYTES;
      });
    return this.#withEvents(batch);
  }

  /** Statements that share the transaction in which the consumer's cursor advances. */
  changing(consumer: string, { setAside, removed, promoted }: HeldChanges): Statement[] {
    const { among, now } = this.#dialect;
    const rewritten = [...removed, ...setAside.map(({ message }) => message).filter(({ held }) => held)];
    const numbers = column(
      'bigint',
      rewritten.map(({ number }) => number),
    );
    const statements = [
      ...(rewritten.length > 0
        ? [sql`delete from ${this.#table} where consumer_id = ${consumer} and ${among('event_number', numbers)}`]
        : []),
      ...(setAside.length > 0 ? [this.#inserting(consumer, setAside)] : []),
      ...promoted.map(
        (key) => sql`update ${this.#table} set status = 'PENDING', due_at = ${now}
          where consumer_id = ${consumer} and event_number = (${this.#firstWaiting(consumer, sql`${key}`)})`,
      ),
    ];
    return statements.length > 0 ? [...statements, this.notingRetry(consumer)] : [];
  }

  /** Ends any transaction that has changed a consumer's held messages. */
  notingRetry(consumer: string): Statement {
    return this.#cursors.noteRetry(
      consumer,
      sql`select min(due_at) from ${this.#table} where consumer_id = ${consumer}`,
    );
  }

  #firstWaiting(consumer: string, key: Statement): Statement {
    return sql`select min(event_number) from ${this.#table} w
      where w.consumer_id = ${consumer} and w.status = 'WAITING' and w.msg_key = ${key}`;
  }

  #inserting(consumer: string, rows: readonly SetAside[]): Statement {
    const { given, plusMs, now } = this.#dialect;
    const cells = (type: 'text' | 'bigint', read: (row: SetAside) => string | number | undefined): ColumnCells =>
      column(type, rows.map(read));
    const stored = {
      event_number: cells('bigint', ({ message }) => message.number),
      stream: cells('text', ({ message }) => message.stream),
      msg_key: cells('text', ({ message }) => message.key),
      status: cells('text', ({ status }) => status),
      attempts: cells('bigint', ({ attempts }) => attempts),
      last_error: cells('text', ({ error }) => storable(error)),
      is_suspect: cells('bigint', ({ isSuspect }) => Number(isSuspect ?? false)),
      is_forced: cells('bigint', ({ message }) => Number(message.held?.isForced ?? false)),
    };
    const names = raw(Object.keys(stored).join(', '));
    return sql`insert into ${this.#table} (consumer_id, ${names}, due_at) select ${consumer}, ${names}, ${plusMs(now, raw('retry_in_ms'))}
      from ${given({ ...stored, retry_in_ms: cells('bigint', ({ retryInMs }) => retryInMs) })}`;
  }

  async #withEvents(held: readonly Fields[]): Promise<Message[]> {
    const numbersOf = (stream: Fields[string] | undefined): ColumnCells =>
      column(
        'bigint',
        held.filter((row) => row.stream === stream).map((row) => row.event_number),
      );
    const results = await this.#records.writeByIndex(
      [...new Set(held.map(({ stream }) => stream))].map(
        (stream) =>
          sql`select ${EVENT_COLUMNS} from tql_event where stream = ${stream} and ${this.#dialect.among('event_number', numbersOf(stream))}`,
      ),
    );
    const events = new Map(results.flatMap(({ rows }) => rows.map((row) => [row[0], toEvent(row)] as const)));
    return held.map((row) => {
      const event = events.get(row.event_number ?? null);
      if (!event)
        throw new Error(`event number ${row.event_number} is held for a consumer, and is gone from tql_event`);
      const state = {
        status: row.status as DeliveryStatus,
        attempts: Number(row.attempts),
        isSuspect: row.is_suspect === '1',
        isForced: row.is_forced === '1',
        mayHaveFollowers: row.follower !== null,
      };
      return { ...event, held: state };
    });
  }
}
