import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { NewAlert } from '../../adapters/store/alerts.ts';
import { MAIN, tenantDatasource } from '../config/datasource-config.ts';
import { raiseAlerts, type Services } from '../runs/services.ts';
import { applyMigrations } from './apply-migrations.ts';
import { migratedDatasources } from './find-migrations.ts';

type OnApplied = (file: string, tenant?: string) => void;

export const describeApplied = (file: string, tenant?: string): string =>
  `Applied ${file}${tenant === undefined ? '' : ` for tenant ${tenant}`}`;

function logging({ log }: Services): OnApplied {
  return (file, tenant) => log.info(`${describeApplied(file, tenant)}.`);
}

/** Applies the migrations of `main` to a tenant's own datasource. Returns what kept it from that, if anything. */
async function migrateTenant(
  { app, datasources, unmigratedTenants }: Services,
  tenant: string,
  onApplied: OnApplied,
): Promise<DaybookError | undefined> {
  try {
    const database = await datasources.database(tenantDatasource(tenant));
    await applyMigrations(app, MAIN, database, (file) => onApplied(file, tenant));
    unmigratedTenants.delete(tenant);
    return undefined;
  } catch (cause) {
    if (!(cause instanceof DaybookError)) throw cause;
    unmigratedTenants.add(tenant);
    const text = `Tenant '${tenant}' was not migrated. ${cause.text}`;
    return new DaybookError(cause.code, app.config.redact(text), { place: cause.place, cause });
  }
}

async function clearAlerts({ app, store }: Services, isMigrated: (tenant: string) => boolean): Promise<void> {
  for (const { code, key, payload } of await store.alerts.standing(app.settings.appName))
    if (code === codes.migrationFailed && isMigrated(String(payload.tenant))) await store.alerts.clear(key);
}

/** Throws for a datasource that all share. The failures of tenants are returned, so that each tenant has its turn. */
async function migrateAll(
  services: Services,
  names: readonly string[],
  onApplied: OnApplied,
): Promise<Map<string, DaybookError>> {
  const { app, datasources } = services;
  const failures = new Map<string, DaybookError>();
  for (const name of names) {
    await applyMigrations(app, name, await datasources.database(name), onApplied);
    for (const tenant of name === MAIN ? app.tenancy.pooled : []) {
      const failure = await migrateTenant(services, tenant, onApplied);
      if (failure) failures.set(tenant, failure);
    }
  }
  await clearAlerts(services, (tenant) => !failures.has(tenant));
  return failures;
}

/** Applies these datasources' pending migrations. Those of `main` go to each tenant's own datasource too. */
export async function migrateApp(services: Services, names: readonly string[], onApplied: OnApplied): Promise<void> {
  const failures = [...(await migrateAll(services, names, onApplied)).values()];
  const last = failures.pop();
  for (const { message } of failures) services.log.warn(message);
  if (last) throw last;
}

/** As a node starts. A tenant that cannot be migrated raises an alert, and the others are served. */
export async function migrateToServe(services: Services): Promise<void> {
  const failures = await migrateAll(services, migratedDatasources(services.app), logging(services));
  const alerts = [...failures].map(
    ([tenant, { message }]): NewAlert => ({
      source: 'ops.alert',
      code: codes.migrationFailed,
      subject: [tenant],
      message,
      payload: { tenant },
      isStanding: true,
    }),
  );
  // Logged by every node that starts, not only by the first to raise them.
  for (const { message } of alerts) services.log.warn(message);
  await raiseAlerts(services, alerts, { isQuiet: true });
}

/** Before a run: a tenant that was left behind is tried again, so that no step meets an older schema. */
export async function migrateIfBehind(services: Services, tenant: string | undefined): Promise<void> {
  if (tenant === undefined || !services.unmigratedTenants.has(tenant)) return;
  const failure = await migrateTenant(services, tenant, logging(services));
  if (failure) throw failure;
  await clearAlerts(services, (alerted) => alerted === tenant);
}
