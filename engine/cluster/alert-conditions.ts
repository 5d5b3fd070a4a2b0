import { type Code, codes } from '../../adapters/errors/codes.ts';
import { alertKey, type NewAlert } from '../../adapters/store/alerts.ts';
import type { TroubleCounts } from '../../adapters/store/troubles.ts';
import { raiseAlerts, type Services } from '../runs/services.ts';

const NEWEST_EXECUTIONS = 200;
// Among fewer, one failure would be a rate. It has an alert of its own.
const FEWEST_EXECUTIONS = 20;
const CHECKED: readonly Code[] = [codes.failureRate, codes.deadNotifications, codes.deadLetters, codes.keptDuplicates];

function standing(code: Code, payload: Readonly<Record<string, string>>, message: string): NewAlert {
  return { source: 'ops.alert', code, subject: Object.values(payload), message, payload, isStanding: true };
}

function failureRate({ executions }: TroubleCounts, warnPercent: number): NewAlert[] {
  const total = [...executions.values()].reduce((sum, n) => sum + n, 0);
  const failed = executions.get('FAILED') ?? 0;
  if (failed === 0 || total < FEWEST_EXECUTIONS || failed * 100 < total * warnPercent) return [];
  const message = `${failed} of the newest ${total} executions have failed, which is ${warnPercent}% or more. See daybook job history.`;
  return [standing(codes.failureRate, {}, message)];
}

function lostMessages({ deadNotifications, deadLetters, duplicates }: TroubleCounts): NewAlert[] {
  const advice = (total: number, noun: string): string =>
    `(${total} when first seen). Find them with daybook ${noun} list, and replay or discard them.`;
  return [
    ...[...deadNotifications].map(([channel, total]) =>
      standing(
        codes.deadNotifications,
        { channel },
        `Channel '${channel}' has dead notifications ${advice(total, 'outbox')}`,
      ),
    ),
    ...[...deadLetters].map(([consumer, total]) =>
      standing(codes.deadLetters, { consumer }, `Consumer '${consumer}' has dead letters ${advice(total, 'events')}`),
    ),
    ...[...duplicates].map(([consumer, total]) => {
      const message = `Consumer '${consumer}' has skipped messages that repeat a key with another payload ${advice(total, 'events')}`;
      return standing(codes.keptDuplicates, { consumer }, message);
    }),
  ];
}

/** Raises the standing alerts whose conditions hold, and clears those whose conditions no longer do. */
export async function checkConditions(services: Services): Promise<void> {
  const { app, store } = services;
  const { appName } = app.settings;
  // Read first, or one that another node raises after the count would be cleared, and then sent again.
  const raised = (await store.alerts.standing(appName)).filter(({ code }) => CHECKED.includes(code));
  const counts = await store.troubles.count(appName, NEWEST_EXECUTIONS);
  const alerts = [...failureRate(counts, app.alerts.failureWarnPercent), ...lostMessages(counts)];
  const unraised = new Map(alerts.map((alert) => [alertKey(appName, alert), alert]));
  for (const { key } of raised) if (!unraised.delete(key)) await store.alerts.clear(key);
  await raiseAlerts(services, [...unraised.values()]);
}
