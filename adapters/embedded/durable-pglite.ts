import { closeSync, existsSync, fsyncSync, openSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';

const START_PARAMETERS = [
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
  // Its fdatasync does nothing.
  ...['-c', 'wal_sync_method=fsync'],
];

interface NodeFileSystem {
  readonly NODEFS: { stream_ops: { fsync?: (stream: { nfd?: number }) => number } };
}

function syncPath(path: string): void {
  // Windows cannot flush a folder, nor a file that is open only for reading.
  if (process.platform === 'win32') return;
  const descriptor = openSync(path, 'r');
  fsyncSync(descriptor);
  closeSync(descriptor);
}

/** Builds the data folder under another name, so that a first start that is killed leaves no half-made database. */
async function initialise(dataDir: string): Promise<void> {
  const staging = `${dataDir}.new`;
  rmSync(staging, { recursive: true, force: true });
  await (await PGlite.create(staging)).close();
  for (const entry of readdirSync(staging, { recursive: true, encoding: 'utf8' })) syncPath(join(staging, entry));
  renameSync(staging, dataDir);
  syncPath(dirname(dataDir));
}

/** PGlite whose commits reach the disk. As shipped, it never calls fsync. */
export async function openDurablePGlite(dataDir: string): Promise<PGlite> {
  if (!existsSync(dataDir)) await initialise(dataDir);
  const database = await PGlite.create(dataDir, { startParams: START_PARAMETERS });
  (database.Module as unknown as NodeFileSystem).NODEFS.stream_ops.fsync = ({ nfd }) => {
    if (nfd !== undefined) fsyncSync(nfd);
    return 0;
  };
  return database;
}
