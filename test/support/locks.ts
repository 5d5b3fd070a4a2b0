import pg from 'pg';
import { onTestFinished } from 'vitest';
import { queryServer } from './databases.ts';
import { until } from './processes.ts';

/** Runs `text` in a transaction that stays open, so that whatever needs its locks waits at a known point. */
export async function holdLock(url, text) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  const [{ pid }] = (await client.query(`begin; ${text}; select pg_backend_pid() as pid`)).at(-1).rows;
  const waiting = `select pid from pg_stat_activity where ${pid} = any (pg_blocking_pids(pid))`;
  return {
    /** Resolves, with its backend's process id, once another session waits for the lock. */
    met: () => until(async () => (await queryServer(url, waiting))[0]?.[0]),
    release: () => client.query('rollback'),
  };
}
