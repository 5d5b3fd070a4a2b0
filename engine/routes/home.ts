import type { Database } from '../../adapters/database/database.ts';
import type { Store } from '../../adapters/store/store.ts';
import { MAIN } from '../config/datasource-config.ts';
import { migrateIfBehind } from '../migrations/migrate-app.ts';
import type { Services } from '../runs/services.ts';
import { forwardingOf } from '../tenants/forward-outbox.ts';
import type { Route } from './route.ts';

/** The database in which a route's transaction commits. */
export interface Home {
  readonly database: Database;
  /** Daybook's tables there. A named datasource has none. */
  readonly store: Store | undefined;
  /** Present in a tenant's own database, whose messages are forwarded to `main`. */
  readonly away?: { readonly tenant: string; readonly main: Store } | undefined;
}

/** A tenant's own datasource replaces `main`. */
export function datasourceFor({ app }: Services, { datasource }: Route, tenant: string | undefined): string {
  return datasource === MAIN && tenant !== undefined ? app.tenancy.datasourceOf(tenant) : datasource;
}

export async function homeOf(services: Services, route: Route, tenant: string | undefined): Promise<Home> {
  const { store, datasources } = services;
  const name = datasourceFor(services, route, tenant);
  if (name === MAIN) return { database: store.records.database, store };
  if (route.datasource !== MAIN || tenant === undefined)
    return { database: await datasources.database(name), store: undefined };
  await migrateIfBehind(services, tenant);
  const own = await datasources.tenantStore(name);
  const away = (await forwardingOf(services, tenant, own)) && { tenant, main: store };
  return { database: own.records.database, store: own, away };
}
