import type { Database } from '../database/database.ts';
import { DatabaseFailure } from '../database/failure.ts';
import type { Dialect } from '../database/port.ts';
import { codes } from '../errors/codes.ts';
import { DaybookError } from '../errors/daybook-error.ts';
import { raw } from '../sql/statement.ts';
import { requireSchema } from './records.ts';
import { type Component, VERSION_TABLE } from './tables.ts';

/** The version of each component; undefined where Daybook has made nothing yet. */
type Versions = ReadonlyMap<string, number> | undefined;

const OTHER_SCHEMA = 'Give Daybook a schema of its own: create one, and add `?currentSchema=<name>,public` to the URL.';

async function readVersions(database: Database): Promise<{ schema: string; versions: Versions }> {
  const [tables, current] = await database.commit([database.dialect.tableNames, database.dialect.currentSchema]);
  const schema = requireSchema(database, current);
  // Migration history follows Flyway's layout, so one that another program wrote is welcome.
  const names = (tables?.rows ?? [])
    .map(([name]) => String(name).toLowerCase())
    .filter((name) => name.startsWith('tql_') && !name.startsWith('tql_schema_history'));
  if (names.length === 0) return { schema, versions: undefined };
  const [stored] = names.includes('tql_schema_version')
    ? await database.commit([raw('select * from tql_schema_version')])
    : [];
  if (stored?.columns.map(({ name }) => name.toLowerCase()).join() === 'component,version')
    return { schema, versions: new Map(stored.rows.map(([name, version]) => [String(name), Number(version)])) };
  throw new DaybookError(
    codes.foreignSchema,
    `Datasource '${database.name}' has tables that another program made (${names.sort().slice(0, 3).join(', ')}). ` +
      `Nothing was changed. ${OTHER_SCHEMA}`,
  );
}

function pendingDdl(dialect: Dialect, components: readonly Component[], versions: Versions): string[] {
  const ddl = components.flatMap(({ name, migrations }) => {
    const version = versions?.get(name) ?? 0;
    if (version > migrations.length) {
      throw new DaybookError(
        codes.foreignSchema,
        `The ${name} tables are at version ${version}, and this Daybook knows up to ${migrations.length}. Upgrade Daybook.`,
      );
    }
    if (version === migrations.length) return [];
    return [
      ...migrations.slice(version).flatMap((migration) => migration(dialect)),
      version === 0
        ? `insert into tql_schema_version (component, version) values ('${name}', ${migrations.length})`
        : `update tql_schema_version set version = ${migrations.length} where component = '${name}'`,
    ];
  });
  return versions ? ddl : [VERSION_TABLE, ...ddl];
}

export async function isSchemaCurrent(database: Database, components: readonly Component[]): Promise<boolean> {
  return pendingDdl(database.dialect, components, (await readVersions(database)).versions).length === 0;
}

/** Creates or upgrades Daybook's tables. Safe when several processes start together. Returns the schema's quoted name. */
export async function ensureSchema(database: Database, components: readonly Component[]): Promise<string> {
  const { schema, versions } = await readVersions(database);
  if (pendingDdl(database.dialect, components, versions).length === 0) return schema;
  await database.driver.withLock('schema', async () => {
    const ddl = pendingDdl(database.dialect, components, (await readVersions(database)).versions);
    try {
      if (ddl.length > 0) await database.commit(ddl.map(raw), { timeoutSeconds: 0 });
    } catch (cause) {
      if (!(cause instanceof DatabaseFailure) || cause.kind === 'connection') throw cause;
      throw new DaybookError(
        codes.noProgressTables,
        `Daybook cannot create its tables in datasource '${database.name}': ${cause.message}. Grant it the right to, ` +
          `or have an administrator run this and grant select, insert, update and delete on the tables:\n\n${ddl.join(';\n')};\n`,
        { cause },
      );
    }
  });
  return schema;
}
