import type { Result } from '../../database/port.ts';
import { frequent, joined, raw, type Statement, sql } from '../../sql/statement.ts';
import type { Cell } from '../../values/value.ts';
import { column, optionalNumber, type Records } from '../records.ts';

const RELAY_BATCH = 2000;
// A relay that outlasted its timeout would be tried again forever, with all events behind it.
const RELAY_BYTES = 16 * 1024 * 1024;
export const BATCH_MESSAGES = 500;
export const BATCH_BYTES = 4 * 1024 * 1024;

/** For each stream, the number of its last event, or of the last that a consumer has taken. */
export type Positions = Readonly<Record<string, number>>;

export interface LoggedEvent {
  /** Rises across all streams, in the order in which events are to be applied. */
  readonly number: number;
  readonly stream: string;
  readonly id: string;
  readonly key: string | undefined;
  readonly tenant: string | undefined;
  readonly payloadJson: string;
}

/** How things stand after a relay. */
export interface Survey {
  readonly moved: number;
  /** There are more events to relay at once. */
  readonly hasMore: boolean;
  readonly heads: Positions;
  /** When the next delayed event is due, by the database's clock. */
  readonly nextReleaseMs: number | undefined;
}

/** The events of one topic of one channel. Neither name can have a space. */
export const streamOf = (channel: string, topic: string): string => `${channel} ${topic}`;

export function namesOf(stream: string): { channel: string; topic: string } {
  const [channel = '', topic = ''] = stream.split(' ');
  return { channel, topic };
}

export const EVENT_COLUMNS = raw('event_number, stream, event_id, msg_key, tenant_id, payload_json');

export function toEvent([number, stream, id, key, tenant, payloadJson]: readonly Cell[]): LoggedEvent {
  return {
    number: Number(number),
    stream: stream as string,
    id: id as string,
    key: key ?? undefined,
    tenant: tenant ?? undefined,
    payloadJson: payloadJson as string,
  };
}

export const eventsOf = (result: Result | undefined): LoggedEvent[] => result?.rows.map(toEvent) ?? [];

const RELEASED = raw(
  'event_id, app_name, tenant_id, source, channel, topic, msg_key, payload_json, status, attempts, created_at',
);

/** `tql_event`, which is only ever appended to, by one relay at a time. */
export class EventLog {
  readonly #records: Records;
  readonly #relaying: readonly Statement[];

  constructor(records: Records) {
    const { relay } = records.database.dialect;
    this.#records = records;
    this.#relaying = [
      relay.lock,
      relay.move(RELAY_BATCH, RELAY_BYTES),
      frequent(sql`select ${records.ms('min(release_at)')} from tql_outbox_event`),
    ];
  }

  /** Moves committed events from the outbox, those of all apps, and says how far these streams then reach. */
  async relay(streams: readonly string[]): Promise<Survey> {
    const { limit } = this.#records.database.dialect;
    // Not max(): a plan that was made for an empty table would read every row for it.
    const selects = streams.map((stream) => {
      const newest = sql`select event_number, stream from tql_event where stream = ${stream} order by event_number desc`;
      return sql`select * from (${limit(newest, 1)}) newest`;
    });
    const heading = selects.length > 0 ? [frequent(joined(selects, ' union all '))] : [];
    const [, move, release, heads] = await this.#records.writeByIndex([...this.#relaying, ...heading]);
    const [moved = 0, found = 0] = move?.rows[0]?.map(Number) ?? [];
    return {
      moved,
      hasMore: found === RELAY_BATCH || moved < found,
      heads: Object.fromEntries((heads?.rows ?? []).map(([head, stream]) => [stream, Number(head)])),
      nextReleaseMs: optionalNumber(release?.rows[0]?.[0]),
    };
  }

  /** Puts a batch of the delayed events that are due behind those that wait for the relay. */
  async release(): Promise<void> {
    const { now, limit, among, relay } = this.#records.database.dialect;
    const inOrder = raw('order by release_at, outbox_number');
    const [due] = await this.#records.writeByIndex([
      limit(
        sql`select outbox_number from tql_outbox_event where release_at <= (select ${now}) ${inOrder}`,
        BATCH_MESSAGES,
      ),
    ]);
    const numbers = column('bigint', due?.rows.map(([number]) => number) ?? []);
    const these = sql`from tql_outbox_event where queue = 'held' and ${among('outbox_number', numbers)}`;
    await this.#records.writeByIndex([
      relay.lock,
      sql`insert into tql_outbox_event (queue, ${RELEASED}) select 'relay', ${RELEASED} ${these} ${inOrder}`,
      sql`delete ${these}`,
    ]);
  }

  /** Selects the next batch of events after these positions, for `eventsOf`. */
  reading(positions: Positions): Statement {
    const { limit } = this.#records.database.dialect;
    const fronts = Object.entries(positions).map(([stream, position]) => {
      const select = sql`select ${EVENT_COLUMNS}, payload_size from tql_event
        where stream = ${stream} and event_number > ${position} order by event_number`;
      return sql`select * from (${limit(select, BATCH_MESSAGES)}) front`;
    });
    const measured = sql`select fronts.*, sum(payload_size) over (order by event_number rows unbounded preceding) as bytes
      from (${joined(fronts, ' union all ')}) fronts`;
    return frequent(
      limit(
        sql`select ${EVENT_COLUMNS} from (${measured}) measured where bytes <= ${BATCH_BYTES} order by event_number`,
        BATCH_MESSAGES,
      ),
    );
  }

  async read(positions: Positions): Promise<LoggedEvent[]> {
    return eventsOf((await this.#records.writeByIndex([this.reading(positions)]))[0]);
  }
}
