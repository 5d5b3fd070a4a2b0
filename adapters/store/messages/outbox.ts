import type { DeliveryChange } from '../../../machines/delivery.ts';
import type { Dialect } from '../../database/port.ts';
import { frequent, joined, raw, type Statement, sql } from '../../sql/statement.ts';
import type { ScalarType } from '../../values/value.ts';
import { column, NO_TENANT } from '../records.ts';

/** An event if it has a topic, and otherwise a notification. */
export interface NewMessage {
  readonly id: string;
  readonly app: string;
  readonly tenant?: string | undefined;
  readonly source: string;
  readonly channel: string;
  readonly topic?: string | undefined;
  readonly key?: string | undefined;
  readonly payloadJson: string;
  readonly recipient?: string | undefined;
  readonly cancelKey?: string | undefined;
  readonly delayMs?: number | undefined;
  /** ISO 8601, with its offset. */
  readonly deliverAt?: string | undefined;
}

/** Events are relayed at once, or `held` until they are due. Notifications stay in `send` for good. */
function queueOf({ topic, delayMs, deliverAt }: NewMessage): string {
  if (topic === undefined) return 'send';
  return delayMs === undefined && deliverAt === undefined ? 'relay' : 'held';
}

type Columns = Readonly<Record<string, readonly [ScalarType, (message: NewMessage) => string | number | undefined]>>;

const STORED: Columns = {
  queue: ['text', queueOf],
  event_id: ['uuid', ({ id }) => id],
  app_name: ['text', ({ app }) => app],
  tenant_id: ['text', ({ tenant }) => tenant],
  source: ['text', ({ source }) => source],
  channel: ['text', ({ channel }) => channel],
  topic: ['text', ({ topic }) => topic],
  msg_key: ['text', ({ key }) => key],
  payload_json: ['text', ({ payloadJson }) => payloadJson],
  recipient: ['text', ({ recipient }) => recipient],
  cancel_key: ['text', ({ cancelKey }) => cancelKey],
};
const GIVEN = Object.entries<Columns[string]>({
  ...STORED,
  delay_ms: ['bigint', ({ delayMs = 0 }) => delayMs],
  deliver_at: ['timestamptz', ({ deliverAt }) => deliverAt],
});

function isWithdrawable(app: string, tenant: string | undefined, key: string, { from }: DeliveryChange): Statement {
  return sql`cancel_key = ${key} and app_name = ${app} and coalesce(tenant_id, ${NO_TENANT}) = ${tenant ?? NO_TENANT}
    and status in (${joined(from)})`;
}

/** Writes to the outbox, in the transaction of whoever has something to say. */
export class Outbox {
  readonly schema: string;
  readonly #dialect: Dialect;
  readonly #insertFrom: Statement;

  // Names are qualified, because users' SQL in the same transaction may change the search path.
  constructor(dialect: Dialect, schema: string) {
    this.schema = schema;
    this.#dialect = dialect;
    const names = raw(Object.keys(STORED).join(', '));
    const due = sql`coalesce(deliver_at, ${dialect.plusMs(dialect.now, raw('delay_ms'))})`;
    this.#insertFrom = sql`insert into ${raw(schema)}.tql_outbox_event (${names}, status, attempts, created_at, release_at, due_at)
      select ${names}, 'PENDING', 0, ${dialect.now}, case queue when 'held' then ${due} end, case queue when 'send' then ${due} end from`;
  }

  /** `condition` may keep all of them out. */
  adding(messages: readonly NewMessage[], condition?: Statement): Statement[] {
    if (messages.length === 0) return [];
    const given = this.#dialect.given(
      Object.fromEntries(GIVEN.map(([name, [type, read]]) => [name, column(type, messages.map(read))])),
    );
    return [
      frequent(condition ? sql`${this.#insertFrom} ${given} where ${condition}` : sql`${this.#insertFrom} ${given}`),
    ];
  }

  /** Changes a row for each notification that it withdraws. Those numbered after `upTo` are left alone. */
  withdrawing(
    app: string,
    tenant: string | undefined,
    cancelKey: string,
    change: DeliveryChange,
    upTo?: number,
  ): Statement {
    const bound = upTo === undefined ? sql`` : sql`and outbox_number <= ${upTo}`;
    return sql`update ${raw(this.schema)}.tql_outbox_event set status = ${change.to}, due_at = null, ended_at = ${this.#dialect.now}
      where ${isWithdrawable(app, tenant, cancelKey, change)} ${bound}`;
  }

  /** Selects the `total` and the `last_number` of the rows that `withdrawing` would change. */
  withdrawable(app: string, tenant: string | undefined, cancelKey: string, change: DeliveryChange): Statement {
    return sql`select count(*) as total, max(outbox_number) as last_number from ${raw(this.schema)}.tql_outbox_event
      where ${isWithdrawable(app, tenant, cancelKey, change)}`;
  }

  /** Selects a row if the user has opted out of the channel, for this tenant or for all. */
  optOut(app: string, tenant: string | undefined, subject: string, channel: string): Statement {
    return frequent(sql`select 1 from ${raw(this.schema)}.tql_user_preference
      where app_name = ${app} and tenant_id in (${NO_TENANT}, ${tenant ?? NO_TENANT}) and subject = ${subject}
        and name = ${`notify.${channel}.optOut`} and value = 'true'`);
  }
}
