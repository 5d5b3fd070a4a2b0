import { inspect } from 'node:util';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Breaker } from '../../adapters/http/breaker.ts';
import { HttpGateway } from '../../adapters/http/gateway.ts';
import { isHostAllowed } from '../../adapters/network/allow-list.ts';
import { isLoopback } from '../../adapters/network/loopback.ts';
import { makeCertificate, startHttpReceiver, startTcpReceiver } from '../support/receivers.ts';

const POLICY = {
  allowedHosts: ['127.0.0.1'],
  connectTimeoutMs: 60_000,
  requestTimeoutMs: 60_000,
  maxResponseBytes: 1000,
  breaker: { failureThreshold: 3, openMs: 30_000 },
};

function openGateway(policy) {
  const gateway = new HttpGateway();
  onTestFinished(() => gateway.close());
  const call = (request, signal = new AbortController().signal) =>
    gateway.call(request, { ...POLICY, ...policy }, signal);
  /** The status of a success, or the code of a failure. */
  const verdict = (request) =>
    call(request).then(
      ({ status }) => status,
      ({ code }) => code,
    );
  return { gateway, call, verdict };
}

function drip(response) {
  const timer = setInterval(() => response.write('.'), 10);
  response.on('close', () => clearInterval(timer));
}

afterEach(() => vi.useRealTimers());

test('a call carries its method, headers and body, and gives back the whole answer', async () => {
  const server = await startHttpReceiver({
    respond: (response) => response.writeHead(201, { 'X-Page': ['1', '2'] }).end('done'),
  });
  const request = { method: 'delete', url: `${server.url}/a?b=c`, headers: { 'X-Id': 'é' }, body: '東京' };
  const { status, headers, body } = await openGateway().call(request);
  expect([status, headers['x-page'], String(body)]).toEqual([201, '1', 'done']);
  expect(server.requests).toMatchObject([{ method: 'DELETE', url: '/a?b=c', headers: { 'x-id': 'é' }, body: '東京' }]);
});

test.each([
  ['a.corp.test', '*.corp.test', true],
  ['a.b.corp.test', '*.CORP.test', true],
  ['corp.test', '*.corp.test', false],
  ['evilcorp.test', '*.corp.test', false],
  ['corp.test.evil.test', 'corp.test', false],
  ['a.corp.test', 'corp.test', false],
  ['corp.test', '*', false],
  ['corp.test', 'corp.test:443', false],
  ['corp.test', 'corp.test/path', false],
  ['corp.test', '', false],
  ['xn--bcher-kva.test', 'Bücher.test', true],
  ['[::1]', '::1', true],
  ['192.0.2.1', '*.0.2.1', false],
])('whether the host %s is admitted by the entry "%s" is %s', (host, entry, isAdmitted) => {
  expect(isHostAllowed(host, [entry])).toBe(isAdmitted);
});

test('only a host that is spelt as this machine counts as loopback', () => {
  const own = ['LOCALHOST', '127.0.0.1', '127.8.0.1', '::1', '[::1]'];
  expect([...own, '127.0.0.1.corp.test', 'localhost.corp.test', '192.0.2.1'].filter(isLoopback)).toEqual(own);
});

test('a host that is not listed is never connected to', async () => {
  const server = await startHttpReceiver();
  for (const allowedHosts of [[], ['*'], ['corp.test']])
    expect(await openGateway({ allowedHosts }).verdict({ url: server.url })).toBe('TQL-BATCH-5305');
  expect(server.connections()).toBe(0);
});

test('a request that cannot be sent as it is meant is refused, without repeating its secrets', async () => {
  const server = await startHttpReceiver();
  const { url, host, port } = server;
  for (const request of [
    { url: '/hunter2' },
    { url: `ftp://${host}:${port}/hunter2` },
    { url: `http://ann:hunter2@${host}:${port}` },
    { url, headers: { 'X-Key': 'hunter2\r\nX-Other: 1' } },
    { url, headers: { 'Key: hunter2': '' } },
    { url, headers: { Host: 'hunter2' } },
    { url, method: 'connect' },
  ]) {
    const error = await openGateway()
      .call(request)
      .catch((thrown) => thrown);
    expect(error.code).toBe('TQL-BATCH-5309');
    expect(inspect(error)).not.toContain('hunter2');
  }
  expect(server.connections()).toBe(0);
});

test('a redirect is not followed, and succeeds only as the expected status', async () => {
  const target = await startHttpReceiver();
  const { url } = await startHttpReceiver({
    respond: (response) => response.writeHead(307, { Location: target.url }).end(),
  });
  const { call, verdict } = openGateway();
  await expect(call({ url })).rejects.toThrow(/5307.*answered 307.*Redirects are not followed/);
  expect(await verdict({ url, expectStatus: 307 })).toBe(307);
  expect(target.connections()).toBe(0);
  expect(await verdict({ url: target.url, expectStatus: 201 })).toBe('TQL-BATCH-5307');
});

