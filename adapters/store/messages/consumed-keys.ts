import { frequent, raw, type Statement, sql } from '../../sql/statement.ts';
import { column, digest, type Records } from '../records.ts';

const PLAIN_KEY = /^[^\0\p{Cs}]{0,150}$/u;

/** The first message that a consumer applied under an idempotency key. */
export interface ConsumedKey {
  /** From `keyScope`. */
  readonly key: string;
  readonly number: number;
  /** Kept where the key is only the publisher's, and so may not mean the same fact. */
  readonly payloadDigest: string | undefined;
}

/** What all of a consumer's stored keys for a stream start with. */
export const keyPrefix = (consumer: string, stream: string): string => digest(consumer, stream).slice(0, 14);

/** Gives a consumer's keys for a stream their stored form. Most keep their order, which keeps the index compact. */
export function keyScope(consumer: string, stream: string): (key: string, tenant: string | undefined) => string {
  const prefix = keyPrefix(consumer, stream);
  return (key, tenant) => {
    const whole = tenant === undefined ? `:${key}` : `${tenant.length}:${tenant}:${key}`;
    return PLAIN_KEY.test(whole) ? `${prefix}${whole}` : `${prefix}#${digest(whole)}`;
  };
}

/** `tql_queue_consumed`. */
export class ConsumedKeys {
  readonly #records: Records;
  readonly #table: Statement;

  constructor(records: Records, schema: string) {
    this.#records = records;
    this.#table = raw(`${schema}.tql_queue_consumed`);
  }

  async find(keys: readonly string[]): Promise<ConsumedKey[]> {
    const among = this.#records.database.dialect.among('idem_key', column('text', keys));
    const [result] = await this.#records.writeByIndex([
      frequent(sql`select idem_key, event_number, payload_digest from ${this.#table} where ${among}`),
    ]);
    return (result?.rows ?? []).map(([key, number, payloadDigest]) => ({
      key: String(key),
      number: Number(number),
      payloadDigest: payloadDigest ?? undefined,
    }));
  }

  /** Fails as a duplicate if any of them has been consumed. */
  adding(keys: readonly ConsumedKey[]): Statement[] {
    if (keys.length === 0) return [];
    const { given, now } = this.#records.database.dialect;
    const rows = given({
      idem_key: column(
        'text',
        keys.map(({ key }) => key),
      ),
      event_number: column(
        'bigint',
        keys.map(({ number }) => number),
      ),
      payload_digest: column(
        'text',
        keys.map(({ payloadDigest }) => payloadDigest),
      ),
    });
    return [
      frequent(sql`insert into ${this.#table} (idem_key, event_number, payload_digest, consumed_at)
        select idem_key, event_number, payload_digest, (select ${now}) from ${rows}`),
    ];
  }
}
