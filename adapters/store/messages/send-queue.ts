import type { Delivery, DeliveryStatus } from '../../../machines/delivery.ts';
import type { Dialect } from '../../database/port.ts';
import { frequent, guard, insertInto, type Statement, sql } from '../../sql/statement.ts';
import { Exact } from '../../values/value.ts';
import { column, type Fields, fieldsOf, NO_TENANT, type Records, storable } from '../records.ts';

/** A notification as it was when it was found due. One that is CLAIMED then has outlasted its claim. */
export interface DueNotification extends Delivery {
  readonly number: number;
  readonly id: string;
  readonly app: string;
  readonly tenant: string | undefined;
  readonly source: string;
  readonly channel: string;
  readonly recipient: string | undefined;
  readonly payloadJson: string;
}

export interface SendClaim {
  readonly id: string;
  readonly status: DeliveryStatus;
  readonly leaseMs: number;
}

/** What has become of a claimed notification. */
export interface Verdict extends Delivery {
  /** Absent if it is not to be sent again. */
  readonly retryInMs?: number | undefined;
  readonly error?: string | undefined;
  readonly inbox?: { readonly title: string; readonly body: string | undefined } | undefined;
}

function toNotification(fields: Fields): DueNotification {
  return {
    number: Number(fields.outbox_number),
    id: String(fields.event_id),
    app: String(fields.app_name),
    tenant: fields.tenant_id ?? undefined,
    source: String(fields.source),
    channel: String(fields.channel),
    recipient: fields.recipient ?? undefined,
    payloadJson: String(fields.payload_json),
    status: fields.status as DeliveryStatus,
    attempts: Number(fields.attempts),
  };
}

const isRow = ({ number }: DueNotification): Statement => sql`queue = 'send' and outbox_number = ${number}`;

/** The outbox's notifications on their way out. While one is claimed, its `due_at` is when the claim lapses. */
export class SendQueue {
  readonly #records: Records;
  readonly #dialect: Dialect;

  constructor(records: Records) {
    this.#records = records;
    this.#dialect = records.database.dialect;
  }

  /** For each of these channels that has anything to send, the time until that is due; negative if it is overdue. */
  async waits(app: string, channels: readonly string[]): Promise<Map<string, number>> {
    const { given, now } = this.#dialect;
    const first = sql`(select min(due_at) from tql_outbox_event o where o.app_name = ${app} and o.channel = given.channel)`;
    const [result] = await this.#records.writeByIndex([
      frequent(sql`select channel, ${this.#records.ms(first)} - ${this.#records.ms(now)}
        from ${given({ channel: column('text', channels) })}`),
    ]);
    return new Map(result?.rows.flatMap(([channel, ms]) => (ms === null ? [] : [[String(channel), Number(ms)]])));
  }

  /** The channels that have anything to send. It steps from name to name, so a backlog costs it nothing. */
  async channels(app: string): Promise<string[]> {
    const names: string[] = [];
    for (;;) {
      const isLater = names.length > 0 ? sql`and channel > ${names.at(-1)}` : sql``;
      const [result] = await this.#records.writeByIndex([
        sql`select min(channel) from tql_outbox_event where app_name = ${app} and due_at is not null ${isLater}`,
      ]);
      const name = result?.rows[0]?.[0];
      if (typeof name !== 'string') return names;
      names.push(name);
    }
  }

  /** The first of a channel's notifications that have been due for `overdueMs`. */
  async due(app: string, channel: string, overdueMs: number, rows: number): Promise<DueNotification[]> {
    const { limit, now, plusMs } = this.#dialect;
    const select = sql`select outbox_number, event_id, app_name, tenant_id, source, channel, recipient, payload_json, status, attempts
      from tql_outbox_event where app_name = ${app} and channel = ${channel} and due_at <= (select ${plusMs(now, -overdueMs)})
      order by due_at`;
    return fieldsOf((await this.#records.writeByIndex([limit(select, rows)]))[0]).map(toNotification);
  }

  /** Claims those that nobody has touched since they were read, and returns them. It waits for no lock. */
  async claim(found: readonly DueNotification[], { id, status, leaseMs }: SendClaim): Promise<DueNotification[]> {
    if (found.length === 0) return [];
    const { now, plusMs, unlessLocked } = this.#dialect;
    const claims = found.map((row) => {
      const untouched = sql`select outbox_number from tql_outbox_event
        where ${isRow(row)} and status = ${row.status} and attempts = ${row.attempts} and due_at <= ${now}`;
      return frequent(sql`update tql_outbox_event set status = ${status}, claim_id = ${id}, due_at = ${plusMs(now, leaseMs)}
        where queue = 'send' and outbox_number = (${unlessLocked(untouched)})`);
    });
    const results = await this.#records.writeByIndex(claims);
    return found.filter((_, i) => results[i]?.changedRows === 1);
  }

  /** False, with nothing written, if the notification has been withdrawn or taken over meanwhile. */
  async settle(row: DueNotification, claim: SendClaim, verdict: Verdict): Promise<boolean> {
    const { now, plusMs, byIndex } = this.#dialect;
    const { status, attempts, retryInMs, error, inbox } = verdict;
    const times =
      retryInMs === undefined ? sql`due_at = null, ended_at = ${now}` : sql`due_at = ${plusMs(now, retryInMs)}`;
    const change = sql`update tql_outbox_event set status = ${status}, attempts = ${attempts}, claim_id = null, ${times},
        last_error = coalesce(${storable(error)}, last_error)
      where ${isRow(row)} and claim_id = ${claim.id} and status = ${claim.status}`;
    const statements = [byIndex.on, guard(change), ...(inbox ? [this.#addingToInbox(row, inbox)] : [])];
    return (await this.#records.tryWrite(statements)) !== undefined;
  }

  #addingToInbox(row: DueNotification, { title, body }: NonNullable<Verdict['inbox']>): Statement {
    return this.#dialect.unlessPresent(
      insertInto('tql_user_notification', {
        event_id: new Exact('uuid', row.id),
        app_name: row.app,
        tenant_id: row.tenant ?? NO_TENANT,
        subject: row.recipient,
        channel: row.channel,
        source: row.source,
        title,
        body,
        created_at: this.#dialect.now,
      }),
    );
  }
}
