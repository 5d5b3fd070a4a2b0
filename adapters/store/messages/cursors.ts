import type { Result } from '../../database/port.ts';
import { frequent, insertInto, raw, type Statement, sql } from '../../sql/statement.ts';
import { digest, type Fields, fieldsOf, optionalNumber, type Records } from '../records.ts';
import type { Pause } from '../schedules.ts';
import type { Positions } from './event-log.ts';

/** An owner that neither commits nor holds the row for this long is taken to have died. */
export const LEASE_MS = 15_000;

export interface Owner {
  /** The id of its node as a member of the cluster. */
  readonly id: string;
  readonly process: string;
}

/** What changes as a consumer works. */
export interface Progress {
  readonly positions: Positions;
  /** The node that is in the middle of its messages. One that stays behind is the mark of a crash. */
  readonly owner: Owner | undefined;
  /** How many messages are still to be taken one at a time, to find the one that caused a crash. */
  readonly singly: number;
  /** The message that is being taken alone. */
  readonly inHand: number | undefined;
}

export interface Cursor extends Progress {
  readonly id: string;
  readonly app: string;
  readonly name: string;
  /** Rises with each change. A change names the turn that it follows, so only one of two rivals is made. */
  readonly turn: number;
  readonly leaseUntilMs: number;
  /** When the first of its held messages is due. Undefined if it holds none. */
  readonly retryMs: number | undefined;
  readonly pause: Pause | undefined;
  /** The node that started last does not declare it. */
  readonly isRetired: boolean;
}

export const consumerId = (app: string, name: string): string => digest(app, name).slice(0, 16);

function toCursor(fields: Fields): Cursor {
  const { owner_id, owner_process, paused_ms, paused_by, pause_reason } = fields;
  return {
    id: String(fields.consumer_id),
    app: String(fields.app_name),
    name: String(fields.name),
    turn: Number(fields.turn),
    positions: JSON.parse(String(fields.positions)),
    owner: owner_id ? { id: owner_id, process: String(owner_process) } : undefined,
    leaseUntilMs: Number(fields.lease_ms),
    isRetired: fields.is_retired === '1',
    singly: Number(fields.singly),
    inHand: optionalNumber(fields.in_hand),
    retryMs: optionalNumber(fields.retry_ms),
    pause: paused_ms
      ? { sinceMs: Number(paused_ms), by: String(paused_by), reason: pause_reason ?? undefined }
      : undefined,
  };
}

export const cursorOf = (result: Result | undefined): Cursor | undefined => fieldsOf(result).map(toCursor)[0];

/** Where each consumer stands in the log, and which node is working for it. */
export class Cursors {
  readonly #records: Records;
  readonly #table: Statement;
  readonly #select: Statement;

  constructor(records: Records, schema: string) {
    this.#records = records;
    this.#table = raw(`${schema}.tql_event_consumer`);
    this.#select = sql`select consumer_id, turn, app_name, name, positions, owner_id, owner_process, singly, in_hand,
      is_retired, paused_by, pause_reason, ${records.ms('paused_at')} as paused_ms, ${records.ms('lease_until')} as lease_ms,
      ${records.ms('retry_at')} as retry_ms from ${this.#table}`;
  }

  /** Those of every app. */
  async all(): Promise<Cursor[]> {
    return (await this.#records.select(sql`${this.#select} order by app_name, name`)).map(toCursor);
  }

  /** For `cursorOf`. */
  selecting(id: string): Statement {
    return frequent(
      this.#records.database.dialect.limit(sql`${this.#select} where consumer_id = ${id} order by turn desc`, 1),
    );
  }

  async current(id: string): Promise<Cursor | undefined> {
    return cursorOf((await this.#records.writeByIndex([this.selecting(id)]))[0]);
  }

  /** Whoever calls this holds the lock 'consumers'. */
  creating(app: string, name: string, positions: Positions): Statement {
    return insertInto(String(this.#table.parts[0]), {
      consumer_id: consumerId(app, name),
      turn: 0,
      app_name: app,
      name,
      positions: JSON.stringify(positions),
      singly: 0,
      is_retired: 0,
    });
  }

  /** Changes one row if the cursor is still as it was read, and renews the lease. Without `positions`, they stay. */
  advancing(
    { id, turn, owner: was }: Cursor,
    { positions, owner, singly, inHand }: Omit<Progress, 'positions'> & { readonly positions?: Positions },
  ): Statement {
    const { now, plusMs } = this.#records.database.dialect;
    const moving = positions ? sql`positions = ${JSON.stringify(positions)},` : sql``;
    return frequent(sql`update ${this.#table} set turn = turn + 1, ${moving}
        owner_id = ${owner?.id}, owner_process = ${owner?.process}, lease_until = ${plusMs(now, LEASE_MS)},
        singly = ${singly}, in_hand = nullif(${inHand ?? 0}, 0)
      where consumer_id = ${id} and turn = ${turn} and coalesce(owner_id, '-') = ${was?.id ?? '-'}`);
  }

  /**
   * Waits for the batch that is under way, and makes its node read the cursor again before the next. Whatever else
   * changes a consumer or its held messages starts its transaction with this.
   */
  interrupting(id: string, assignments?: Statement): Statement {
    const more = assignments ? sql`, ${assignments}` : sql``;
    return sql`update ${this.#table} set turn = turn + 1 ${more} where consumer_id = ${id}`;
  }

  async setRetired(id: string, isRetired: boolean): Promise<void> {
    await this.#records.write([this.interrupting(id, sql`is_retired = ${Number(isRetired)}`)], { timeoutSeconds: 0 });
  }

  /** Changes a consumer's positions, between two of its batches. */
  async reposition(id: string, change: (positions: Positions) => Positions): Promise<void> {
    await this.#records.retrying(() =>
      this.#records.database.bookkeeping.use((connection) =>
        connection.transaction({ timeoutSeconds: 0 }, async (tx) => {
          const cursor = cursorOf((await tx.run([this.interrupting(id), this.selecting(id)]))[1]);
          if (cursor) tx.runLast([this.interrupting(id, sql`positions = ${JSON.stringify(change(cursor.positions))}`)]);
        }),
      ),
    );
  }

  /** Follows any change to a consumer's held messages, in the same transaction. */
  noteRetry(id: string, earliestDue: Statement): Statement {
    return sql`update ${this.#table} set retry_at = (${earliestDue})
      where consumer_id = ${id} and turn = (select max(turn) from ${this.#table} newest where consumer_id = ${id})`;
  }
}
