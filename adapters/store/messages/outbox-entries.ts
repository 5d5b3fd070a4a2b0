import type { Delivery, DeliveryChange, DeliveryStatus } from '../../../machines/delivery.ts';
import { joined, raw, type Statement, sql } from '../../sql/statement.ts';
import { column, type Fields, fieldsOf, optionalNumber, type Records } from '../records.ts';
import { namesOf, streamOf } from './event-log.ts';
import { allOf, flooredMs, type MessageFilter, matching, nearPeriod, publishedBy, uuid } from './message-filter.ts';

/** A notification, or an event: in the outbox until it is relayed, and from then on DONE and in the log. */
export interface OutboxEntry extends Delivery {
  readonly id: string;
  readonly app: string | undefined;
  readonly tenant: string | undefined;
  readonly source: string;
  readonly channel: string;
  /** Absent for a notification. */
  readonly topic: string | undefined;
  readonly key: string | undefined;
  readonly recipient: string | undefined;
  readonly error: string | undefined;
  readonly createdMs: number;
  readonly dueMs: number | undefined;
  readonly endedMs: number | undefined;
  /** Present once it is in the log. */
  readonly number: number | undefined;
}

export interface OutboxSelection extends MessageFilter {
  readonly app: string;
  /** The app's messaging channels. */
  readonly eventChannels: readonly string[];
  readonly channel?: string | undefined;
  readonly topic?: string | undefined;
  readonly statuses?: readonly DeliveryStatus[] | undefined;
}

const ENDED: readonly DeliveryStatus[] = ['DONE', 'DEAD', 'DISCARDED', 'CANCELLED'];
const ORIGIN = raw('event_id, app_name, tenant_id, source, msg_key');
const BODY = sql`${ORIGIN}, channel, topic, payload_json, attempts, created_at`;

function toEntry(fields: Fields): OutboxEntry {
  const { channel, topic } = fields.stream ? namesOf(fields.stream) : fields;
  return {
    id: String(fields.event_id),
    app: fields.app_name ?? undefined,
    tenant: fields.tenant_id ?? undefined,
    source: String(fields.source),
    channel: String(channel),
    topic: topic ?? undefined,
    key: fields.msg_key ?? undefined,
    recipient: fields.recipient ?? undefined,
    status: (fields.status ?? 'DONE') as DeliveryStatus,
    attempts: Number(fields.attempts ?? 0),
    error: fields.last_error ?? undefined,
    createdMs: Number(fields.created_ms),
    dueMs: optionalNumber(fields.due_ms),
    endedMs: optionalNumber(fields.ended_ms),
    number: optionalNumber(fields.event_number),
  };
}

/** The outbox as operators see it. */
export class OutboxEntries {
  readonly #records: Records;
  readonly #waiting: Statement;
  readonly #relayed: Statement;

