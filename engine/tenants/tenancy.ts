import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { Config } from '../config/config.ts';
import { type DatasourceConfig, MAIN, tenantDatasource } from '../config/datasource-config.ts';
import { readTenantResolver, type TenantResolver } from './resolve-tenant.ts';

export const TENANT_ID_RULE = "1 to 200 characters, without control characters, and not '*'";

export const isTenantId = (id: string): boolean => /^\P{Cc}{1,200}$/u.test(id) && id.trim() !== '' && id !== '*';

export function refuseUnlisted(tenant: string, tenants: readonly string[]): void {
  if (tenants.includes(tenant)) return;
  const text = `There is no tenant '${String(tenant).slice(0, 80)}'.${suggestion(String(tenant), tenants)}`;
  throw new DaybookError(codes.unknownTenant, text);
}

/** Who the tenants are, and where their data is. */
export class Tenancy {
  /** The ids, or the query on `main` that gives them. Undefined for an app without tenants. */
  readonly source: { readonly ids: readonly string[] } | { readonly query: string } | undefined;
  /** Those that have a datasource of their own. */
  readonly pooled: readonly string[];
  /** Each tenant has to have one. */
  readonly isIsolated: boolean;
  /** Undefined where requests have no tenants. */
  readonly resolver: TenantResolver | undefined;

  constructor(config: Config, { tenants: pooled }: DatasourceConfig) {
    const mode = config.choice('tenancy.mode', ['shared-schema', 'schema-per-tenant', 'database-per-tenant']);
    const listed = config.list('tenancy.tenants');
    const query = config.text('tenancy.registry.sql')?.trim();
    for (const [key, ids = []] of [
      ['tenancy.tenants', listed],
      ['tenancy.datasources', pooled],
    ] as const) {
      if (!ids.every(isTenantId)) throw config.error(codes.badValue, key, `must have ids of ${TENANT_ID_RULE}`);
    }
    this.pooled = pooled;
    this.isIsolated = mode !== 'shared-schema';
    this.resolver = readTenantResolver(config);
    if (listed?.length) this.source = { ids: [...new Set(listed)] };
    else if (query) this.source = { query };
    else this.source = pooled.length > 0 ? { ids: pooled } : undefined;
  }

  /** What stands in for `main` in a tenant's runs. */
  datasourceOf(tenant: string): string {
    if (this.pooled.includes(tenant)) return tenantDatasource(tenant);
    if (!this.isIsolated) return MAIN;
    if (this.source && 'ids' in this.source) refuseUnlisted(tenant, this.source.ids);
    throw new DaybookError(
      codes.tenantWithoutPool,
      `Tenant '${tenant}' has no datasource, and tenancy.mode gives each its own. Declare tenancy.datasources.${tenant}.`,
    );
  }
}
