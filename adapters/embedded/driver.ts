import { mkdirSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection, Driver } from '../database/port.ts';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';
import { PostgresConnection } from '../postgres/connection.ts';
import { Session } from '../postgres/session.ts';
import { tryFileLock } from './file-lock.ts';
import { type Ownership, publishedAddress, tryToOwn } from './owner.ts';
import { presenceIn } from './presence.ts';

const RETRY_MS = 50;
// Long enough for another process's first start, or for its recovery after a crash.
const OWNER_PATIENCE_MS = 60_000;

function connectTo(socketPath: string): Promise<Session> {
  const socket = new Socket();
  const connect = socket.connect.bind(socket);
  const stream = Object.assign(socket, { connect: () => connect(socketPath) });
  return Session.open({ stream: () => stream, ssl: false, user: 'postgres', database: 'postgres' }, true);
}

/** PostgreSQL in a folder. The first process to need it serves it; the others connect to that one. */
export function openEmbeddedDriver(folder: string, notice: (message: string) => void): Driver {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  let ownership: Promise<Ownership | undefined> = Promise.resolve(undefined);

  const failure = (text: string, cause: unknown): DaybookError =>
    new DaybookError(codes.embeddedFailed, `The embedded database in ${folder} ${text}: ${messageOf(cause)}.`, {
      cause,
    });

  async function connect(): Promise<Connection> {
    const deadline = performance.now() + OWNER_PATIENCE_MS;
    for (;;) {
      const attempt = ownership.then((owned) => (owned?.isServing ? owned : tryToOwn(folder, notice)));
      ownership = attempt.catch(() => undefined);
      await attempt.catch((cause) => Promise.reject(failure('could not be started', cause)));
      try {
        return new PostgresConnection(await connectTo(publishedAddress(folder) ?? join(folder, 'no-address-yet')));
      } catch (cause) {
        if (performance.now() > deadline) throw failure('is held by another process that does not answer', cause);
        await sleep(RETRY_MS);
      }
    }
  }

  async function withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
    for (; ; await sleep(RETRY_MS)) {
      const unlock = tryFileLock(join(folder, `${name}.lock`));
      if (unlock) return work().finally(unlock);
    }
  }

  return {
    address: folder,
    connect,
    withLock,
    presence: presenceIn(join(folder, 'running')),
    close: async () => (await ownership)?.release(),
  };
}
