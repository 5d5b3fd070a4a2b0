import type { Database } from '../database/database.ts';
import { insertInto, raw, type Statement, sql } from '../sql/statement.ts';
import { Records, requireSchema } from './records.ts';

export interface HistoryEntry {
  /** Absent for a repeatable migration. */
  readonly version: string | undefined;
  readonly description: string;
  readonly type: string;
  readonly script: string;
  readonly checksum: number | undefined;
  readonly isSuccess: boolean;
}

/** The record of an app's migrations, in the layout that Flyway gives it. Used under a lock. */
export class MigrationHistory {
  readonly #records: Records;
  readonly #table: string;

  /** Creates the table where it is absent, with a baseline if the schema already has tables of the app's own. */
  static async open(database: Database, name: string): Promise<MigrationHistory> {
    const records = new Records(database);
    const { dialect } = database;
    const [tables, schema] = await records.write([dialect.tableNames, dialect.currentSchema]);
    const names = (tables?.rows ?? []).map(([table]) => String(table).toLowerCase());
    // Qualified, since a migration may change the search path.
    const history = new MigrationHistory(records, `${requireSchema(database, schema)}.${name}`);
    if (names.includes(name)) return history;

    const create =
      raw(`create table ${history.#table} (installed_rank integer not null primary key, version varchar(50),
      description varchar(200) not null, type varchar(20) not null, script varchar(1000) not null, checksum integer,
      installed_by varchar(100) not null, installed_on ${dialect.columnTypes.localTimestamp} not null,
      execution_time integer not null, success ${dialect.columnTypes.boolean} not null)`);
    const label = '<< Flyway Baseline >>';
    const baseline = {
      version: '0',
      description: label,
      type: 'BASELINE',
      script: label,
      checksum: undefined,
      isSuccess: true,
    };
    await records.write(
      names.some((table) => !table.startsWith('tql_')) ? [create, history.append(baseline)] : [create],
    );
    return history;
  }

  private constructor(records: Records, table: string) {
    this.#records = records;
    this.#table = table;
  }

  async entries(): Promise<HistoryEntry[]> {
    return (await this.#records.select(raw(`select * from ${this.#table} order by installed_rank`))).map((fields) => ({
      version: fields.version ?? undefined,
      description: String(fields.description),
      type: String(fields.type),
      script: String(fields.script),
      checksum: fields.checksum ? Number(fields.checksum) : undefined,
      isSuccess: fields.success === 't' || fields.success === '1',
    }));
  }

  append(entry: HistoryEntry): Statement {
    return insertInto(this.#table, {
      installed_rank: sql`(select coalesce(max(installed_rank), 0) + 1 from ${raw(this.#table)} earlier)`,
      version: entry.version,
      description: entry.description,
      type: entry.type,
      script: entry.script,
      checksum: entry.checksum,
      installed_by: raw('current_user'),
      installed_on: this.#records.database.dialect.now,
      execution_time: 0,
      success: entry.isSuccess,
    });
  }

  async timeLatest(durationMs: number): Promise<void> {
    const table = raw(this.#table);
    await this.#records.write([
      sql`update ${table} set execution_time = ${Math.round(durationMs)}
        where installed_rank = (select max(installed_rank) from ${table} latest)`,
    ]);
  }
}
