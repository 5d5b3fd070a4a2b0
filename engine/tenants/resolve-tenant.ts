import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { textOf } from '../../adapters/values/structured.ts';
import type { Config } from '../config/config.ts';
import { claimOf, type Principal } from '../security/principal.ts';

const DEFAULT_SOURCES = { header: 'X-Tenant-Id', claim: 'tenantId', host: '' };
const SLOT = '{tenant}';

/** Where a request names its tenant. */
export interface TenantResolver {
  readonly type: keyof typeof DEFAULT_SOURCES;
  readonly source: string;
  readonly isRequired: boolean;
}

/** Undefined where requests have no tenants. */
export function readTenantResolver(config: Config): TenantResolver | undefined {
  if (!config.boolean('tenancy.enabled', false)) return undefined;
  const type = config.choice('tenancy.resolver.type', ['header', 'claim', 'host']);
  const source = config.text('tenancy.resolver.source')?.trim() || DEFAULT_SOURCES[type];
  if (type === 'host' && source.split(SLOT).length !== 2)
    throw config.error(codes.badValue, 'tenancy.resolver.source', `must be a host such as ${SLOT}.example.com`);
  const isRequired = config.boolean('tenancy.required', true);
  return { type, source: type === 'claim' ? source : source.toLowerCase(), isRequired };
}

function tenantInHost(pattern: string, header = ''): string | undefined {
  const [before = '', after = ''] = pattern.split(SLOT);
  const host = header.toLowerCase().replace(/\.?(?::\d*)?$/, '');
  const label = host.slice(before.length, host.length - after.length);
  return host === before + label + after && !label.includes('.') ? label : undefined;
}

function claimedTenant({ type, source }: TenantResolver, principal: Principal): string | undefined {
  const isOwnClaim = type === 'claim' && source !== DEFAULT_SOURCES.claim;
  const claim = isOwnClaim ? claimOf(principal.claim, source.replace(/^claim\./, '')) : null;
  return claim === null ? (principal.tenantId ?? undefined) : textOf(claim);
}

/** The tenant that a request is for. A token that names one is good for no other. */
export function resolveTenant(
  resolver: TenantResolver,
  header: (name: string) => string | undefined,
  principal: Principal | undefined,
): string | undefined {
  const { type, source, isRequired } = resolver;
  const claimed = principal && claimedTenant(resolver, principal);
  const asked =
    (type === 'header' ? header(source) : type === 'host' && tenantInHost(source, header('host'))) || undefined;
  if (claimed !== undefined && asked !== undefined && claimed !== asked)
    throw new DaybookError(codes.otherTenant, "The request is for another tenant than its token's.");
  const tenant = claimed ?? asked;
  if (tenant === undefined && isRequired) throw new DaybookError(codes.tenantNeeded, 'The request names no tenant.');
  return tenant;
}
