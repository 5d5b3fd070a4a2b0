import { randomUUID } from 'node:crypto';
import type { DeliveryChange } from '../../../machines/delivery.ts';
import { frequent, guard, insertInto, joined, raw, type Statement, sql } from '../../sql/statement.ts';
import type { ScalarType } from '../../values/value.ts';
import { column, digest, type Fields, fieldsOf, type Records } from '../records.ts';
import { BATCH_BYTES, BATCH_MESSAGES } from './event-log.ts';
import type { Outbox } from './outbox.ts';

/** The channel of a row that asks `main` to withdraw the notifications with its cancel key. No real one has a space. */
export const WITHDRAWAL_CHANNEL = 'tql withdrawal';

const QUEUES = ['relay', 'held', 'send'];

const CARRIED: Readonly<Record<string, ScalarType>> = {
  queue: 'text',
  event_id: 'uuid',
  app_name: 'text',
  tenant_id: 'text',
  source: 'text',
  channel: 'text',
  topic: 'text',
  msg_key: 'text',
  payload_json: 'text',
  recipient: 'text',
  cancel_key: 'text',
  created_at: 'timestamptz',
  release_at: 'timestamptz',
  due_at: 'timestamptz',
};
const NAMES = raw(Object.keys(CARRIED).join(', '));

/**
 * Moves a tenant's messages from the outbox in its own database to that of `main`.
 *
 * No transaction spans the two, so `main` records each batch's ids with the batch, and whoever comes next deletes those
 * at the source before reading on. A batch is taken only if the record's turn is still the one that was read first, so a
 * rival or a node that has stalled adds nothing.
 */
export class Forwarding {
  readonly #main: Records;
  readonly #outbox: Outbox;
  readonly #source: Records;
  readonly #app: string;
  readonly #tenant: string;
  readonly #id: string;

  constructor(main: { records: Records; outbox: Outbox }, source: Records, app: string, tenant: string) {
    this.#main = main.records;
    this.#outbox = main.outbox;
    this.#source = source;
    this.#app = app;
    this.#tenant = tenant;
    this.#id = digest(app, tenant);
  }

  /** Whether the source is `main` itself, under another name. */
  async isCircular(): Promise<boolean> {
    const probe = randomUUID();
    const itself = sql`from tql_forwarding where source_id = ${probe}`;
    await this.#main.writeByIndex([this.#starting(probe)]);
    try {
      return (await this.#source.writeByIndex([sql`select 1 ${itself}`]))[0]?.rows.length === 1;
    } finally {
      await this.#main.writeByIndex([sql`delete ${itself}`]);
    }
  }

  /** Forwards one batch. False if there was nothing left. */
  async forward(withdrawal: DeliveryChange): Promise<boolean> {
    const [, record] = await this.#main.writeByIndex([
      this.#starting(this.#id),
      frequent(sql`select turn, event_ids from tql_forwarding where source_id = ${this.#id}`),
    ]);
    const [turn, forwarded] = record?.rows[0] ?? [];
    const [, front] = await this.#source.writeByIndex([
      frequent(sql`delete from tql_outbox_event where ${this.#among(JSON.parse(String(forwarded)))}`),
      this.#reading(),
    ]);
    const rows = fieldsOf(front);
    if (rows.length === 0) return false;

    // `tql_publish` names no owner. Where apps or tenants share the table, the first to claim a row has it.
    const unowned = rows.filter((row) => row.tenant_id === null).map((row) => row.event_id);
    if (unowned.length > 0) {
      await this.#source.writeByIndex([
        sql`update tql_outbox_event set app_name = ${this.#app}, tenant_id = ${this.#tenant}
          where ${this.#among(unowned)} and tenant_id is null`,
      ]);
      return true;
    }
    const ids = JSON.stringify(rows.map((row) => row.event_id));
    await this.#main.tryWrite([
      guard(sql`update tql_forwarding set turn = turn + 1, event_ids = ${ids}
        where source_id = ${this.#id} and turn = ${Number(turn)}`),
      ...this.#applying(rows, withdrawal),
    ]);
    return true;
  }

  #starting(id: string): Statement {
    const row = { source_id: id, turn: 0, event_ids: '[]' };
    return frequent(this.#main.database.dialect.unlessPresent(insertInto('tql_forwarding', row)));
  }

  #among(ids: readonly (string | null | undefined)[]): Statement {
    return this.#source.database.dialect.among('event_id', column('uuid', ids));
  }

  #reading(): Statement {
    const { limit } = this.#source.database.dialect;
    const fronts = QUEUES.map((queue) => {
      const select = sql`select outbox_number, ${NAMES} from tql_outbox_event where queue = ${queue}
        and (app_name = ${this.#app} and tenant_id = ${this.#tenant} or app_name is null and tenant_id is null)
        order by outbox_number`;
      return sql`select * from (${limit(select, BATCH_MESSAGES)}) front`;
    });
    const measured = sql`select fronts.*,
        sum(octet_length(payload_json)) over (order by outbox_number rows unbounded preceding) as bytes
      from (${joined(fronts, ' union all ')}) fronts`;
    return frequent(
      sql`select ${NAMES} from (${measured}) measured where bytes <= ${BATCH_BYTES} order by outbox_number`,
    );
  }

  /** A withdrawal keeps its place, so that it meets the notifications before it and none after. */
  #applying(rows: readonly Fields[], withdrawal: DeliveryChange): Statement[] {
    const statements: Statement[] = [];
    let run: Fields[] = [];
    for (const row of rows) {
      if (row.channel !== WITHDRAWAL_CHANNEL) {
        run.push(row);
        continue;
      }
      statements.push(
        ...this.#adding(run),
        this.#outbox.withdrawing(this.#app, this.#tenant, String(row.cancel_key), withdrawal),
      );
      run = [];
    }
    return [...statements, ...this.#adding(run)];
  }

  #adding(rows: readonly Fields[]): Statement[] {
    if (rows.length === 0) return [];
    const columns = Object.entries(CARRIED).map(([name, type]) => [
      name,
      column(
        type,
        rows.map((row) => row[name]),
      ),
    ]);
    const given = this.#main.database.dialect.given(Object.fromEntries(columns));
    return [
      frequent(
        sql`insert into tql_outbox_event (${NAMES}, status, attempts) select ${NAMES}, 'PENDING', 0 from ${given}`,
      ),
    ];
  }
}
