import type { Delivery, DeliveryStatus } from '../../../machines/delivery.ts';
import type { Dialect } from '../../database/port.ts';
import { joined, raw, type Statement, sql } from '../../sql/statement.ts';
import { column, type Fields, fieldsOf, optionalNumber, type Records } from '../records.ts';
import type { Cursor } from './cursors.ts';
import { allOf, flooredMs, type MessageFilter, matching, nearPeriod, publishedBy, type Run } from './message-filter.ts';

export type Reader = Pick<Cursor, 'id' | 'positions'>;

/** How one event in the log stands for one consumer. */
export interface EventDelivery extends Delivery {
  readonly number: number;
  readonly stream: string;
  readonly id: string;
  readonly key: string | undefined;
  readonly app: string | undefined;
  readonly tenant: string | undefined;
  readonly source: string;
  readonly publishedMs: number;
  /** False for one that is consumed, or that the consumer has not come to. */
  readonly isHeld: boolean;
  /** A later message of its key was consumed, and has since left the log. */
  readonly wasOvertaken: boolean;
  readonly error: string | undefined;
  readonly dueMs: number | undefined;
}

export interface Selection extends MessageFilter {
  readonly streams: readonly string[];
  /** The streams in which what the consumer has not come to is looked at. */
  readonly backlogStreams: readonly string[];
  readonly statuses: readonly DeliveryStatus[];
  /** Leaves out what other apps have published. */
  readonly publisher?: string | undefined;
  /** The number of the event that `id` names. */
  readonly number?: number | undefined;
}

const EVENT = raw('event_id, app_name, tenant_id, source, published_at');
const STATE = raw('status, attempts, last_error, due_at, is_overtaken');

function toDelivery(fields: Fields, { positions }: Reader): EventDelivery {
  const [number, stream] = [Number(fields.event_number), String(fields.stream)];
  return {
    number,
    stream,
    id: String(fields.event_id),
    key: fields.msg_key ?? undefined,
    app: fields.app_name ?? undefined,
    tenant: fields.tenant_id ?? undefined,
    source: String(fields.source),
    publishedMs: Number(fields.published_ms),
    status: (fields.status ?? (number > (positions[stream] ?? 0) ? 'PENDING' : 'DONE')) as DeliveryStatus,
    attempts: Number(fields.attempts ?? 0),
    isHeld: fields.status !== undefined,
    wasOvertaken: fields.is_overtaken === '1',
    error: fields.last_error ?? undefined,
    dueMs: optionalNumber(fields.due_ms),
  };
}

// A count, because a join would be planned by statistics that lag far behind this table.
const isNotHeldBy = (consumer: string): Statement =>
  sql`(select count(*) from tql_event_delivery d where d.consumer_id = ${consumer} and d.event_number = e.event_number) = 0`;

/** Finds events by how they stand for a consumer. Held ones are found without reading the log around them. */
export class Deliveries {
  readonly #records: Records;
  readonly #dialect: Dialect;
  readonly #alone: Run;

  constructor(records: Records) {
    this.#records = records;
    this.#dialect = records.database.dialect;
    this.#alone = (statements) => records.writeByIndex(statements);
  }

  newest(reader: Reader, selection: Selection, limit: number): Promise<EventDelivery[]> {
    return this.#select(this.#alone, reader, selection, limit, undefined);
  }

  /** The first ones after the event with this number. */
  next(
    reader: Reader,
    selection: Selection,
    after: number,
    limit: number,
    run = this.#alone,
  ): Promise<EventDelivery[]> {
    return this.#select(run, reader, selection, limit, after);
  }

  /** For each of these keys, the number of its last consumed event past `after`, leaving out those of `except`. */
  async lastConsumed(
    { id, positions }: Reader,
    keys: readonly string[],
    after: number,
    except: Selection | undefined,
    run = this.#alone,
  ): Promise<Map<string, number>> {
    const results = await run(
      Object.entries(positions).map(([stream, position]) => {
        const conditions = allOf(
          sql`stream = ${stream} and event_number > ${after} and event_number <= ${position}`,
          this.#dialect.among('msg_key', column('text', keys)),
          except?.streams.includes(stream) && sql`case when ${matching(except, 'published_at')} then 1 else 0 end = 0`,
          isNotHeldBy(id),
        );
        return sql`select msg_key, max(event_number) from tql_event e where ${conditions} group by msg_key`;
      }),
    );
    const found = results.flatMap(({ rows }) => rows.map(([key, number]) => [String(key), Number(number)] as const));
    return new Map(found.sort(([, a], [, b]) => a - b));
  }

  async #select(
    run: Run,
    reader: Reader,
    selection: Selection,
    limit: number,
    after: number | undefined,
  ): Promise<EventDelivery[]> {
    const { streams, statuses, number, publisher } = selection;
    if (streams.length === 0 || statuses.length === 0) return [];
    const isListing = after === undefined;
    const order = raw(`order by event_number ${isListing ? 'desc' : 'asc'}`);
    const range = allOf(sql`event_number > ${after ?? 0}`, number !== undefined && sql`event_number = ${number}`);
    // What changes messages must not miss one whose publisher's clock was wrong.
    const logged = allOf(
      range,
      matching(selection, 'published_at'),
      isListing && nearPeriod(selection),
      publisher !== undefined && publishedBy(publisher, allOf()),
    );
    const selects = [
      this.#held(reader, selection, range, order),
      ...streams.flatMap((stream) => this.#unheld(reader, selection, stream, sql`${logged} ${order}`)),
    ];
    const results = await run(selects.map((select) => this.#dialect.limit(select, limit)));
    return results
      .flatMap(fieldsOf)
      .map((fields) => toDelivery(fields, reader))
      .sort((a, b) => (isListing ? b.number - a.number : a.number - b.number))
      .slice(0, limit);
  }

  #held({ id }: Reader, selection: Selection, range: Statement, order: Statement): Statement {
    const { limit, lateral } = this.#dialect;
    const { streams, statuses, key } = selection;
    const conditions = allOf(
      sql`consumer_id = ${id} and status in (${joined(statuses)}) and stream in (${joined(streams)}) and ${range}`,
      key !== undefined && sql`msg_key = ${key}`,
    );
    const event = sql`select ${EVENT} from tql_event e
      where e.stream = d.stream and e.event_number = d.event_number and ${matching(selection, 'published_at')}`;
    return sql`select d.*, e.*, ${this.#publishedMs}, ${this.#records.ms('due_at')} as due_ms
      from (select event_number, stream, msg_key, ${STATE} from tql_event_delivery where ${conditions} ${order}) d
      ${lateral(limit(event, 1))} e ${order}`;
  }

  #unheld(
    { id, positions }: Reader,
    { statuses, backlogStreams }: Selection,
    stream: string,
    rest: Statement,
  ): Statement[] {
    const position = positions[stream] ?? 0;
    const sides = [
      statuses.includes('DONE') && sql`event_number <= ${position} and ${isNotHeldBy(id)}`,
      statuses.includes('PENDING') && backlogStreams.includes(stream) && sql`event_number > ${position}`,
    ];
    return sides.flatMap((side) =>
      side
        ? sql`select event_number, stream, msg_key, ${EVENT}, ${this.#publishedMs} from tql_event e
            where stream = ${stream} and ${side} and ${rest}`
        : [],
    );
  }

  get #publishedMs(): Statement {
    return sql`${flooredMs(this.#records, 'published_at')} as published_ms`;
  }
}
