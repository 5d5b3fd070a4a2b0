import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { tryFileLock } from './file-lock.ts';
import type { WorkerReport, WorkerSettings } from './worker.ts';

const SOCKET_FOLDER_PREFIX = 'daybook-db-';

export interface Ownership {
  readonly isServing: boolean;
  /** Stops serving, once no other process is in the middle of anything. */
  release(): Promise<void>;
}

/** Where the folder's owner listens, or did when it last ran. */
export function publishedAddress(folder: string): string | undefined {
  try {
    return readFileSync(join(folder, 'address'), 'utf8') || undefined;
  } catch {
    return undefined;
  }
}

/** A private folder of its own, because a socket's path may be only about 100 characters long. */
function newSocketPath(): string {
  if (process.platform === 'win32') return `\\\\.\\pipe\\${SOCKET_FOLDER_PREFIX}${randomBytes(16).toString('hex')}`;
  return join(mkdtempSync(join(tmpdir(), SOCKET_FOLDER_PREFIX)), 'socket');
}

function removeSocket(path: string | undefined): void {
  if (path && basename(dirname(path)).startsWith(SOCKET_FOLDER_PREFIX))
    rmSync(dirname(path), { recursive: true, force: true });
}

/** Starts the database in this process, unless another owns the folder. Two owners would lose each other's commits. */
export async function tryToOwn(folder: string, notice: (message: string) => void): Promise<Ownership | undefined> {
  const unlock = tryFileLock(join(folder, 'owner.lock'));
  if (!unlock) return undefined;
  removeSocket(publishedAddress(folder));

  const workerData: WorkerSettings = {
    dataDir: join(folder, 'data'),
    presenceFolder: join(folder, 'running'),
    socketPath: newSocketPath(),
  };
  writeFileSync(join(folder, 'address'), workerData.socketPath);
  const worker = new Worker(createRequire(import.meta.url).resolve('#embedded-worker'), { workerData, execArgv: [] });
  let isServing = true;
  const exited = new Promise<void>((resolve) => {
    worker.once('exit', () => {
      isServing = false;
      removeSocket(workerData.socketPath);
      unlock();
      resolve();
    });
  });
  await once(worker, 'message');

  worker.on('error', (error) => notice(`The embedded database stopped: ${error.message}`));
  worker.on('message', (report: WorkerReport) => {
    if (report === 'waitingForGuests') notice('Waiting for another process to finish with the embedded database.');
  });
  return {
    get isServing() {
      return isServing;
    },
    release: () => {
      worker.postMessage('stop');
      return exited;
    },
  };
}
