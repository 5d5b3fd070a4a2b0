import { get } from 'node:http';
import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { APPLIED } from '../support/events.ts';
import { once } from '../support/faults.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { bearer, createRouteApp, echo, expectOutcomes, JWT, serveRoutes, startNode } from './support.ts';

const as = (tenant) => ({ 'x-tenant-id': tenant });
const WHO = { 'GET /open': echo('tenant.id'), 'GET /closed': echo('tenant.id', { security: { auth: 'bearer' } }) };

const serveWho = (tenancy, { routes = WHO, ...options } = {}) =>
  serveRoutes(routes, {
    rootConfig: { tenancy: { enabled: true, ...tenancy } },
    config: { security: { jwt: JWT } },
    ...options,
  });

describeOn('postgres', "a request's tenant", () => {
  test("comes from a header, must be in the registry, and cannot be another than the token's", async () => {
    const { app, call } = await serveWho(
      { registry: { sql: 'select id from tenants' } },
      { sql: "create table tenants (id text); insert into tenants values ('acme'), ('globex')" },
    );
    const token = await bearer({ tenant_id: 'acme' });
    expect((await call('GET /open', undefined, as('globex'))).json).toBe('globex');
    expect((await call('GET /closed', undefined, token)).json).toBe('acme');
    await expectOutcomes({
      none: [() => call('GET /open'), '400 TQL-TENANT-4001'],
      unknown: [() => call('GET /open', undefined, as('initech')), '403 TQL-TENANT-7001'],
      agreeing: [() => call('GET /closed', undefined, { ...token, ...as('acme') }), '200'],
      overriding: [() => call('GET /closed', undefined, { ...token, ...as('globex') }), '403 TQL-TENANT-7002'],
      'claim that is a list': [
        async () => call('GET /closed', undefined, { ...(await bearer({ tenant_id: ['acme'] })), ...as('globex') }),
        '401 TQL-SEC-4011',
      ],
    });
    await app.query("insert into tenants values ('initech')");
    await until(async () => (await call('GET /open', undefined, as('initech'))).json === 'initech', {
      intervalMs: 100,
    });
  });

  test('comes from a claim, whatever the header says, and may be optional', async () => {
    const { call } = await serveWho({
      tenants: ['acme', '42'],
      required: false,
      resolver: { type: 'claim', source: 'org' },
    });
    expect((await call('GET /closed', undefined, { ...(await bearer({ org: 42 })), ...as('acme') })).json).toBe('42');
    expect((await call('GET /open', undefined, as('acme'))).json).toBe(null);
  });

  test('comes from the host, and needs a datasource where the mode gives each its own', async () => {
    const acme = await createSchema();
    const { node } = await serveWho({
      mode: 'schema-per-tenant',
      tenants: ['acme', 'globex'],
      datasources: { acme: { url: acme.url } },
      resolver: { type: 'host', source: '{tenant}.corp.test' },
    });
    const answer = (host) =>
      new Promise((resolve) =>
        get(`${node.url}/open`, { headers: { host } }, async (response) =>
          resolve((await response.toArray()).join('')),
        ),
      );
    expect(await answer('Acme.corp.test:8080')).toBe('"acme"');
    expect(await answer('globex.corp.test')).toContain('TQL-TENANT-4031');
    for (const host of ['corp.test', 'acme.corp.test.other.test', 'a.acme.corp.test'])
      expect(await answer(host)).toContain('TQL-TENANT-4001');
  });
});

const ROUTES = {
  'POST /orders': {
    input: { key: {}, n: { type: 'integer' } },
    sql: 'insert into orders values (/* params.n */ 1)',
    publish: { channel: 'events', topic: 'orders', key: 'params.key', payload: { n: 'params.n' } },
  },
  'POST /reminders': {
    input: { key: {}, user: {} },
    sql: 'select 1',
    notify: {
      earlier: { cancel: 'params.key' },
      remind: { channel: 'bell', recipient: 'params.user', cancelKey: 'params.key', delay: '1h' },
    },
    response: { json: { body: 'notify.remind.optedOut' } },
  },
};

/** An app whose tenants `acme` and `globex` have their own schemas. Each database is reached through a proxy. */
async function createTenantsApp(config) {
  const [main, acme, globex] = await Promise.all(
    [APPLIED, ...Array(2).fill('create table orders (n int check (n > 0))')].map(async (sql) => {
      const schema = await createSchema();
      await schema.query(sql);
      return { ...schema, proxy: await startProxy(schema.url) };
    }),
  );
  const datasources = { acme: { url: acme.proxy.url }, globex: { url: globex.proxy.url } };
  const app = await createRouteApp(ROUTES, {
    database: { ...main, url: main.proxy.url },
    rootConfig: { tenancy: { enabled: true, datasources } },
    config: { notifications: { channels: { bell: { type: 'inbox', title: 'Due' } } }, ...config },
  });
  const logged = async (tenant) =>
    (
      await app.query(
        `select (payload_json::json ->> 'n')::int from tql_event where tenant_id = '${tenant}' order by event_number`,
      )
    )
      .flat()
      .map(Number);
  return Object.assign(app, { main, acme, globex, logged });
}

