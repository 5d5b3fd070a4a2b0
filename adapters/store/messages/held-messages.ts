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
  /** Retention has removed a later message of its key that was consumed. */
  readonly wasOvertaken: boolean;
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

// With a plain equality, statistics that one key has filled would have every other key looked for in the log's order.
const inLineOf = (key: string): Statement => raw(`msg_key between ${key} and ${key} order by msg_key, event_number`);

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
      sql`select msg_key from ${this.#keys(keys)} where (${this.#head(consumer)}) is not null`,
    ]);
    return result?.rows.map(([key]) => String(key)) ?? [];
  }

  /** A batch of the held messages that are due, with some of those that wait behind them, in the log's order. */
  async due(consumer: string): Promise<Message[]> {
    const { limit, now, lateral } = this.#dialect;
    const select = async (rows: Statement, follower: Statement): Promise<Fields[]> => {
      const [result] = await this.#records.writeByIndex([
        sql`select d.*, (${follower}) as follower,
          (select payload_size from tql_event e where e.stream = d.stream and e.event_number = d.event_number) as payload_size
          from ${rows} d`,
      ]);
      return fieldsOf(result);
    };
    const first = (count: number, condition: Statement): Statement =>
      limit(sql`select * from ${this.#table} where consumer_id = ${consumer} and ${condition}`, count);

    const heads = await select(
      sql`(${first(BATCH_MESSAGES, sql`due_at <= (select ${now}) order by due_at`)})`,
      this.#first(consumer, 'WAITING', 'd.msg_key'),
    );
    // One that has failed will probably fail again, so its followers would be read in vain.
    const leading = heads.filter(({ follower, status }) => follower !== null && status === 'PENDING');
    const share = Math.ceil(BATCH_MESSAGES / leading.length);
    const waiting = sql`status = 'WAITING' and ${inLineOf('given.msg_key')}`;
    const keys = this.#keys(leading.map(({ msg_key }) => String(msg_key)));
    const followers = leading.length > 0 ? await select(sql`${keys} ${lateral(first(share, waiting))}`, raw('1')) : [];

    let bytes = 0;
    const batch = [...heads, ...followers]
      .sort((a, b) => Number(a.event_number) - Number(b.event_number))
      .filter(({ payload_size }) => {
        bytes += Number(payload_size);
        return bytes <= BATCH_BYTES;
      });
    return this.#withEvents(batch);
  }

  /** Statements that share the transaction in which the consumer's cursor advances. */
  changing(consumer: string, { setAside, removed, promoted }: HeldChanges): Statement[] {
    const rewritten = [...removed, ...setAside.map(({ message }) => message).filter(({ held }) => held)];
    const statements = [
      ...(rewritten.length > 0 ? [sql`delete from ${this.#table} where ${this.isAmong(consumer, rewritten)}`] : []),
      ...(setAside.length > 0 ? [this.#inserting(consumer, setAside)] : []),
      ...(promoted.length > 0 ? [this.#promoting(consumer, this.#keys(promoted))] : []),
    ];
    return statements.length > 0 ? [...statements, this.notingRetry(consumer)] : [];
  }

  /** Holds for a consumer's rows of these messages. */
  isAmong(consumer: string, messages: readonly { readonly number: number }[]): Statement {
    const numbers = column(
      'bigint',
      messages.map(({ number }) => number),
    );
    return this.isNumbered(consumer, this.#dialect.given({ wanted: numbers }), raw('given.wanted'));
  }

  /** Holds for a consumer's rows whose `number` is that of one of `rows`. */
  isNumbered(consumer: string, rows: Statement, number: Statement): Statement {
    return this.#dialect.lookedUp(this.#table, rows, sql`consumer_id = ${consumer} and event_number = (${number})`);
  }

  /** Gives each key in `given`, a table of `msg_key`, its one head again, after rows have joined or left its line. */
  reheading(consumer: string, given: Statement): Statement[] {
    const passed = sql`${given} where (${this.#head(consumer)}) > (${this.#first(consumer, 'WAITING')})`;
    return [
      sql`update ${this.#table} set status = 'WAITING', due_at = null where ${this.isNumbered(consumer, passed, this.#head(consumer))}`,
      this.#promoting(consumer, sql`${given} where (${this.#head(consumer)}) is null`),
    ];
  }

  /** Ends any transaction that has changed a consumer's held messages. */
  notingRetry(consumer: string): Statement {
    return this.#cursors.noteRetry(
      consumer,
      sql`select min(due_at) from ${this.#table} where consumer_id = ${consumer}`,
    );
  }

  #keys(keys: readonly string[]): Statement {
    return this.#dialect.given({ msg_key: column('text', keys) });
  }

  /** The number of the head of `given.msg_key`. A list of statuses may be planned as a scan. */
  #head(consumer: string): Statement {
    return sql`coalesce((${this.#first(consumer, 'PENDING')}), (${this.#first(consumer, 'FAILED')}))`;
  }

  #promoting(consumer: string, given: Statement): Statement {
    return sql`update ${this.#table} set status = 'PENDING', due_at = ${this.#dialect.now}
      where ${this.isNumbered(consumer, given, this.#first(consumer, 'WAITING'))}`;
  }

  #first(consumer: string, status: DeliveryStatus, key = 'given.msg_key'): Statement {
    const select = sql`select event_number from ${this.#table} w
      where w.consumer_id = ${consumer} and w.status = ${status} and ${inLineOf(key)}`;
    return this.#dialect.limit(select, 1);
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
      is_overtaken: cells('bigint', ({ message }) => (message.held?.wasOvertaken ? 1 : undefined)),
      is_forced: cells('bigint', ({ message }) => Number(message.held?.isForced ?? false)),
    };
    const names = raw(Object.keys(stored).join(', '));
    return sql`insert into ${this.#table} (consumer_id, ${names}, due_at) select ${consumer}, ${names}, ${plusMs(now, raw('retry_in_ms'))}
      from ${given({ ...stored, retry_in_ms: cells('bigint', ({ retryInMs }) => retryInMs) })}`;
  }

  async #withEvents(held: readonly Fields[]): Promise<Message[]> {
    if (held.length === 0) return [];
    const { given, lateral, limit } = this.#dialect;
    const wanted = given({
      of_stream: column(
        'text',
        held.map(({ stream }) => stream),
      ),
      wanted: column(
        'bigint',
        held.map(({ event_number }) => event_number),
      ),
    });
    const select = sql`select ${EVENT_COLUMNS} from tql_event where stream = given.of_stream and event_number = given.wanted`;
    const [result] = await this.#records.writeByIndex([sql`select e.* from ${wanted} ${lateral(limit(select, 1))} e`]);
    const events = new Map(result?.rows.map((row) => [row[0], toEvent(row)] as const));
    return held.map((row) => {
      const event = events.get(row.event_number ?? null);
      if (!event)
        throw new Error(`event number ${row.event_number} is held for a consumer, and is gone from tql_event`);
      const state = {
        status: row.status as DeliveryStatus,
        attempts: Number(row.attempts),
        isSuspect: row.is_suspect === '1',
        isForced: row.is_forced === '1',
        wasOvertaken: row.is_overtaken === '1',
        mayHaveFollowers: row.follower !== null,
      };
      return { ...event, held: state };
    });
  }
}
