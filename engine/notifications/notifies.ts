import type { App } from '../app/app.ts';

/** Whether an app declares a channel or addresses one. It may do the second without the first. */
export function notifies({ notifications, alerts, jobs, routes }: App): boolean {
  return (
    notifications.names.length > 0 ||
    alerts.channel !== undefined ||
    jobs.runnable.some(({ steps }) => steps.some(({ notify }) => notify)) ||
    routes.runnable.some((route) => route.notifications.size > 0)
  );
}
