import { insertInto, type Statement, sql } from '../sql/statement.ts';
import { fieldsOf, instantAt, optionalNumber, type Records } from './records.ts';

/** A process that serves an app. */
export interface Member {
  readonly id: string;
  readonly app: string;
  readonly node: string;
  readonly ownerProcess: string;
  /** Its default zone. */
  readonly timezone: string;
  readonly livenessWindowMs: number;
}

/** What the nodes that serve an app know of each other. */
export class Cluster {
  readonly #records: Records;
  readonly #now: Statement;

  constructor(records: Records) {
    this.#records = records;
    this.#now = records.database.dialect.now;
  }

  /** The database's clock. Fails at once if the database is away, since a late answer would be of no use. */
  async now(): Promise<number> {
    const { database } = this.#records;
    const [result] = await this.#records.retrying(
      () => database.commit([sql`select ${this.#records.ms(this.#now)} as now_ms`]),
      0,
    );
    return Number(fieldsOf(result)[0]?.now_ms);
  }

  async members(app: string): Promise<(Member & { readonly silenceMs: number })[]> {
    const members = await this.#records.select(sql`
      select n.*, ${this.#records.ms(this.#now)} - ${this.#records.ms('heartbeat_at')} as silence_ms
      from tql_node n where app_name = ${app}`);
    return members.map((fields) => ({
      id: String(fields.member_id),
      app,
      node: String(fields.node),
      ownerProcess: String(fields.owner_process),
      timezone: String(fields.timezone),
      livenessWindowMs: Number(fields.liveness_window_ms),
      silenceMs: Number(fields.silence_ms),
    }));
  }

  /** Adds a member, or shows that it is still alive. */
  async announce(member: Member): Promise<void> {
    const { unlessPresent } = this.#records.database.dialect;
    await this.#records.write([
      sql`update tql_node set heartbeat_at = ${this.#now} where member_id = ${member.id}`,
      unlessPresent(
        insertInto('tql_node', {
          member_id: member.id,
          app_name: member.app,
          node: member.node,
          owner_process: member.ownerProcess,
          timezone: member.timezone,
          heartbeat_at: this.#now,
          liveness_window_ms: member.livenessWindowMs,
        }),
      ),
    ]);
  }

  /** Does not wait for a database that is away: a member that is left behind falls silent. */
  async remove({ id }: Member): Promise<void> {
    await this.#records.database.commit([sql`delete from tql_node where member_id = ${id}`]);
  }

  /** Undefined before the app's first check. */
  async deadlinesCheckedUntil(app: string): Promise<number | undefined> {
    const [fields] = await this.#records.select(
      sql`select ${this.#records.ms('deadlines_checked_until')} as until_ms from tql_app where app_name = ${app}`,
    );
    return optionalNumber(fields?.until_ms);
  }

  async noteDeadlinesChecked(app: string, untilMs: number): Promise<void> {
    await this.#records.write([
      this.#records.database.dialect.unlessPresent(insertInto('tql_app', { app_name: app })),
      sql`update tql_app set deadlines_checked_until = ${instantAt(untilMs)} where app_name = ${app}`,
    ]);
  }
}
