import type { Execution } from '../../adapters/store/executions.ts';
import type { NewEntry, Scope } from '../../adapters/store/queue.ts';
import type { App } from '../app/app.ts';

type Parent = Pick<Execution, 'id' | 'key' | 'businessDate' | 'purpose'>;

function scopeOf({ jobs }: App, { key }: Parent, childId: string): Scope {
  const isChildPerTenant = jobs.find(childId)?.isPerTenant;
  if (key.tenant !== undefined) return isChildPerTenant === false ? 'fanIn' : 'one';
  // A per-tenant parent that was run without a tenant passes that on.
  return isChildPerTenant && !jobs.find(key.jobId)?.isPerTenant ? 'fanOut' : 'one';
}

/** The runs that become due when an execution completes. */
export function chainedEntries(app: App, parent: Parent, waits = false): NewEntry[] {
  const { id: sourceId, key, businessDate, purpose } = parent;
  return (purpose === 'skippedOnly' ? [] : app.jobs.childrenOf(key.jobId)).map((jobId) => {
    const scope = scopeOf(app, parent, jobId);
    const tenant = scope === 'one' ? key.tenant : undefined;
    return { key: { app: key.app, jobId, tenant }, businessDate, triggerType: 'after', sourceId, scope, waits };
  });
}
