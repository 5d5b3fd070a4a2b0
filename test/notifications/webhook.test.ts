import { inspect } from 'node:util';
import { afterEach, expect, test, vi } from 'vitest';
import { startHttpReceiver } from '../support/receivers.ts';
import { openChannel, outcome, SENT } from './open-channels.ts';

async function openWebhook(settings, options) {
  const server = await startHttpReceiver();
  return { server, ...(await openChannel({ type: 'webhook', url: `${server.url}/hook`, ...settings }, options)) };
}

afterEach(() => vi.useRealTimers());

test("a webhook matches the format's signed vector, with a fresh timestamp for each attempt", async () => {
  const { server, send } = await openWebhook({ secret: 's3cret' });
  vi.useFakeTimers({ toFake: ['Date'], now: 1_800_000_000_900 });
  expect(await send({ bins: 12 })).toEqual(SENT);
  vi.advanceTimersByTime(60_000);
  await send({ bins: 12 });
  const [first, second] = server.requests;
  expect(first).toMatchObject({
    method: 'POST',
    url: '/hook',
    headers: {
      'content-type': 'application/json; charset=utf-8',
      'x-tesseraql-timestamp': '1800000000',
      'x-tesseraql-signature': 'sha256=0644210e45eb85f6f6e353152b1526dc95355a312606f659bbf59911bf1726f9',
    },
    body: '{"source":"stock.recount.tell","eventId":"e-1","app":"depot","payload":{"bins":12}}',
  });
  expect([second.headers['x-tesseraql-timestamp'], second.body]).toEqual(['1800000060', first.body]);
});

test('a webhook without a secret drops only the signature, and one whose secret is empty is not sent', async () => {
  const { server, send } = await openWebhook();
  await send();
  expect(Object.keys(server.requests[0].headers).filter((name) => name.startsWith('x-'))).toEqual([
    'x-tesseraql-timestamp',
  ]);
  const emptied = await openWebhook({ secret: '${KEY}' }, { variables: { KEY: '' } });
  expect(outcome(await emptied.send())).toMatch(/^failed TQL-YAML-1102.*secret is empty/);
});

test('numbers, nulls and text reach the wire exactly, in compact JSON', async () => {
  const { server, send } = await openWebhook();
  await send(
    '{"id": 9007199254740993,\n "sum": 1.10, "gone": null, "note": "a \\" b \\\\", "__proto__": [1e400, "東 京"]}',
  );
  expect(server.requests[0].body.split('"payload":')[1]).toBe(
    '{"id":9007199254740993,"sum":1.10,"gone":null,"note":"a \\" b \\\\","__proto__":[1e400,"東 京"]}}',
  );
});

test.each(['{"a":', '[1]', '7', 'null', '{},"app":"other"'])('the payload %s fails for good, unsent', async (json) => {
  const { server, send } = await openWebhook();
  expect(outcome(await send(json))).toMatch(/^dead TQL-BATCH-5302/);
  expect(server.requests).toEqual([]);
});

test('any 2xx is success, however large the answer', async () => {
  const { server, send } = await openWebhook({}, { outbound: { maxResponseBytes: 10 } });
  server.respond = (response) => response.writeHead(202).end('x'.repeat(100_000));
  expect(await send()).toEqual(SENT);
});

test.each([
  [{ type: 'bearer', token: '${secret.env.KEY}' }, 'authorization', 'Bearer k-123'],
  [{ type: 'basic', username: 'zoë', password: '${KEY}' }, 'authorization', 'Basic em/DqzprLTEyMw=='],
  [{ type: 'header', header: 'X-Api-Key', value: '${KEY}' }, 'x-api-key', 'k-123'],
])('the credential %j is resolved at each send', async (partner, header, value) => {
  const { server, send, variables } = await openWebhook(
    { credential: 'partner' },
    { outbound: { credentials: { partner } } },
  );
  expect(outcome(await send())).toMatch(/^failed TQL-YAML-1101/);
  variables.KEY = 'k-123';
  expect(await send()).toEqual(SENT);
  expect(server.requests.map(({ headers }) => headers[header])).toEqual([value]);
});

test("a refusal names the host and status, and neither the URL's path nor what the server echoes", async () => {
  const server = await startHttpReceiver({
    respond: (response, { headers }) => response.writeHead(401, headers.authorization).end(headers.authorization),
  });
  const { send } = await openChannel(
    { type: 'webhook', url: `${server.url}/hunter2?key=hunter2`, secret: 'hunter2', credential: 'partner' },
    { outbound: { credentials: { partner: { type: 'bearer', token: 'hunter2' } } } },
  );
  const result = await send();
  expect(outcome(result)).toBe(`failed TQL-BATCH-5303: Channel 'out': 127.0.0.1:${server.port} answered 401, not 2xx.`);
  expect(inspect(result, { depth: null })).not.toContain('hunter2');
});

test('an open breaker defers a notification instead of failing it', async () => {
  const outbound = { circuitBreaker: { failureThreshold: 2, openDuration: '10m' } };
  const { server, send } = await openWebhook({}, { outbound });
  server.status = 503;
  const results = [await send(), await send(), await send()];
  expect(results.map(({ kind }) => kind)).toEqual(['failed', 'failed', 'deferred']);
  expect(results[2].retryAfterMs).toBeGreaterThan(400_000);
  expect(server.requests).toHaveLength(2);
});

test.each([
  ['TQL-BATCH-5305', {}, { allowedHosts: [] }],
  ['TQL-BATCH-5308', { credential: 'nobody' }, {}],
  ['TQL-BATCH-5309', { url: '/hook' }, {}],
  ['TQL-YAML-1102', { url: null }, {}],
  ['TQL-YAML-1102', { type: 'sms' }, {}],
  ['TQL-YAML-1109', { credential: 'a' }, { credentials: { a: { type: 'oauth' } } }],
])('%s, which a deploy can heal, is not permanent', async (code, settings, outbound) => {
  const { server, send } = await openWebhook(settings, { outbound });
  expect(outcome(await send())).toMatch(`failed ${code}`);
  expect(server.connections()).toBe(0);
});

test('a channel that this node does not know may be known to a newer one', async () => {
  const { channels, send } = await openWebhook();
  expect(outcome(await send({}, { channel: 'oot' }))).toMatch(/^failed TQL-BATCH-5301.*Did you mean 'out'/);
  expect([channels.names, channels.typeOf('out'), channels.typeOf('oot')]).toEqual([['out'], 'webhook', undefined]);
});

test('a send ends within two minutes, whatever its timeouts', async () => {
  const { server, send } = await openWebhook({ connectTimeout: '1h', requestTimeout: '1h' });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  server.respond = () => vi.advanceTimersByTime(119_000);
  expect(outcome(await send())).toMatch(/^failed TQL-BATCH-5303.*no complete answer/);
});

test.each(['signal', 'close'])('a send that is interrupted by %s ends at once and can be retried', async (means) => {
  const { server, send, channels } = await openWebhook();
  const controller = new AbortController();
  server.respond = () => (means === 'signal' ? controller.abort() : channels.close());
  expect(outcome(await send({}, { signal: controller.signal }))).toMatch(/^failed .*interrupted/);
  await expect.poll(server.openConnections).toBe(0);
});
