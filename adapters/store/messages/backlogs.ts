import type { DeliveryStatus } from '../../../machines/delivery.ts';
import type { Result } from '../../database/port.ts';
import { type Statement, sql } from '../../sql/statement.ts';
import { optionalNumber, type Records } from '../records.ts';
import { namesOf, type Positions, streamOf } from './event-log.ts';

export interface Pile {
  readonly count: number;
  /** When the first of them was published. */
  readonly oldestMs: number | undefined;
}

const toPile = ([count, oldestMs]: Result['rows'][number] = []): Pile => ({
  count: Number(count ?? 0),
  oldestMs: optionalNumber(oldestMs),
});

/** Counts what consumers have yet to do. */
export class Backlogs {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  /** The streams that have events in the log, at one look-up each. */
  async streams(): Promise<string[]> {
    const streams: string[] = [];
    for (;;) {
      const [result] = await this.#records.writeByIndex([
        sql`select min(stream) from tql_event where stream > ${streams.at(-1) ?? ' '}`,
      ]);
      const next = result?.rows[0]?.[0];
      if (!next) return streams;
      streams.push(next);
    }
  }

  /** The streams that have events which are due and not yet relayed. */
  async unrelayedStreams(): Promise<string[]> {
    const found = await this.#records.select(
      sql`select distinct channel, topic from tql_outbox_event where ${this.#isDue}`,
    );
    return found.map(({ channel, topic }) => streamOf(String(channel), String(topic)));
  }

  /** What follows these positions, in the log and on its way there. */
  async after(positions: Positions): Promise<Pile[]> {
    const { limit } = this.#records.database.dialect;
    const ms = (instant: string): Statement => this.#records.ms(instant);
    const selects = Object.entries(positions).flatMap(([stream, position]) => {
      const { channel, topic } = namesOf(stream);
      const logged = sql`from tql_event where stream = ${stream} and event_number > ${position}`;
      return [
        sql`select (select count(*) ${logged}), (${limit(sql`select ${ms('published_at')} ${logged} order by event_number`, 1)})`,
        sql`select count(*), ${ms('min(created_at)')} from tql_outbox_event
          where ${this.#isDue} and channel = ${channel} and topic = ${topic}`,
      ];
    });
    return (await this.#records.writeByIndex(selects)).map(({ rows }) => toPile(rows[0]));
  }

  async held(consumer: string): Promise<Map<DeliveryStatus, Pile>> {
    const [result] = await this.#records.writeByIndex([
      sql`select total, (select ${this.#records.ms('published_at')} from tql_event e
          where e.stream = (select stream from tql_event_delivery where consumer_id = ${consumer} and event_number = piles.oldest)
            and e.event_number = piles.oldest), status
        from (select status, count(*) as total, min(event_number) as oldest from tql_event_delivery
          where consumer_id = ${consumer} group by status) piles`,
    ]);
    return new Map(result?.rows.map((row) => [row[2] as DeliveryStatus, toPile(row)]));
  }

  get #isDue(): Statement {
    return sql`(queue = 'relay' or (queue = 'held' and release_at <= (select ${this.#records.database.dialect.now})))`;
  }
}
