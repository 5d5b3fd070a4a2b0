import type { Database } from '../database/database.ts';
import { Alerts } from './alerts.ts';
import { Cluster } from './cluster.ts';
import { Executions } from './executions.ts';
import { ensureSchema } from './managed-schema.ts';
import { Queue } from './queue.ts';
import { Records, storeError } from './records.ts';
import { Retention } from './retention.ts';
import { Schedules } from './schedules.ts';
import { Spools } from './spools.ts';
import { engineTables, progressTables } from './tables.ts';
import { Transitions } from './transitions.ts';
import { Waiters } from './waiters.ts';

/** Daybook's tables on `main`. */
export interface Store {
  readonly records: Records;
  readonly executions: Executions;
  readonly transitions: Transitions;
  readonly spools: Spools;
  readonly schedules: Schedules;
  readonly queue: Queue;
  readonly waiters: Waiters;
  readonly alerts: Alerts;
  readonly cluster: Cluster;
  readonly retention: Retention;
}

export async function openStore(main: Database): Promise<Store> {
  await ensureSchema(main, [engineTables, progressTables]).catch((error) => Promise.reject(storeError(main, error)));
  const records = new Records(main);
  const spools = new Spools(records);
  return {
    records,
    executions: new Executions(records),
    transitions: new Transitions(records),
    spools,
    schedules: new Schedules(records),
    queue: new Queue(records),
    waiters: new Waiters(records),
    alerts: new Alerts(records),
    cluster: new Cluster(records),
    retention: new Retention(records, spools),
  };
}
