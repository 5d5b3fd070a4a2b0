import { createEventApp } from '../support/events.ts';
import { withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { startHttpReceiver } from '../support/receivers.ts';

export const mailChannel = ({ host, port }) => ({
  type: 'mail',
  host,
  port,
  from: 'ledger@example.com',
  to: 'books@example.com',
  subject: 'Order [(${payload.n})]',
  template: 'order.txt',
});

/** A step that sends `{ n: params.n }`. */
export const telling = (rest) => ({ id: 'tell', notify: { channel: 'hook', payload: { n: 'params.n' }, ...rest } });

/**
 * An event app with a webhook channel `hook`, whose receiver is `app.hook`, and a job for each of `jobs`. The job `tell`
 * has the one step `telling()`.
 */
export async function createNotifyingApp({ consumers = {}, jobs, channels, alerts, config, files, ...options } = {}) {
  const hook = await startHttpReceiver();
  const documents = Object.entries({ tell: { pipeline: [telling()] }, ...jobs });
  const app = await createEventApp(consumers, {
    ...options,
    config: {
      ...config,
      http: { outbound: { allowedHosts: [hook.host], ...config?.http?.outbound } },
      notifications: { channels: { hook: { type: 'webhook', url: hook.url }, ...channels }, ...(alerts && { alerts }) },
    },
    files: Object.assign(
      { 'order.txt': 'Order [(${payload.n})] has been placed.' },
      ...documents.map(([id, document]) => withFiles(id, document)),
      files,
    ),
  });
  /** The notifications, oldest first, as `<status> <attempts>`. */
  const outbox = async () =>
    (
      await app.query(
        "select status || ' ' || attempts from tql_outbox_event where queue = 'send' order by outbox_number",
      )
    ).flat();
  return Object.assign(app, {
    hook,
    outbox,
    /** The bodies of the calls to `hook`. */
    received: () => hook.requests.map(({ body }) => JSON.parse(body)),
    untilOutbox: (...rows) =>
      until(async () => String(await outbox()) === String(rows), { timeoutMs: 30_000, intervalMs: 20 }).catch(
        async () => {
          throw new Error(`The outbox holds ${await outbox()}, not ${rows}. ${app.logged.join(' ')}`);
        },
      ),
    /** Adds notifications `{ n }` as another process would. */
    enqueue: (total, channel = 'hook', appName = 'ledger') =>
      app.query(`insert into tql_outbox_event
          (queue, event_id, app_name, source, channel, payload_json, status, attempts, created_at, due_at)
        select 'send', gen_random_uuid(), '${appName}', 'test', '${channel}', json_build_object('n', n), 'PENDING', 0,
          clock_timestamp(), clock_timestamp() from generate_series(1, ${total}) n`),
  });
}

/** Makes a receiver keep its calls waiting. The returned function answers them, and all later ones. */
export function stall(receiver) {
  const waiting = [];
  receiver.respond = (response) => waiting.push(response);
  return (status = 200) => {
    receiver.respond = undefined;
    for (const response of waiting) response.writeHead(status).end();
  };
}

/** For a test that moves the database's clock, which wakes nobody. */
export const POLLING = { outbox: { dispatch: { fixedDelay: '25ms' } } };
