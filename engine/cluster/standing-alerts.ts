import { codes } from '../../adapters/errors/codes.ts';
import { alertKey, type NewAlert } from '../../adapters/store/alerts.ts';
import { documentFindings } from '../app/app.ts';
import { EVERY_DAY, resolveDays, resolveDaysOnRecord } from '../calendars/resolve-days.ts';
import { scheduleOf } from '../jobs/job.ts';
import { raiseAlerts, type Services } from '../runs/services.ts';

/** As a node starts: its documents' errors replace those that stand, and its undeclared calendars are added. */
export async function alertOnDocuments(services: Services): Promise<void> {
  const { app, store, log } = services;
  const { appName } = app.settings;
  const alerts = documentFindings(app)
    .filter(({ severity, isTolerated }) => severity === 'error' && !isTolerated)
    .map(
      ({ problem: { message } }): NewAlert => ({
        source: 'ops.alert',
        code: codes.brokenDocument,
        subject: [message],
        message,
        isStanding: true,
      }),
    );
  const current = new Set(alerts.map((alert) => alertKey(appName, alert)));
  for (const { code, key, message } of await store.alerts.standing(appName)) {
    if (current.has(key)) log.warn(`${code}: ${message}`);
    else if (code === codes.brokenDocument) await store.alerts.clear(key);
  }
  await raiseAlerts(services, alerts);

  for (const job of app.jobs.runnable) {
    if (scheduleOf(job)?.calendars.some((name) => !app.calendars.find(name))) await resolveDaysOnRecord(services, job);
  }
}

/** Clears the alerts of calendars that can be had again, without waiting for their jobs' next firings. */
export async function recheckCalendars(services: Services): Promise<void> {
  const { app, store } = services;
  const alerts = (await store.alerts.standing(app.settings.appName)).filter(
    ({ code }) => code === codes.calendarUnusable,
  );
  // Together, so that the jobs of one calendar share one read of its table.
  const days = await Promise.all(
    alerts.map(({ payload }) => {
      const job = app.jobs.find(String(payload.jobId));
      return job ? resolveDays(services, job) : EVERY_DAY;
    }),
  );
  for (const [i, { key }] of alerts.entries()) if (!days[i]?.problem) await store.alerts.clear(key);
}
