import type { Entry, NewEntry } from '../../adapters/store/queue.ts';
import { listTenants } from '../tenants/list-tenants.ts';
import type { Occasion } from './run-request.ts';
import { keyOfJob, type Services } from './services.ts';
import { recordUnrun, type Started } from './start-run.ts';
import { failingOnRecord, NO_PARAMS, startTriggered } from './triggered-runs.ts';

function occasionOf({ store: { queue } }: Services, entry: Entry): Occasion {
  const { key, businessDate, triggerType, sourceId, purpose, scope, dueMs } = entry;
  // Each tenant's completion has left an entry, and one run answers them all.
  const others = scope === 'fanIn' ? [queue.dropChained(key, businessDate)] : [];
  const fireMs = triggerType === 'schedule' ? dueMs : undefined;
  return { key, businessDate, triggerType, sourceId, purpose, fireMs, claim: [queue.take(entry), ...others] };
}

/** Takes an entry off the queue as a SKIPPED execution. */
export function skipEntry(services: Services, entry: Entry, reason: string): Promise<Started | undefined> {
  return recordUnrun(services, { ...occasionOf(services, entry), params: NO_PARAMS }, 'overlap', reason);
}

async function fanOut(services: Services, entry: Entry): Promise<Started | undefined> {
  const { queue, records } = services.store;
  const tenants = await listTenants(services);
  if (tenants.length === 0) return skipEntry(services, entry, 'The registry lists no tenant.');
  const entries = tenants.map((tenant): NewEntry => ({ ...entry, key: { ...entry.key, tenant }, scope: 'one' }));
  await records.tryWrite([queue.take(entry), ...queue.add(entries)]);
  return undefined;
}

/** The per-tenant jobs that lead to a job, one after another, the earliest first. */
function tenantAncestors(services: Services, jobId: string): string[] {
  const { jobs } = services.app;
  const { trigger } = jobs.get(jobId);
  if (trigger.kind !== 'after' || !jobs.get(trigger.jobId).isPerTenant) return [];
  return [...tenantAncestors(services, trigger.jobId), trigger.jobId];
}

/**
 * Whether the job that an entry's job follows has completed for every tenant, and has nothing more to come. When a
 * date is run again, a tenant's old completion stands while its new run is still further up the chain.
 */
export async function haveAllTenantsCompleted(services: Services, { key, businessDate }: NewEntry): Promise<boolean> {
  const { queue, executions } = services.store;
  const ancestors = tenantAncestors(services, key.jobId);
  const tenants = await listTenants(services);
  // In the order that work moves, from the queue to the executions and down the chain, so that none slips past.
  for (const jobId of ancestors) {
    if ((await queue.count(keyOfJob(services, jobId), businessDate)) > 0) return false;
    const completions = await executions.completions(key.app, [jobId], businessDate);
    const isLatest = new Map(completions.map((completion) => [completion.key.tenant, completion.isLatest]));
    // The parent may have been run by hand, without the jobs before it.
    const isOptional = jobId !== ancestors.at(-1);
    if (!tenants.every((tenant) => isLatest.get(tenant) ?? isOptional)) return false;
  }
  return true;
}

/** Does what an entry stands for. Undefined if that made no execution in this process. */
export function redeemEntry(
  services: Services,
  entry: Entry,
  { isUnattended }: { isUnattended: boolean },
): Promise<Started | undefined> {
  const { queue, records } = services.store;
  const occasion = occasionOf(services, entry);
  const start = (): Promise<Started | undefined> =>
    startTriggered(services, { ...occasion, waits: entry.waits, isUnattended }, async () =>
      Boolean(await queue.byId(entry.id)),
    );
  if (entry.scope === 'one') return start();
  return failingOnRecord(services, occasion, async () => {
    if (entry.scope === 'fanOut') return fanOut(services, entry);
    if (await haveAllTenantsCompleted(services, entry)) return start();
    // The last tenant to complete leaves another entry.
    await records.tryWrite([queue.take(entry)]);
    if (!isUnattended)
      services.log.info(`${entry.key.jobId} follows once every tenant has completed for ${entry.businessDate}.`);
    return undefined;
  });
}
