import type { DeliveryChange } from '../../../machines/delivery.ts';
import type { Dialect } from '../../database/port.ts';
import { joined, type Statement, sql } from '../../sql/statement.ts';
import { column, type Records, storable } from '../records.ts';
import { type Cursor, type Cursors, consumerId, cursorOf } from './cursors.ts';
import type { EventDelivery } from './deliveries.ts';
import type { Positions } from './event-log.ts';
import type { HeldMessages } from './held-messages.ts';
import type { Run } from './message-filter.ts';

// The first statement waits for the consumer's batch, and a later one may read a whole stream.
const EDITING = { timeoutSeconds: 600 };

/**
 * A cursor under this app, which no real one can be called, is named for a real app. It has the positions that the app's
 * forgotten consumers had reached, so that what they consumed expires and is not taken for messages that still wait.
 */
export const FORGOTTEN = '_forgotten';

type Target = Pick<EventDelivery, 'number' | 'key'>;

/**
 * Changes to one consumer, inside a transaction that keeps it between two batches. Each leaves every key one head.
 * Whoever changes held messages here holds the lock 'consumers', which keeps retention away.
 */
export class ConsumerEdit {
  cursor: Cursor;
  readonly run: Run;
  readonly #dialect: Dialect;
  readonly #cursors: Cursors;
  readonly #held: HeldMessages;

  constructor(cursor: Cursor, run: Run, dialect: Dialect, cursors: Cursors, held: HeldMessages) {
    this.cursor = cursor;
    this.run = run;
    this.#dialect = dialect;
    this.#cursors = cursors;
    this.#held = held;
  }

  /** Makes messages due again, each in its place among those of its key. */
  async replay(messages: readonly EventDelivery[], { from, to }: DeliveryChange): Promise<void> {
    const [held, consumed] = [messages.filter(({ isHeld }) => isHeld), messages.filter(({ isHeld }) => !isHeld)];
    // A FAILED one is its key's head already. Any other with a key waits until it is seen to be the first.
    const isDue = sql`(msg_key is null or status = 'FAILED')`;
    await this.run([
      sql`update tql_event_delivery set is_forced = case status when 'DUPLICATE' then 1 else is_forced end,
          due_at = case when ${isDue} then ${this.#dialect.now} end, status = case when ${isDue} then ${to} else 'WAITING' end
        where ${this.#these(held, from)}`,
      this.#holding(
        this.#dialect.given({
          event_number: column(
            'bigint',
            consumed.map(({ number }) => number),
          ),
          stream: column(
            'text',
            consumed.map(({ stream }) => stream),
          ),
          msg_key: column(
            'text',
            consumed.map(({ key }) => key),
          ),
        }),
      ),
      ...this.#reheading(messages),
    ]);
  }

  async discard(messages: readonly Target[], { from, to }: DeliveryChange): Promise<void> {
    await this.run([
      sql`update tql_event_delivery set status = ${to}, due_at = null where ${this.#these(messages, from)}`,
      ...this.#reheading(messages),
    ]);
  }

  /**
   * Moves the positions on these streams up to an event, and holds all that they pass. Only a held message can be
   * discarded, and those around it are then applied from here in the same order.
   */
  async holdBacklog(streams: readonly string[], upTo: number): Promise<void> {
    const passed = streams.map(
      (stream) => sql`select event_number, stream, msg_key from tql_event
        where stream = ${stream} and event_number > ${this.cursor.positions[stream]} and event_number <= ${upTo}`,
    );
    const backlog = sql`(${joined(passed, ' union all ')}) backlog`;
    await this.run([
      this.#holding(sql`(select * from ${backlog} order by event_number) in_order`),
      ...this.#held.reheading(this.cursor.id, sql`(select distinct msg_key from ${backlog}) given`),
    ]);
    const moved = streams.map((stream) => [stream, Math.max(this.cursor.positions[stream] ?? 0, upTo)]);
    await this.#reposition({ ...this.cursor.positions, ...Object.fromEntries(moved) });
  }

  /** Removes these streams' positions and held messages. Returns how many of those had not been discarded. */
  async forget(streams: readonly string[]): Promise<number> {
    const { id, app, positions } = this.cursor;
    const [forgotten, kept] = [true, false].map((isGone) =>
      Object.entries(positions).filter(([stream]) => streams.includes(stream) === isGone),
    ) as [[string, number][], [string, number][]];
    const these = sql`from tql_event_delivery where consumer_id = ${id} and ${this.#dialect.among('stream', column('text', streams))}`;
    const waitingKeys = sql`(select distinct msg_key from tql_event_delivery where consumer_id = ${id} and status = 'WAITING') given`;
    const markId = consumerId(FORGOTTEN, app);
    const [mark, dropped] = await this.run([
      this.#cursors.selecting(markId),
      sql`delete ${these} and status <> 'DISCARDED'`,
      sql`delete ${these}`,
      ...this.#held.reheading(id, waitingKeys),
    ]);
    const marked = { ...cursorOf(mark)?.positions };
    for (const [stream, position] of forgotten) marked[stream] = Math.max(marked[stream] ?? 0, position);
    await this.run([removing(markId), this.#cursors.creating(FORGOTTEN, app, marked)]);
    await this.#reposition(Object.fromEntries(kept));
    return dropped?.changedRows ?? 0;
  }

  async remove(): Promise<void> {
    await this.run([removing(this.cursor.id)]);
  }

  async #reposition(positions: Positions): Promise<void> {
    await this.run([this.#cursors.interrupting(this.cursor.id, sql`positions = ${JSON.stringify(positions)}`)]);
    this.cursor = { ...this.cursor, positions };
  }

  #these(messages: readonly Target[], statuses: DeliveryChange['from']): Statement {
    // In this form the status cannot be what the rows are looked for by.
    return sql`${this.#held.isAmong(this.cursor.id, messages)} and case when status in (${joined(statuses)}) then 1 end = 1`;
  }

  #holding(events: Statement): Statement {
    return sql`insert into tql_event_delivery (consumer_id, event_number, stream, msg_key, status, due_at, attempts, is_suspect, is_forced)
      select ${this.cursor.id}, event_number, stream, msg_key, case when msg_key is null then 'PENDING' else 'WAITING' end,
        case when msg_key is null then ${this.#dialect.now} end, 0, 0, 0 from ${events}`;
  }

  #reheading(messages: readonly Target[]): Statement[] {
    const keys = new Set(messages.flatMap(({ key }) => key ?? []));
    return this.#held.reheading(this.cursor.id, this.#dialect.given({ msg_key: column('text', [...keys]) }));
  }
}

