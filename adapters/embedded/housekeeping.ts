import type { PGlite } from '@electric-sql/pglite';

const INTERVAL_MS = 2000;
const WAL_BYTES_PER_CHECKPOINT = 64 * 1024 * 1024;

/** Does what a server's checkpointer and autovacuum would. PGlite has neither, so its files would only grow. */
export async function tidy(database: PGlite): Promise<void> {
  await database.exec('select pg_stat_force_next_flush()');
  const { rows: tables } = await database.query<{ name: string }>(
    `select format('%I.%I', schemaname, relname) as name from pg_stat_user_tables
     where greatest(n_dead_tup, n_mod_since_analyze) > 1000 + n_live_tup / 2`,
  );
  for (const { name } of tables) await database.exec(`vacuum (analyze) ${name}`);
  const { rows } = await database.query(
    `select from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > ${WAL_BYTES_PER_CHECKPOINT}`,
  );
  if (rows.length > 0) await database.exec('checkpoint');
}

/** `tidy`, at most once per interval. */
export function housekeeper(database: PGlite): () => Promise<void> {
  let tidiedAt = performance.now();
  return async () => {
    if (performance.now() - tidiedAt < INTERVAL_MS) return;
    // Whatever is wrong, a full disk say, the next client's own statement will report.
    await tidy(database).catch(() => {});
    tidiedAt = performance.now();
  };
}
