import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { raw } from '../../adapters/sql/statement.ts';
import type { Job } from '../jobs/job.ts';
import type { Services } from '../runs/services.ts';
import { isTenantId, refuseUnlisted, TENANT_ID_RULE } from './tenancy.ts';

const MAX_TENANTS = 100_000;

/** `patienceMs` is how long an outage is waited out. */
export async function listTenants(
  { app, store }: Services,
  { patienceMs }: { patienceMs?: number } = {},
): Promise<readonly string[]> {
  const { source } = app.tenancy;
  if (!source || 'ids' in source) return source?.ids ?? [];
  const options = { timeoutSeconds: app.settings.timeoutSeconds, readOnly: true };
  try {
    const { rows } = await store.records.retrying(
      () =>
        store.records.database.bookkeeping.use((connection) =>
          connection.transaction(options, (tx) => tx.execute(raw(source.query), { maxRows: MAX_TENANTS + 1 })),
        ),
      patienceMs,
    );
    const ids = rows.map(([id]) => id ?? '');
    if (ids.length > MAX_TENANTS) throw new RangeError(`it returns more than ${MAX_TENANTS} rows`);
    if (!ids.every(isTenantId)) throw new RangeError(`it must return ids of ${TENANT_ID_RULE}`);
    return [...new Set(ids)];
  } catch (error) {
    // The store words a failure as one of its own tables.
    const cause = error instanceof DaybookError && error.code === codes.storeFailed ? error.cause : error;
    const text = `The tenants could not be listed by tenancy.registry.sql: ${messageOf(cause).replace(/\.$/, '')}.`;
    throw new DaybookError(codes.tenantsUnreadable, text, { place: app.config.placeOf('tenancy.registry.sql'), cause });
  }
}

/** Checks the tenant that a caller has named for a job, or has left out. */
export async function checkTenant(services: Services, job: Job, tenant: string | undefined): Promise<void> {
  if (tenant === undefined) {
    if (job.isPerTenant && !job.tenantUse)
      services.log.warn(`${job.id} is a perTenant job and no tenant is named, so it runs once, without one.`);
    return;
  }
  if (!job.isPerTenant)
    throw new DaybookError(codes.badRequest, `${job.id} is not a perTenant job, so it takes no tenant.`);
  refuseUnlisted(tenant, await listTenants(services));
}