const removing = (id: string): Statement => sql`delete from tql_event_consumer where consumer_id = ${id}`;

/** What operators do to consumers. Each operation waits for the batch that is under way. */
export class ConsumerEdits {
  readonly #records: Records;
  readonly #cursors: Cursors;
  readonly #held: HeldMessages;

  constructor(records: Records, cursors: Cursors, held: HeldMessages) {
    this.#records = records;
    this.#cursors = cursors;
    this.#held = held;
  }

  /** All of `work` commits, or none. Undefined if there is no such consumer. It is not sent again after an outage. */
  edit<T>(id: string, work: (edit: ConsumerEdit) => Promise<T>): Promise<T | undefined> {
    const { dialect, bookkeeping } = this.#records.database;
    const cursors = this.#cursors;
    const transact = (): Promise<T | undefined> =>
      bookkeeping.use((connection) =>
        connection.transaction(EDITING, async (tx) => {
          const cursor = cursorOf(
            (await tx.run([dialect.byIndex.on, cursors.interrupting(id), cursors.selecting(id)]))[2],
          );
          if (!cursor) return undefined;
          tx.runLast([this.#held.notingRetry(id)]);
          return work(new ConsumerEdit(cursor, (statements) => tx.run(statements), dialect, cursors, this.#held));
        }),
      );
    return this.#records.retrying(transact, 0);
  }

  async pause(id: string, by: string, reason: string | undefined): Promise<void> {
    const pausing = sql`paused_at = coalesce(paused_at, ${this.#records.database.dialect.now}),
      paused_by = ${storable(by)?.slice(0, 200)}, pause_reason = ${storable(reason)}`;
    await this.edit(id, ({ run }) => run([this.#cursors.interrupting(id, pausing)]));
  }

  /** Returns the pause that it has ended, if there was one. */
  resume(id: string): Promise<Cursor['pause']> {
    return this.edit(id, async ({ run, cursor }) => {
      await run([this.#cursors.interrupting(id, sql`paused_at = null, paused_by = null, pause_reason = null`)]);
      return cursor.pause;
    });
  }
}
