import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../../adapters/database/database.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import { isOutage } from '../../adapters/store/records.ts';
import { MAIN } from '../config/datasource-config.ts';
import { datasourcesOf } from '../jobs/job.ts';
import { findExecution } from './intents.ts';
import { reapAbandoned } from './reap-abandoned-runs.ts';
import { type Services, writeTransition } from './services.ts';

const INSIST_MS = 5000;
const INSIST_INTERVAL_MS = 100;

export interface CancelOptions {
  /** Also cancel the statement in flight. Its transaction, in a chunk its slice, rolls back. */
  readonly now?: boolean | undefined;
}

/** Ends a run's connections until it has stopped, because it may be between two statements just now. */
async function cutStatements(services: Services, { id, key, datasource }: Execution): Promise<void> {
  const { app, store, datasources, log } = services;
  const job = app.jobs.find(key.jobId);
  const databases: Database[] = [];
  for (const name of new Set([MAIN, datasource, ...(job?.steps.flatMap(datasourcesOf) ?? [])])) {
    // A datasource that this process cannot reach is no reason to leave the others alone.
    const database = await datasources.database(name).catch((error) => log.warn(error.message));
    if (database) databases.push(database);
  }
  const survivors = new Set<string>();
  for (const endsAt = performance.now() + INSIST_MS; performance.now() < endsAt; await sleep(INSIST_INTERVAL_MS)) {
    if ((await store.executions.byId(id))?.status !== 'RUNNING') return;
    for (const database of databases) {
      // One that has gone away since is asked again in the next round.
      const sessions = await database.bookkeeping
        .use((connection) => connection.endSessions(id))
        .catch((error) => (isOutage(error) ? [] : Promise.reject(error)));
      for (const session of sessions) survivors.add(session);
    }
  }
  const reason = survivors.size > 0 ? ` This role may not end ${[...survivors].join(' or ')}.` : '';
  log.warn(`Execution ${id} has not stopped yet, and will at its next checkpoint.${reason}`);
}

export async function cancelExecution(services: Services, executionId: string, { now }: CancelOptions): Promise<void> {
  const execution = await findExecution(services, executionId);
  await reapAbandoned(services, [execution]);
  if (!(await writeTransition(services, execution, execution.status, 'cancel'))) {
    const { status } = await findExecution(services, executionId);
    throw new DaybookError(codes.notRunning, `Execution ${execution.id} is ${status}, so there is nothing to stop.`);
  }
  services.live.get(execution.id)?.send('cancel');
  if (now) await cutStatements(services, execution);
}
