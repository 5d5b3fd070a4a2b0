import type { Transaction } from '../database/port.ts';
import { frequent, insertInto, type Statement, sql } from '../sql/statement.ts';
import { instantAt, type Records } from './records.ts';
import { type Component, table } from './tables.ts';

const PRUNE_BATCH = 1000;
// Nodes judge a timestamp by their own clocks, which may be behind the database's.
const PRUNE_AFTER_MS = 3_600_000;

/** Wherever a webhook's work commits. */
export const webhookTables: Component = {
  name: 'webhooks',
  migrations: [
    ({ columnTypes: { instant } }) => [
      table(
        'tql_webhook_seen',
        `delivery_id varchar(64) not null primary key, tied_to varchar(64), expires_at ${instant} not null`,
      ),
      'create index tql_webhook_by_expiry on tql_webhook_seen (expires_at)',
    ],
  ],
};

/** `tql_webhook_seen`. */
export class WebhookDeliveries {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  /** Ties a key to its first use, at once and for good. Says whether that is this one. */
  async tie(key: string, use: string, expiresMs: number): Promise<boolean> {
    const [, found] = await this.#records.writeByIndex([
      this.#adding(key, use, expiresMs),
      frequent(sql`select tied_to from tql_webhook_seen where delivery_id = ${key}`),
    ]);
    return found?.rows[0]?.[0] === use;
  }

  /** False if it is done already. It waits for the outcome of a transaction that is marking the same key. */
  async markDone(tx: Transaction, key: string, expiresMs: number): Promise<boolean> {
    const [added] = await tx.run([this.#adding(key, null, expiresMs)]);
    return added?.changedRows === 1;
  }

  /** Says whether there may be more to remove. */
  async prune(): Promise<boolean> {
    const { limit, plusMs, now } = this.#records.database.dialect;
    const expired = sql`select delivery_id from tql_webhook_seen where expires_at < (select ${plusMs(now, -PRUNE_AFTER_MS)})`;
    const [removed] = await this.#records.writeByIndex([
      sql`delete from tql_webhook_seen where delivery_id in (${limit(expired, PRUNE_BATCH)})`,
    ]);
    return removed?.changedRows === PRUNE_BATCH;
  }

  #adding(key: string, use: string | null, expiresMs: number): Statement {
    const row = { delivery_id: key, tied_to: use, expires_at: instantAt(expiresMs) };
    return frequent(this.#records.database.dialect.unlessPresent(insertInto('tql_webhook_seen', row)));
  }
}
