import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import type { Connection, Driver, ServerSettings } from '../database/port.ts';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';
import { raw, type Statement, sql } from '../sql/statement.ts';
import { allowsPlainText, clientConfig } from './client-config.ts';
import { PostgresConnection } from './connection.ts';
import { Session } from './session.ts';
import { postgresSignals } from './signals.ts';
import { textOf } from './statement-text.ts';

const LOCK_RETRY_MS = 50;

async function runAsHost(client: object, statement: Statement): Promise<void> {
  // A pool would run it on any connection, outside the transaction.
  if (!('query' in client) || 'idleCount' in client)
    throw new DaybookError(codes.badRequest, 'The transaction must be a pg client, such as pool.connect() gives.');
  await (client as pg.ClientBase).query(textOf(statement), [...statement.cells]);
}

export function openServerDriver(settings: ServerSettings): Driver {
  const config = clientConfig(settings);

  const withConfig = <T>(open: (accepted: typeof config) => Promise<T>): Promise<T> =>
    open(config).catch((error) => {
      if (!allowsPlainText(settings.url) || !messageOf(error).includes('does not support SSL')) throw error;
      return open({ ...config, ssl: false });
    });

  const connect = async (): Promise<Connection> =>
    new PostgresConnection(await withConfig((accepted) => Session.open(accepted, false)));

  // The lock lasts for a transaction on a connection of its own, which works behind a pooler too. Neither the
  // holder nor a waiter keeps a snapshot, for `create index concurrently` would wait for that forever.
  async function withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
    const tryLock = sql`select pg_try_advisory_xact_lock(hashtextextended(concat(current_schema(), ${name}::text), 0))`;
    const connection = await connect();
    try {
      for (;;) {
        const done = await connection.transaction({ timeoutSeconds: 0 }, async (tx) => {
          const [, lock] = await tx.run([
            raw('set transaction isolation level read committed'),
            tryLock,
            raw('show timezone'),
          ]);
          return lock?.rows[0]?.[0] === 't' ? { outcome: await work() } : undefined;
        });
        if (done) return done.outcome;
        await sleep(LOCK_RETRY_MS);
      }
    } finally {
      await connection.close();
    }
  }

  return {
    address: `${config.host || 'localhost'}:${config.port ?? 5432}/${config.database ?? ''}`,
    connect,
    withLock,
    signals: postgresSignals(withConfig),
    runAsHost,
    close: async () => {},
  };
}
