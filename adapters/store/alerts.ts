import { randomUUID } from 'node:crypto';
import type { Code } from '../errors/codes.ts';
import { insertInto, type Statement, sql } from '../sql/statement.ts';
import { Exact } from '../values/value.ts';
import type { Outbox } from './messages/outbox.ts';
import { digest, type Fields, type Records, storable } from './records.ts';

export type AlertSource = 'ops.alert' | 'ops.jobFailure' | 'ops.jobSla';

export interface NewAlert {
  readonly source: AlertSource;
  readonly code: Code;
  /** What it is about. The same code and subject are raised once, however many nodes notice. */
  readonly subject: readonly unknown[];
  readonly message: string;
  readonly payload?: Readonly<Record<string, string | undefined>>;
  /** A condition that lasts until it is cleared, as opposed to something that has happened. */
  readonly isStanding?: boolean;
}

export interface Alert {
  readonly key: string;
  readonly source: AlertSource;
  readonly code: Code;
  readonly message: string;
  readonly payload: Readonly<Record<string, string>>;
  readonly raisedMs: number;
  readonly isStanding: boolean;
}

export const alertKey = (app: string, { code, subject }: Pick<NewAlert, 'code' | 'subject'>): string =>
  digest(app, code, ...subject);

const storableJson = (payload: object): string =>
  JSON.stringify(payload, (_, value) => (typeof value === 'string' ? storable(value) : value));

function toAlert(fields: Fields): Alert {
  return {
    key: String(fields.alert_key),
    source: fields.source as AlertSource,
    code: fields.code as Code,
    message: String(fields.message),
    payload: JSON.parse(String(fields.payload)),
    raisedMs: Number(fields.raised_ms),
    isStanding: fields.ended_at === null,
  };
}

/** What operators have to hear of. */
export class Alerts {
  readonly #records: Records;
  readonly #outbox: Outbox;

  constructor(records: Records, outbox: Outbox) {
    this.#records = records;
    this.#outbox = outbox;
  }

  /** The first statement changes a row if the alert is new, and only then is it enqueued for `channel`. */
  raising(app: string, alert: NewAlert, channel: string | undefined): Statement[] {
    const { now, unlessPresent } = this.#records.database.dialect;
    const id = randomUUID();
    const insert = unlessPresent(
      insertInto('tql_alert', {
        alert_id: id,
        alert_key: alertKey(app, alert),
        app_name: app,
        source: alert.source,
        code: alert.code,
        message: storable(alert.message),
        payload: storableJson(alert.payload ?? {}),
        raised_at: now,
        ended_at: alert.isStanding ? null : now,
      }),
    );
    if (channel === undefined) return [insert];
    const { source, code, message, payload } = alert;
    const payloadJson = storableJson({ code, severity: 'warning', message, ...payload });
    // The second half is for a transaction that is sent again after a lost answer.
    const isNew = sql`exists (select 1 from tql_alert where alert_id = ${id})
      and not exists (select 1 from tql_outbox_event o where o.event_id = ${new Exact('uuid', id)})`;
    return [insert, ...this.#outbox.adding([{ id, app, source, channel, key: code, payloadJson }], isNew)];
  }

  /** Returns those that are new. */
  async raise(app: string, alerts: readonly NewAlert[], channel: string | undefined): Promise<NewAlert[]> {
    if (alerts.length === 0) return [];
    // In key order, so that nodes that raise the same ones cannot deadlock.
    const ordered = alerts.toSorted((a, b) => alertKey(app, a).localeCompare(alertKey(app, b), 'en'));
    const groups = ordered.map((alert) => this.raising(app, alert, channel));
    const results = await this.#records.write(groups.flat());
    return ordered.filter((_, i) => results[i * (results.length / groups.length)]?.changedRows === 1);
  }

  /** Ends a standing alert, and frees its key for the next time that the condition arises. */
  async clear(key: string): Promise<void> {
    const { now } = this.#records.database.dialect;
    await this.#records.write([
      sql`update tql_alert set ended_at = ${now}, alert_key = alert_id where alert_key = ${key}`,
    ]);
  }

  standing(app: string): Promise<Alert[]> {
    return this.#select(this.#newestFirst(sql`app_name = ${app} and ended_at is null`));
  }

  /** The newest of those that no longer stand, or never did. */
  past(app: string, limit: number): Promise<Alert[]> {
    const select = this.#newestFirst(sql`app_name = ${app} and ended_at is not null`);
    return this.#select(this.#records.database.dialect.limit(select, limit));
  }

  #newestFirst(condition: Statement): Statement {
    return sql`select a.*, ${this.#records.ms('raised_at')} as raised_ms from tql_alert a where ${condition} order by raised_at desc`;
  }

  async #select(select: Statement): Promise<Alert[]> {
    return (await this.#records.select(select)).map(toAlert);
  }
}