  constructor(records: Records) {
    this.#records = records;
    this.#waiting = sql`${ORIGIN}, channel, topic, recipient, status, attempts, last_error,
      ${flooredMs(records, 'created_at')} as created_ms, ${records.ms('coalesce(due_at, release_at)')} as due_ms,
      ${records.ms('ended_at')} as ended_ms from tql_outbox_event`;
    this.#relayed = sql`${ORIGIN}, stream, event_number, ${flooredMs(records, 'published_at')} as created_ms from tql_event`;
  }

  /** Of whichever app. */
  async find(id: string): Promise<(OutboxEntry & { readonly payloadJson: string }) | undefined> {
    // In the direction that an event moves, so that it cannot slip between the two.
    const results = await this.#records.writeByIndex(
      [this.#waiting, this.#relayed].map((rest) => sql`select payload_json, ${rest} where event_id = ${uuid(id)}`),
    );
    const fields = results.flatMap(fieldsOf).at(-1);
    return fields && { ...toEntry(fields), payloadJson: String(fields.payload_json) };
  }

  async newest(selection: OutboxSelection, limit: number): Promise<OutboxEntry[]> {
    const rest = sql`and ${nearPeriod(selection)} order by event_id desc`;
    const selects = [sql`select ${this.#waiting} where ${this.#conditions(selection)} ${rest}`];
    if (selection.statuses?.includes('DONE') ?? true)
      selects.push(sql`select ${this.#relayed} where ${this.#relayedConditions(selection)} ${rest}`);
    const entries = new Map((await this.#select(selects, limit)).map((entry) => [entry.id, entry]));
    return [...entries.values()].sort((a, b) => (a.id < b.id ? 1 : -1)).slice(0, limit);
  }

  /** The newest events of one stream that have yet to be relayed. With `app`, only those that it may have published. */
  unrelayed(stream: string, filter: MessageFilter, app: string | undefined, limit: number): Promise<OutboxEntry[]> {
    const { channel, topic } = namesOf(stream);
    const conditions = allOf(
      sql`channel = ${channel} and topic = ${topic}`,
      matching(filter, 'created_at'),
      app !== undefined && publishedBy(app, allOf()),
    );
    const selects = ['relay', 'held'].map(
      (queue) => sql`select ${this.#waiting} where queue = ${queue} and ${conditions} order by outbox_number desc`,
    );
    return this.#select(selects, limit);
  }

  /** The first rows after the one with this id. Events that have been relayed are not among them. */
  next(selection: OutboxSelection, after: string | undefined, limit: number): Promise<OutboxEntry[]> {
    const conditions = allOf(this.#conditions(selection), after !== undefined && sql`event_id > ${uuid(after)}`);
    return this.#select([sql`select ${this.#waiting} where ${conditions} order by event_id`], limit);
  }

  /** Makes them due at once, and says how many of them could still take the change. */
  async replay(ids: readonly string[], { from, to }: DeliveryChange): Promise<number> {
    const { now, relay } = this.#records.database.dialect;
    const these = this.#these(ids, from);
    // The relay never looks back, so an event needs a new number.
    const [, notifications, events] = await this.#records.writeByIndex([
      relay.lock,
      sql`update tql_outbox_event set status = ${to}, due_at = ${now}, ended_at = null, claim_id = null where topic is null and ${these}`,
      sql`insert into tql_outbox_event (queue, status, ${BODY})
        select 'relay', ${to}, ${BODY} from tql_outbox_event where topic is not null and ${these} order by event_id`,
      sql`delete from tql_outbox_event where topic is not null and ${these}`,
    ]);
    return (notifications?.changedRows ?? 0) + (events?.changedRows ?? 0);
  }

  /** Says how many of them could still take the change. An event of no app becomes this one's, and expires with its rows. */
  async discard(app: string, ids: readonly string[], { from, to }: DeliveryChange): Promise<number> {
    const { now, relay } = this.#records.database.dialect;
    const [, discarded] = await this.#records.writeByIndex([
      relay.lock,
      sql`update tql_outbox_event set status = ${to}, queue = case when topic is null then queue else 'discarded' end,
        app_name = ${app}, due_at = null, release_at = null, ended_at = ${now} where ${this.#these(ids, from)}`,
    ]);
    return discarded?.changedRows ?? 0;
  }

  #these(ids: readonly string[], statuses: readonly DeliveryStatus[]): Statement {
    return sql`${this.#records.database.dialect.among('event_id', column('uuid', ids))} and status in (${joined(statuses)})`;
  }

  async #select(selects: readonly Statement[], rows: number): Promise<OutboxEntry[]> {
    const { limit } = this.#records.database.dialect;
    return (await this.#records.writeByIndex(selects.map((select) => limit(select, rows))))
      .flatMap(fieldsOf)
      .map(toEntry);
  }

  #conditions(selection: OutboxSelection): Statement {
    const { app, eventChannels, channel, topic, statuses } = selection;
    const isOwnChannel = this.#records.database.dialect.among('channel', column('text', eventChannels));
    return allOf(
      // Says what is true anyway, so that the index of ended rows finds a dead letter among any number of sent ones.
      statuses?.every((status) => ENDED.includes(status))
        ? sql`app_name = ${app} and ended_at is not null`
        : publishedBy(app, isOwnChannel),
      statuses && sql`status in (${joined(statuses)})`,
      channel !== undefined && sql`channel = ${channel}`,
      topic !== undefined && sql`topic = ${topic}`,
      matching(selection, 'created_at'),
    );
  }

  #relayedConditions(selection: OutboxSelection): Statement {
    const { app, eventChannels, channel, topic } = selection;
    // '!' is the character after the space.
    const isOn = (name: string): Statement => sql`(stream > ${streamOf(name, '')} and stream < ${`${name}!`})`;
    return allOf(
      publishedBy(app, sql`(${joined([raw('1 = 0'), ...eventChannels.map(isOn)], ' or ')})`),
      channel !== undefined && isOn(channel),
      topic !== undefined && sql`stream like ${`% ${topic.replace(/[!%_[]/g, '!$&')}`} escape '!'`,
      matching(selection, 'published_at'),
    );
  }
}
