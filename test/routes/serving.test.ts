import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { call, createRouteApp, echo, expectOutcomes, serveRoutes, startNode } from './support.ts';

const NOTES = 'create table notes (n int)';
const NOTE = { 'POST /notes': { sql: 'insert into notes values (1)' } };

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

describeOn('postgres', 'a node', () => {
  test('serves each app under its base path, without the routes that clash or lack a guard', async () => {
    const ledger = await createRouteApp(
      {
        'GET /who': echo("'ledger'"),
        'GET /shop/twin': echo(1),
        'GET /items/{id}': echo(1),
        'GET /items/{key}': echo(1),
        'GET /silent': echo(1, { security: undefined }),
        'GET /browser': echo(1, { security: { auth: 'browser' } }),
        'GET /bearer': echo(1, { security: { auth: 'bearer' } }),
        'POST /hook': echo(1, { recipe: 'webhook', webhook: { provider: 'bank' } }),
        'GET /page': echo(1, { recipe: 'query-html' }),
      },
      {
        config: {
          security: { jwt: { audience: 'a', secret: '${secret.env.NO_SUCH_SECRET}' } },
          connectors: { webhooks: { bank: { secret: '${NO_SUCH_SECRET:}' } } },
        },
      },
    );
    const shop = await createRouteApp(
      { 'GET /who': echo("'shop'"), 'GET /twin': echo(1) },
      { config: { app: { name: 'shop' }, http: { basePath: '/shop' } } },
    );
    const node = await startNode(ledger, { args: ['--app', ledger.folder, '--app', shop.folder] });
    expect([(await node.call('GET /who')).json, (await node.call('GET /shop/who')).json]).toEqual(['ledger', 'shop']);
    const blocked = [
      'GET /shop/twin',
      'GET /items/1',
      'GET /silent',
      'GET /browser',
      'GET /bearer',
      'POST /hook',
      'GET /page',
    ];
    await expectOutcomes(
      Object.fromEntries(blocked.map((address) => [address, [() => node.call(address), '404 TQL-ROUTE-7004']])),
    );
    for (const why of [
      /TQL-ROUTE-7005: web\/twin\/get.yml of shop has the same/,
      /TQL-ROUTE-7005: web\/items\/\{key\}/,
      /TQL-SEC-7001.*web\/silent/,
      /no 'browser'.*web\/browser/,
      /NO_SUCH_SECRET. has no value.*web\/bearer/,
      /secret is empty.*web\/hook/,
      /Not served.*web\/page/,
    ])
      expect(node.stdout).toMatch(why);
    expect(await node.health()).toBe('200 WARN');
  });

  test('takes no request until it has migrated, and finishes those in flight when it drains', async () => {
    const app = await createRouteApp(NOTE, {
      sql: 'create table gate ()',
      files: { 'db/migration/V1__notes.sql': `${NOTES}; select from gate` },
    });
    const gate = await holdLock(app.url, 'lock table gate');
    const port = await freePort();
    const starting = startNode(app, { args: ['--port', String(port)] });
    await gate.met();
    expect((await call(`http://127.0.0.1:${port}`, 'POST /notes')).outcome).toBe('503 TQL-ROUTE-7006');
    await gate.release();
    const node = await starting;

    const lock = await holdLock(app.url, 'lock table notes');
    const inFlight = node.call('POST /notes');
    await lock.met();
    node.kill('SIGTERM');
    await until(() => node.stdout.includes('Draining'));
    expect((await node.call('POST /notes')).outcome).toBe('503 TQL-ROUTE-7006');
    await lock.release();
    expect([(await inFlight).outcome, (await node.ended).code, await app.count('notes')]).toEqual(['200', 0, 1]);
  });

  test('turns requests away at once when too many wait, and drops those that have waited too long', async () => {
    const [main, other] = [await createSchema(), await createSchema()];
    const { app, call } = await serveRoutes(
      { ...NOTE, 'GET /other': echo(1, { datasource: 'other' }) },
      {
        database: main,
        sql: NOTES,
        config: {
          datasources: { main: { url: main.url, maximumPoolSize: 1 }, other: { url: other.url } },
          http: { maxPendingRequests: 3, maxWait: '1s' },
        },
      },
    );
    const lock = await holdLock(app.url, 'lock table notes');
    const outcomes = [];
    const calls = Array.from({ length: 8 }, async () => outcomes.push((await call('POST /notes')).outcome));
    await until(() => outcomes.length === 5);
    expect(outcomes).toEqual(Array(5).fill('503 TQL-ROUTE-7007'));
    expect((await call('GET /other')).outcome).toBe('200');
    await app.query('select pg_sleep(1)');
    await lock.release();
    await Promise.all(calls);
    expect(outcomes.slice(5).sort()).toEqual(['200', '503 TQL-ROUTE-7007', '503 TQL-ROUTE-7007']);
    expect([(await call('POST /notes')).outcome, await app.count('notes')]).toEqual(['200', 2]);
  });

  test("logs a failure's cause without disclosing it, and answers an outage with 503", async () => {
    const main = await createSchema();
    const proxy = await startProxy(main.url);
    const app = await createRouteApp(
      {
        ...NOTE,
        'POST /broken': { sql: 'select from hunter2' },
        'POST /slow': { sql: { text: 'select pg_sleep(30)', timeoutSeconds: 1 } },
      },
      { database: { ...main, url: proxy.url }, sql: NOTES, config: { batch: { nodeId: '${secret.env.WORD}' } } },
    );
    const node = await startNode(app, { env: { WORD: 'hunter2' } });
    expect((await node.call('POST /broken')).text).toBe(
      '{"error":{"code":"TQL-SQL-2600","message":"Internal Server Error"}}',
    );
    await expect.poll(() => node.stdout).toMatch(/POST \/broken answered 500.*\*\*\*.* does not exist.*post-0.sql:1/);
    expect(node.stdout).not.toContain('hunter2');
    expect((await node.call('POST /slow')).outcome).toBe('500 TQL-SQL-2600');

    proxy.decide = () => 'lose';
    for (const _ of ['an open connection', 'a new one']) {
      const { outcome, headers } = await node.call('POST /notes');
      expect([outcome, headers.get('retry-after')]).toEqual(['503 TQL-SQL-7004', '5']);
    }
    proxy.decide = () => undefined;
    expect((await node.call('POST /notes')).outcome).toBe('200');
  });
});
