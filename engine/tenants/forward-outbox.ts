import { setTimeout as sleep } from 'node:timers/promises';
import { Forwarding } from '../../adapters/store/messages/forwarding.ts';
import type { Store } from '../../adapters/store/store.ts';
import { deliveryChange } from '../../machines/delivery.ts';
import type { App } from '../app/app.ts';
import { tenantDatasource } from '../config/datasource-config.ts';
import type { Services } from '../runs/services.ts';

// Under load, letting some messages gather saves most of the commits.
const GATHERING_MS = 5;

/** The tenants that have an outbox of their own, if the app has anything to put in one. */
export function forwardedTenants({ tenancy, messaging, routes }: App): readonly string[] {
  const hasMessages =
    messaging.channels.size > 0 || routes.runnable.some(({ notifications }) => notifications.size > 0);
  return hasMessages ? tenancy.pooled : [];
}

const forwardings = new WeakMap<Store, Promise<Forwarding | undefined>>();

/** Undefined for a tenant whose datasource turns out to be `main` itself. `own` is the store in that datasource. */
export function forwardingOf({ app, store }: Services, tenant: string, own: Store): Promise<Forwarding | undefined> {
  const known = forwardings.get(own);
  if (known) return known;
  const forwarding = new Forwarding(store, own.records, app.settings.appName, tenant);
  const found = forwarding.isCircular().then((isCircular) => (isCircular ? undefined : forwarding));
  forwardings.set(own, found);
  found.catch(() => forwardings.delete(own));
  return found;
}

/** Forwards a batch of a tenant's messages to `main`, and answers 0 if there may be more. */
export async function forwardOutbox(services: Services, tenant: string): Promise<number | undefined> {
  const own = await services.datasources.tenantStore(tenantDatasource(tenant));
  const forwarding = await forwardingOf(services, tenant, own);
  if (!(await forwarding?.forward(deliveryChange('withdraw')))) return undefined;
  services.wakeOutbox();
  await sleep(GATHERING_MS);
  return 0;
}
