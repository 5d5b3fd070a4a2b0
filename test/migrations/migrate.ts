import { posix } from 'node:path';
import { Runtime } from '../../engine/operations.ts';

export const HISTORY = 'tql_schema_history_ledger';

/** Files by their paths below db/migration/. */
export const migrations = (files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [posix.join('db/migration', name), text]));

/** Migrates as a new process would, and returns the names of the files that were applied. */
export async function migrate(app) {
  const runtime = new Runtime({ app: app.folder, variables: {}, logger: { info() {}, warn() {} } });
  const applied = [];
  try {
    await runtime.migrate((file) => applied.push(posix.basename(file)));
  } finally {
    await runtime.stop();
  }
  return applied;
}

/** The tables that are not Daybook's. */
export async function appTables({ query }) {
  const own = "schemaname = current_schema() and tablename not like 'tql%'";
  return (await query(`select tablename from pg_tables where ${own} order by 1`)).flat();
}
