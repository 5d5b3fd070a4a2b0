import type { Database } from '../database/database.ts';
import { Executions } from './executions.ts';
import { ensureSchema } from './managed-schema.ts';
import { Records, storeError } from './records.ts';
import { Spools } from './spools.ts';
import { engineTables, progressTables } from './tables.ts';
import { Transitions } from './transitions.ts';

/** Daybook's tables on `main`. */
export interface Store {
  readonly records: Records;
  readonly executions: Executions;
  readonly transitions: Transitions;
  readonly spools: Spools;
}

export async function openStore(main: Database): Promise<Store> {
  await ensureSchema(main, [engineTables, progressTables]).catch((error) => Promise.reject(storeError(main, error)));
  const records = new Records(main);
  return {
    records,
    executions: new Executions(records),
    transitions: new Transitions(records),
    spools: new Spools(records),
  };
}
