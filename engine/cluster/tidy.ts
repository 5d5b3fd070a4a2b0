import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Forgotten } from '../../adapters/store/retention.ts';
import type { Services } from '../runs/services.ts';

async function inBatches({ stopping }: Services, removeBatch: () => Promise<boolean>): Promise<void> {
  for (let hasMore = true; hasMore && !stopping.aborted; ) hasMore = await removeBatch();
}

/** Removes old claims and spools. */
export async function removeLeftovers(services: Services, nowMs: number): Promise<void> {
  const { store, app } = services;
  await inBatches(services, () => store.schedules.pruneClaims(app.settings.appName, nowMs));
  await inBatches(services, () => store.spools.purge(app.settings.appName));
}

/** Removes the executions and alerts that ended before `cutoffMs`. */
export async function removeHistory(services: Services, cutoffMs: number): Promise<void> {
  const { store, app, datasources, log } = services;
  const forgetSkips = async ({ lineageId, datasource }: Forgotten): Promise<void> => {
    try {
      for (const home of await datasources.checkpointHomes(datasource)) await home.skips.forget(lineageId);
    } catch (error) {
      log.warn(`The skipped rows of an expired run stay in datasource '${datasource}': ${messageOf(error)}`);
    }
  };
  await inBatches(services, () => store.retention.removeExecutions(app.settings.appName, cutoffMs, forgetSkips));
  await inBatches(services, () => store.retention.removeAlerts(app.settings.appName, cutoffMs));
}
