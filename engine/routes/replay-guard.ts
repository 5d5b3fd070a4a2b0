import type { Transaction } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { digest } from '../../adapters/store/records.ts';
import type { WebhookDeliveries } from '../../adapters/store/webhook-deliveries.ts';
import { MAIN, tenantDatasource } from '../config/datasource-config.ts';
import type { Services } from '../runs/services.ts';
import type { SignedDelivery } from '../security/webhook-signature.ts';
import type { Home } from './home.ts';
import type { HttpRequest } from './read-request.ts';
import type { Endpoint } from './route.ts';

interface Destination {
  readonly route: Endpoint;
  readonly request: HttpRequest;
  readonly tenant: string | undefined;
  readonly home: Home;
}

const replayed = (): DaybookError => new DaybookError(codes.replayedWebhook, 'This delivery has been seen before.');

/** Returns what marks a delivery as done, in the transaction of its work. */
export async function guardAgainstReplay(
  { app, store, datasources }: Services,
  { provider, signature, id, expiresMs }: SignedDelivery,
  { route, request, tenant, home }: Destination,
): Promise<(tx: Transaction) => Promise<void>> {
  const sender = [app.settings.appName, provider];
  // A signature covers neither the id nor the address. It is tied to the first that it comes with, even if that
  // attempt fails, so that it cannot bring the same body in again as another delivery or for another tenant.
  const use = digest(id, route.id, request.parameters, request.query, tenant);
  if (!(await store.webhooks.tie(digest('signature', ...sender, signature), use, expiresMs))) throw replayed();

  const deliveries = home.store?.webhooks ?? (await datasources.webhookDeliveries(route.datasource));
  const key = digest('done', ...sender, tenant, route.id, id ?? signature);
  return async (tx) => {
    if (!(await deliveries.markDone(tx, key, expiresMs))) throw replayed();
  };
}

/** The datasources in which the app's webhooks leave marks. */
export function webhookDatasources({ app }: Services): string[] {
  const names = app.routes.endpoints.flatMap(({ http, datasource }) => (http.provider ? datasource : []));
  const tenants = names.includes(MAIN) ? app.tenancy.pooled.map(tenantDatasource) : [];
  return names.length > 0 ? [...new Set([MAIN, ...names, ...tenants])] : [];
}

/** Removes a batch of expired marks, and answers 0 if there are more. */
export async function pruneDeliveries({ store, datasources }: Services, name: string): Promise<number | undefined> {
  const deliveries: WebhookDeliveries = name === MAIN ? store.webhooks : await datasources.webhookDeliveries(name);
  return (await deliveries.prune()) ? 0 : undefined;
}
