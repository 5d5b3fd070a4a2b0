import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { Site } from '../app/site.ts';
import { isUnset } from '../config/placeholders.ts';
import type { Policy } from '../security/policies.ts';
import type { Access } from '../security/route-defaults.ts';
import type { Security } from '../security/security.ts';
import type { Guard } from './route.ts';
import type { RouteDocument } from './route-schema.ts';

/** Reads settings that a route depends on. Their fault is reported at the route, which it blocks. */
function needed<T>(site: Site, read: () => T): T | undefined {
  try {
    return read();
  } catch (cause) {
    if (!(cause instanceof DaybookError)) throw cause;
    const problem = new DaybookError(cause.code, `The route is not served. ${cause.text}`, { place: site.place() });
    site.findings.all.push({ severity: 'error', problem, isOnlyHere: isUnset(cause) });
    return undefined;
  }
}

function accessOf(written: Access, security: Security, path: string): Access {
  if (written.auth === 'public' || (written.auth && written.policy)) return written;
  const defaults = security.defaultsFor(path);
  return { auth: written.auth ?? defaults.auth, policy: written.policy ?? defaults.policy };
}

function loadPolicy(id: string | undefined, security: Security, site: Site): Policy {
  if (id === undefined) {
    site.findings.warning(codes.noPolicy, 'The route has no policy, so any valid token may call it.', site.place());
    return () => true;
  }
  const policy = security.policy(id);
  if (policy) return policy;
  const text = `There is no policy '${id}' under tesseraql.security.policies, so every caller is refused.`;
  site.findings.toleratedError(codes.unknownPolicy, text + suggestion(id, security.policyIds), site.place());
  return () => false;
}

function loadProvider({ webhook }: RouteDocument, security: Security, site: Site): Guard['provider'] {
  const name = webhook?.provider;
  if (name) return needed(site.at('provider'), () => security.webhookProvider(name));
  return site.error(codes.noWebhookProvider, 'A webhook route needs webhook.provider, whose secret signs its calls.');
}

/** Who may call a route. Where that cannot be enforced there is an error, which keeps the route from being served. */
export function loadGuard(
  route: RouteDocument,
  path: string,
  security: Security,
  routeSite: Site,
): Guard & { readonly hasCaller: boolean } {
  const site = routeSite.at('security');
  const isWebhook = route.recipe === 'webhook';
  const provider = isWebhook ? loadProvider(route, security, routeSite.at('webhook')) : undefined;
  const access = needed(site, () => accessOf(route.security ?? {}, security, path));
  if (!access) return { hasCaller: true };

  const { auth = isWebhook ? 'public' : undefined, policy } = access;
  if (auth === 'bearer') {
    const allows = needed(site.at('policy'), () => loadPolicy(policy, security, site.at('policy')));
    const tokens = needed(site.at('auth'), () => security.tokens());
    return { provider, bearer: allows && tokens && { tokens, allows }, hasCaller: true };
  }
  if (auth === undefined)
    site.error(
      codes.noAuth,
      'The route is not served until it says who may call it. Set security.auth to bearer or public.',
    );
  else if (auth !== 'public')
    site
      .at('auth')
      .error(codes.unsupported, `The route is not served: Daybook has auth bearer and public, and no '${auth}'.`);
  else if (policy !== undefined)
    site.at('policy').error(codes.noAuth, `The route is not served: policy '${policy}' needs auth: bearer.`);
  return { provider, hasCaller: auth !== 'public' };
}
