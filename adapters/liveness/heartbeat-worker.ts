// One statement per interval for all of a process's runs, on a connection that nothing else uses.
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { Connection } from '../database/port.ts';
import type { HeartbeatCommand, HeartbeatSettings } from './heartbeats.ts';

const { driver, intervalMs, retryMs } = workerData as HeartbeatSettings;
const owner = parentPort as MessagePort;
const executionIds = new Set<string>();
owner.on('message', ([action, executionId]: HeartbeatCommand) => executionIds[action](executionId));

let connection: Connection | undefined;

async function beat(): Promise<void> {
  // Loaded late, because most commands end before their first heartbeat.
  const { dialectOf, openDriver } = await import('../database/dialects.ts');
  const { heartbeat } = await import('../store/transitions.ts');
  if (!connection || connection.isBroken) connection = await (await openDriver(driver, () => {})).connect();
  if (executionIds.size === 0) return;
  await connection.commit([heartbeat(dialectOf(driver), [...executionIds])], { timeoutSeconds: intervalMs / 1000 + 1 });
}

for (let isFailing = false; ; ) {
  await sleep(isFailing ? retryMs : intervalMs);
  try {
    if (executionIds.size > 0) await beat();
    isFailing = false;
  } catch (error) {
    if (!isFailing)
      owner.postMessage(`A heartbeat could not be written, and will be tried again: ${(error as Error).message}`);
    isFailing = true;
  }
}
