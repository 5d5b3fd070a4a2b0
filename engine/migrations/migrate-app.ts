import { MAIN, tenantDatasource } from '../config/datasource-config.ts';
import type { Services } from '../runs/services.ts';
import { applyMigrations } from './apply-migrations.ts';

/** Applies the pending migrations of these datasources. Those of `main` go to each tenant's own datasource too. */
export async function migrateApp(
  { app, datasources }: Services,
  names: readonly string[],
  onApplied: (file: string, tenant?: string) => void,
): Promise<void> {
  for (const name of names) {
    await applyMigrations(app, name, await datasources.database(name), onApplied);
    for (const tenant of name === MAIN ? app.tenancy.pooled : [])
      await applyMigrations(app, name, await datasources.database(tenantDatasource(tenant)), (file) =>
        onApplied(file, tenant),
      );
  }
}

export const describeApplied = (file: string, tenant?: string): string =>
  `Applied ${file}${tenant === undefined ? '' : ` for tenant ${tenant}`}`;