const upTo = (count) => Array.from({ length: count }, (_, i) => i + 1);
const untilEmpty = (tenant) =>
  until(async () => (await tenant.query('select 1 from tql_outbox_event limit 1')).length === 0, { intervalMs: 50 });

describeOn('postgres', "a tenant's own outbox", () => {
  test("is forwarded at once, through lost answers and another tenant's outage", async () => {
    const app = await createTenantsApp();
    const { call } = await startNode(app);
    const order = async (tenant, n) => (await call('POST /orders', { key: 'k', n }, as(tenant))).outcome;
    expect([await order('globex', 1), await order('acme', -1)]).toEqual(['200', '400 TQL-SQL-4002']);
    await untilEmpty(app.globex);
    app.globex.proxy.decide = () => 'lose';
    expect(await order('globex', 2)).toBe('503 TQL-SQL-7004');

    const faults = [
      [app.main.proxy, 'loseAnswer', 'update tql_forwarding'],
      [app.main.proxy, 'lose', 'update tql_forwarding'],
    ];
    for (const [i, fault] of faults.entries()) {
      once(...fault);
      expect(await order('acme', i + 1)).toBe('200');
      await untilEmpty(app.acme);
    }
    await until(async () => (await app.count("tql_outbox_event where queue = 'relay'")) === 0);
    expect([await app.logged('acme'), await app.logged('globex')]).toEqual([[1, 2], [1]]);
    expect(await app.acme.query('select n from orders order by n')).toEqual([['1'], ['2']]);
  });

  test('reaches main once and in order while rival nodes are killed', async () => {
    const app = await createTenantsApp({ messaging: { backstop: '50ms' } });
    const nodes = await Promise.all([startNode(app), startNode(app)]);
    await nodes[0].call('POST /orders', { key: 'k', n: 1 }, as('acme'));
    let total = 1;
    for (let round = 0; round < 3; round++, total += 4000) {
      await app.acme.query(
        `select tql_publish('events', 'orders', 'k', jsonb_build_object('n', n)) from generate_series(${total + 1}, ${total + 4000}) n`,
      );
      await until(async () => (await app.count('tql_event')) > total);
      nodes.shift().kill('SIGKILL');
      nodes.push(await startNode(app));
    }
    await untilEmpty(app.acme);
    await until(async () => (await app.count('tql_outbox_event')) === 0);
    expect(await app.logged('acme')).toEqual(upTo(total));
  });

  test('withdraws what has been forwarded, for its tenant alone, and heeds opt-outs on main', async () => {
    const app = await createTenantsApp();
    const { call } = await startNode(app);
    await app.query("insert into tql_user_preference values ('ledger', 'acme', 'quiet', 'notify.bell.optOut', 'true')");
    const remind = async (tenant, user) => (await call('POST /reminders', { key: 'k', user }, as(tenant))).json;
    expect([
      await remind('globex', 'g'),
      await remind('acme', 'a'),
      await remind('acme', 'quiet'),
      await remind('acme', 'b'),
    ]).toEqual([null, null, true, null]);
    await Promise.all([untilEmpty(app.acme), untilEmpty(app.globex)]);
    expect(
      await app.query(
        "select recipient, status = 'PENDING', due_at > now() + interval '59 minutes' from tql_outbox_event order by 1",
      ),
    ).toEqual([
      ['a', 'f', null],
      ['b', 't', 't'],
      ['g', 't', 't'],
    ]);
  });

  test('is left where it is if the datasource is main under another name', async () => {
    const main = await createSchema();
    const { app, call } = await serveRoutes(ROUTES, {
      database: main,
      rootConfig: { tenancy: { enabled: true, datasources: { acme: { url: main.url } } } },
      config: { notifications: { channels: { bell: { type: 'inbox', title: 'Due' } } } },
    });
    for (const user of ['a', 'b']) await call('POST /reminders', { key: 'k', user }, as('acme'));
    expect(
      await app.query("select outbox_number, recipient, status = 'PENDING' from tql_outbox_event order by 1"),
    ).toEqual([
      ['1', 'a', 'f'],
      ['2', 'b', 't'],
    ]);
    expect(await app.count('tql_forwarding')).toBe(0);
  });
});
