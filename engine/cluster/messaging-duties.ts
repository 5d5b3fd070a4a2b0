import { EMPTY, filter, merge, NEVER, type Observable, share, throttleTime } from 'rxjs';
import { SIGNAL_WINDOW_MS } from '../../adapters/store/messages/limits.ts';
import { openTransport } from '../../adapters/transports/transports.ts';
import { selfTimedSweeps$ } from '../../streams/sweeps.ts';
import { HOUR, SECOND } from '../../streams/time/units.ts';
import { withEchoes$ } from '../../streams/wake-ups.ts';
import { MAIN } from '../config/datasource-config.ts';
import { LONGEST_TIMER_MS } from '../config/settings.ts';
import { ConsumerWorker } from '../consumers/worker.ts';
import { type Signal, signals$ } from '../messages/listen.ts';
import { eventRelay } from '../messages/relay.ts';
import { NotificationDispatcher } from '../notifications/dispatcher.ts';
import { notifies } from '../notifications/notifies.ts';
import { pruneDeliveries, webhookDatasources } from '../routes/replay-guard.ts';
import type { Services } from '../runs/services.ts';
import { forwardedTenants, forwardOutbox } from '../tenants/forward-outbox.ts';
import { type Post, tracked, troubleLog } from './post.ts';

// The later ones are for a commit that was slow to reach the disk.
const ECHOES_MS = [1.5 * SIGNAL_WINDOW_MS, 100, SECOND];
const DISPATCH_GAP_MS = 100;
const AFTER_TROUBLE_MS = SECOND;

/** Sends notifications, relays events, and works for consumers. `commits$` tells of this process's own outbox writes. */
export function messagingDuties$(
  services: Services,
  post: Post,
  commits$: Observable<string | undefined>,
): Observable<unknown> {
  const { app, store } = services;
  const { channels, backstopMs, dispatchMs } = app.messaging;
  // Another process cannot signal on the embedded database, and asking it costs little.
  const pollMs = app.datasources.isEmbedded(MAIN) ? Math.min(backstopMs, SECOND) : backstopMs;
  const transport = openTransport([...channels.values()].includes('pg-notify') ? 'pg-notify' : 'db-poll', store);
  const heard$: Observable<Signal> = transport.push ? signals$(services, transport.push).pipe(share()) : NEVER;
  const heardOf$ = (wanted: Signal): Observable<unknown> => heard$.pipe(filter((signal) => signal === wanted));
  const outboxWakeUps$ = merge(commits$, withEchoes$(heardOf$('outbox'), ECHOES_MS));

  const duty$ = (
    name: string,
    intervalMs: number,
    work: () => Promise<number | undefined>,
    wakeUps$: Observable<unknown>,
  ): Observable<unknown> => {
    const onError = troubleLog(services, name);
    const sweep = (): Promise<number | undefined> =>
      work().catch((error) => {
        onError(error);
        return AFTER_TROUBLE_MS;
      });
    return selfTimedSweeps$(intervalMs, () => tracked(services, sweep()), wakeUps$);
  };

  const workers = app.routes.consumers.map((route) => new ConsumerWorker(services, post, route));
  const relay = eventRelay(services, transport, post.clock, workers);

  const dispatcher = new NotificationDispatcher(services, troubleLog(services, 'Recording a notification'));
  const dispatch = (): Promise<number | undefined> => dispatcher.dispatch();
  // Most wake-ups are for events.
  const fewerWakeUps$ = outboxWakeUps$.pipe(
    throttleTime(DISPATCH_GAP_MS, undefined, { leading: true, trailing: true }),
  );
  // An app that does not notify looks once, for what an earlier version of it has left.
  const [sendPollMs, sendWakeUps$] = notifies(app)
    ? [Math.min(pollMs, dispatchMs), merge(fewerWakeUps$, heardOf$('consumers'))]
    : [LONGEST_TIMER_MS, NEVER];

  return merge(
    duty$('Sending notifications', sendPollMs, dispatch, merge(sendWakeUps$, dispatcher.room$)),
    channels.size > 0 ? duty$('Relaying events', Math.min(pollMs, dispatchMs), relay, outboxWakeUps$) : EMPTY,
    ...forwardedTenants(app).map((tenant) =>
      duty$(
        `Forwarding the messages of tenant '${tenant}'`,
        Math.min(backstopMs, dispatchMs),
        () => forwardOutbox(services, tenant),
        commits$.pipe(filter((owner) => owner === tenant)),
      ),
    ),
    ...webhookDatasources(services).map((name) =>
      duty$(`Pruning webhook deliveries in '${name}'`, HOUR, () => pruneDeliveries(services, name), NEVER),
    ),
    ...workers.map((worker) =>
      duty$(`Consuming for ${worker.name}`, pollMs, () => worker.drain(), merge(worker.news$, heardOf$('consumers'))),
    ),
  );
}
