import type { Alert } from '../../adapters/store/alerts.ts';
import { instant } from '../runs/reports.ts';
import type { Services } from '../runs/services.ts';
import { recheckCalendars } from './standing-alerts.ts';

export type AlertReport = Omit<Alert, 'key' | 'raisedMs'> & { readonly raisedAt: string };

/** All that stand, and then the newest `limit` of the others. */
export async function listAlerts(services: Services, limit: number): Promise<AlertReport[]> {
  const { store, app } = services;
  await recheckCalendars(services);
  const alerts = [
    ...(await store.alerts.standing(app.settings.appName)),
    ...(await store.alerts.past(app.settings.appName, limit)),
  ];
  return alerts.map(({ key: _, raisedMs, ...alert }) => ({ ...alert, raisedAt: instant(raisedMs) }));
}