test('a server that never finishes its handshake meets the connect timeout', async () => {
  const { host, port } = await startTcpReceiver();
  const calling = openGateway().call({ url: `https://${host}:${port}`, connectTimeoutMs: 100 });
  await expect(calling).rejects.toThrow(/5307.*no connection within 100 ms/);
});

test.each([
  ['says nothing', () => {}],
  ['drips its answer', drip],
])('a server that %s meets the request timeout, and loses the connection', async (_, respond) => {
  const server = await startHttpReceiver({ respond });
  const calling = openGateway().call({ url: server.url, requestTimeoutMs: 300 });
  await expect(calling).rejects.toThrow(/5307.*no complete answer within 300 ms/);
  await expect.poll(server.openConnections).toBe(0);
});

test('the connect timeout does not cut off a slow answer, on a new or a reused connection', async () => {
  const server = await startHttpReceiver({ respond: (response) => setTimeout(() => response.end(), 1300) });
  const { verdict } = openGateway({ connectTimeoutMs: 700 });
  expect([await verdict({ url: server.url }), await verdict({ url: server.url })]).toEqual([200, 200]);
  expect(server.connections()).toBe(1);
});

test('an answer that is cut short is a failure', async () => {
  const { host, port } = await startTcpReceiver((socket) =>
    socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nabc')),
  );
  expect(await openGateway().verdict({ url: `http://${host}:${port}` })).toBe('TQL-BATCH-5307');
});

test('a certificate that nobody vouches for is refused before anything is sent', async () => {
  const server = await startHttpReceiver({ certificate: makeCertificate() });
  await expect(openGateway().call({ url: server.url })).rejects.toThrow(/5307.*self.signed certificate/);
  expect(server.requests).toEqual([]);
});

test('a response is bounded to the byte, and an oversized one does not count against its host', async () => {
  const { url } = await startHttpReceiver({
    respond: (response, request) => response.end('x'.repeat(Number(request.url.slice(1)))),
  });
  const { verdict } = openGateway();
  for (const size of [1001, 1001, 1001, 5_000_000])
    expect(await verdict({ url: `${url}/${size}` })).toBe('TQL-BATCH-7030');
  expect(await verdict({ url: `${url}/1000` })).toBe(200);
});

test('a body that is not wanted is not waited for', async () => {
  const server = await startHttpReceiver({ respond: drip });
  expect(await openGateway().verdict({ url: server.url, ignoresResponseBody: true })).toBe(200);
  await expect.poll(server.openConnections).toBe(0);
});

describe('the breaker', () => {
  async function verdicts(server, verdict, statuses) {
    const found = [];
    for (const status of statuses) {
      server.status = status;
      found.push(String(await verdict({ url: server.url })).replace('TQL-BATCH-', ''));
    }
    return found.join(' ');
  }

  test('opens at the threshold, reopens on one more failure, and closes on a success', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    const server = await startHttpReceiver();
    const { call, verdict } = openGateway();
    expect(await verdicts(server, verdict, [500, 503, 500, 200])).toBe('5307 5307 5307 5306');
    vi.advanceTimersByTime(10_000);
    await expect(call({ url: server.url })).rejects.toMatchObject({ retryAfterMs: 20_000 });
    expect(server.requests).toHaveLength(3);
    vi.advanceTimersByTime(20_000);
    expect(await verdicts(server, verdict, [500, 200])).toBe('5307 5306');
    vi.advanceTimersByTime(30_000);
    expect(await verdicts(server, verdict, [200, 500, 500, 200])).toBe('200 5307 5307 200');
  });

  test('is neither fed nor reset by a 4xx', async () => {
    const server = await startHttpReceiver();
    const found = await verdicts(server, openGateway().verdict, [500, 500, 404, 429, 500, 200]);
    expect(found).toBe('5307 5307 5307 5307 5307 5306');
  });

  test("counts broken connections, and not the caller's own interruptions", async () => {
    const server = await startHttpReceiver();
    const { call, verdict } = openGateway();
    for (let i = 0; i < 3; i++) {
      const controller = new AbortController();
      server.respond = () => controller.abort('draining');
      await expect(call({ url: server.url }, controller.signal)).rejects.toBe('draining');
    }
    server.respond = (response) => response.destroy();
    expect(await verdicts(server, verdict, [0, 0, 0, 0])).toBe('5307 5307 5307 5306');
  });

  test('leaves other hosts alone', () => {
    const breaker = new Breaker();
    breaker.failed('a.test', 0, { failureThreshold: 1, openMs: 50 });
    expect([breaker.waitMs('a.test', 10), breaker.waitMs('b.test', 10)]).toEqual([40, 0]);
  });
});
