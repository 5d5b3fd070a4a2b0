import { codes } from '../../adapters/errors/codes.ts';
import type { Site } from '../app/site.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { Path } from '../expressions/syntax.ts';
import type { StepScope } from '../jobs/load-sql.ts';
import { loadGuard } from './load-guard.ts';
import { loadResponse } from './load-response.ts';
import { type Http, type Route, sqlSourcesOf } from './route.ts';
import { type Address, checkAddress } from './route-address.ts';
import type { RouteDocument } from './route-schema.ts';

type Work = Pick<Route, 'rules' | 'steps' | 'paths'>;

const namesTenant = ([root, name]: Path): boolean =>
  root === 'tenant' || (root === 'principal' && /^(?:tenantId|claim)$/.test(name ?? ''));

function checkTenancy(work: Work, hasCaller: boolean, { tenancy, datasource }: StepScope, site: Site): void {
  const { resolver } = tenancy;
  if (!resolver) {
    if (work.paths.some(([root]) => root === 'tenant'))
      site.error(codes.tenantNeeded, "'tenant.id' can never have a value, because tenancy.enabled is not true.");
    return;
  }
  if (resolver.type === 'claim' && resolver.isRequired && !hasCaller)
    site.error(codes.tenantNeeded, "The tenant is a token's claim and is required, and this route takes no token.");
  const binds = sqlSourcesOf(work).flatMap(({ template }) => template.references.map(({ path }) => path));
  if (!tenancy.isIsolated && datasource === MAIN && !binds.some(namesTenant)) {
    const text = "Tenants share this route's tables, and its SQL never binds tenant.id.";
    site.findings.warning(codes.tenantUnfiltered, text, site.place());
  }
}

/** The HTTP side of a command or webhook, whose `work` has been read. */
export function loadEndpoint(route: RouteDocument, address: Address, work: Work, scope: StepScope, site: Site): Http {
  site.attempt(() => checkAddress(address));
  const { hasCaller, ...guard } = loadGuard(route, address.path, scope.security, site);
  const response = loadResponse(route, scope.context, site);
  const paths = [...work.paths, ...response.paths];
  if (!hasCaller && paths.some(([root]) => root === 'principal'))
    site.error(codes.noCaller, "The route takes no token, so 'principal' has no value. Give it auth: bearer.");
  checkTenancy({ ...work, paths }, hasCaller, scope, site);
  return { ...address, ...guard, respond: response.respond, responsePaths: response.paths };
}
