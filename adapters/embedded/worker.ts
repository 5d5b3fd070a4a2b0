// The thread that runs the embedded database, so that a long statement does not block the process that owns it.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Bridge } from './bridge.ts';
import { openDurablePGlite } from './durable-pglite.ts';
import { housekeeper, tidy } from './housekeeping.ts';
import { isAnyonePresent } from './presence.ts';

export interface WorkerSettings {
  readonly dataDir: string;
  readonly presenceFolder: string;
  readonly socketPath: string;
}

export type WorkerReport = 'listening' | 'waitingForGuests';

const GUEST_NOTICE_MS = 1000;
// Shorter than the pauses of a serving node, which never disconnects, and takes the folder over instead.
const QUIET_MS = 300;

const { dataDir, presenceFolder, socketPath } = workerData as WorkerSettings;
const owner = parentPort as MessagePort;
const report = (message: WorkerReport): void => owner.postMessage(message);

const database = await openDurablePGlite(dataDir);
const bridge = new Bridge(database, housekeeper(database));
const server = createServer((client) => bridge.accept(client)).listen(socketPath);
await once(server, 'listening');
report('listening');

await once(owner, 'message');
// Other processes may be in the middle of a run, and may open further connections for it.
const notice = setTimeout(() => report('waitingForGuests'), GUEST_NOTICE_MS);
const connections = (): Promise<number> =>
  new Promise((resolve) => server.getConnections((_, count) => resolve(count)));
const isAnyoneBusy = (): boolean => bridge.quietMs < QUIET_MS || isAnyonePresent(presenceFolder);
while ((await connections()) > 0 && isAnyoneBusy()) await new Promise((resolve) => setTimeout(resolve, 10));
clearTimeout(notice);
server.close();
bridge.disconnectAll();
await once(server, 'close');
await bridge.settled();
await tidy(database);
await database.close();
// In a worker this ends the thread alone, whatever timers PGlite has left.
process.exit(0);
