import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Forgotten, Spared } from '../../adapters/store/retention.ts';
import { DAY, MINUTE } from '../../streams/time/units.ts';
import type { Services } from '../runs/services.ts';
import { LONGEST_LOOK_BACK_MS } from '../schedules/deadlines.ts';

export async function inBatches({ stopping }: Services, removeBatch: () => Promise<boolean>): Promise<void> {
  for (let hasMore = true; hasMore && !stopping.aborted; ) hasMore = await removeBatch();
}

/** Removes old claims and spools. */
export async function removeLeftovers(services: Services, nowMs: number): Promise<void> {
  const { store, app } = services;
  await inBatches(services, () => store.schedules.pruneClaims(app.settings.appName, nowMs));
  await inBatches(services, () => store.spools.purge(app.settings.appName));
}

/** The executions that the SLA sweep has yet to see. Without them it would report their dates as missed. */
async function awaitedBySla({ app, store }: Services, nowMs: number): Promise<Spared[]> {
  const jobs = app.jobs.runnable.filter(({ sla }) => sla.completeBy !== undefined);
  if (jobs.length === 0) return [];
  const checkedUntilMs = (await store.cluster.deadlinesCheckedUntil(app.settings.appName)) ?? nowMs;
  const days = 2 + jobs.reduce((longest, { sla }) => Math.max(longest, sla.dayOffset), 0);
  return [{ jobIds: jobs.map(({ id }) => id), endedSinceMs: checkedUntilMs - days * DAY }];
}

/** A chain is resumed from its root, and each link whose completion has been forgotten would run again. */
async function neededByOpenDates({ app: { jobs, settings }, store }: Services): Promise<Spared[]> {
  const chainFrom = (id: string): string[] => [id, ...jobs.childrenOf(id).flatMap(chainFrom)];
  const chains = jobs.runnable.filter(({ trigger }) => trigger.kind !== 'after').map(({ id }) => chainFrom(id));
  const chainOf = new Map(chains.flatMap((chain) => chain.map((id) => [id, chain] as const)));
  // Under `undefined` are the dates of chains that cannot be traced, because a document is broken or gone.
  const dates = new Map<string[] | undefined, Set<string>>();
  for (const { jobId, businessDate, isChained, isRunning } of await store.retention.openDates(settings.appName)) {
    const chain = chainOf.get(jobId);
    if (chain ? chain.length > 1 || isRunning : isChained)
      dates.set(chain, (dates.get(chain) ?? new Set<string>()).add(businessDate));
  }
  return [...dates].map(([jobIds, businessDates]) => ({ jobIds, businessDates: [...businessDates] }));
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
  const { appName } = app.settings;
  const nowMs = await store.cluster.now();
  const spared = [...(await awaitedBySla(services, nowMs)), ...(await neededByOpenDates(services))];
  // Whoever has waited for a run still has to read how it ended.
  const beforeMs = Math.max(Math.min(cutoffMs, nowMs - MINUTE), 0);
  await inBatches(services, () => store.retention.removeExecutions(appName, beforeMs, spared, forgetSkips));
  // An SLA alert is its own record of having been raised, so it outlasts the sweep's look back.
  await inBatches(services, () => store.retention.removeAlerts(appName, beforeMs, nowMs - LONGEST_LOOK_BACK_MS));
}
