import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { SECOND } from '../../streams/time/units.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { Services } from '../runs/services.ts';
import type { Principal } from '../security/principal.ts';
import { verifySignature } from '../security/webhook-signature.ts';
import { KnownTenants } from '../tenants/known-tenants.ts';
import { resolveTenant } from '../tenants/resolve-tenant.ts';
import { Admission } from './admission.ts';
import { bindRequest } from './bind-request.ts';
import { errorAnswer } from './error-answer.ts';
import { datasourceFor, homeOf } from './home.ts';
import { Pipeline } from './pipeline.ts';
import { type HttpRequest, headerText, readRequest, refuseFlaws } from './read-request.ts';
import { guardAgainstReplay } from './replay-guard.ts';
import type { Answer, Endpoint, Guard } from './route.ts';
import { runCommand } from './run-command.ts';

async function authorise({ tokens, allows }: NonNullable<Guard['bearer']>, request: HttpRequest): Promise<Principal> {
  const principal = await tokens.authenticate(request.headers.authorization);
  if (allows(principal)) return principal;
  throw new DaybookError(codes.forbidden, "The route's policy does not let this caller in.");
}

/** Takes an app's HTTP requests from their guards to their answers. */
export class Reception {
  readonly #services: Services;
  readonly #pipelines: ReadonlyMap<Endpoint, Pipeline>;
  readonly #admission: Admission;
  readonly #tenants: KnownTenants;
  readonly #quietUntil = new Map<Endpoint, number>();

  constructor(services: Services) {
    const { routes, settings, requestLimits } = services.app;
    this.#services = services;
    this.#pipelines = new Map(routes.endpoints.map((route) => [route, new Pipeline(route, settings.timeoutSeconds)]));
    this.#admission = new Admission(requestLimits);
    this.#tenants = new KnownTenants(services);
  }

  /** Never rejects. */
  async answer(route: Endpoint, request: HttpRequest): Promise<Answer> {
    try {
      return await this.#serve(route, request);
    } catch (error) {
      const answer = errorAnswer(error);
      if (answer.status >= 500) this.#report(route, answer, error);
      return answer;
    }
  }

  async #serve(route: Endpoint, request: HttpRequest): Promise<Answer> {
    const services = this.#services;
    const { provider, bearer } = route.http;
    const { resolver } = services.app.tenancy;
    const delivery = provider && verifySignature(provider, request.headers, request.body, Date.now());
    const principal = bearer && (await authorise(bearer, request));
    const tenant = resolver && resolveTenant(resolver, (name) => headerText(request.headers, name), principal);
    if (tenant !== undefined && !this.#tenants.isSurelyKnown(tenant))
      await this.#admission.admit(MAIN, () => this.#tenants.refuseUnknown(tenant));
    const datasource = datasourceFor(services, route, tenant);

    const bound = bindRequest(route, { ...readRequest(route, request), principal, tenant }, services.log);
    refuseFlaws('input', bound.params ?? null);
    const pipeline = this.#pipelines.get(route) as Pipeline;
    return this.#admission.admit(datasource, async (refuseIfLate) => {
      const home = await homeOf(services, route, tenant);
      const first = delivery && (await guardAgainstReplay(services, delivery, { route, request, tenant, home }));
      return home.database.routes.use((connection) => {
        refuseIfLate();
        return runCommand(services, connection, { route, pipeline, home, tenant, bound, first });
      });
    });
  }

  #report(route: Endpoint, { status }: Answer, error: unknown): void {
    if (status === 503) {
      // An outage or a flood fails every request in the same way.
      if (performance.now() < (this.#quietUntil.get(route) ?? 0)) return;
      this.#quietUntil.set(route, performance.now() + SECOND);
    }
    const cause =
      error instanceof DaybookError ? error.message : `${codes.unclassified}: ${Object(error).stack ?? error}`;
    this.#services.log.warn(`${route.http.method} ${route.http.path} answered ${status}. ${cause}`);
  }
}
