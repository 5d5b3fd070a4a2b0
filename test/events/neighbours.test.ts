import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { APPLIED, createEventApp, STYLES } from '../support/events.ts';
import { holdLock } from '../support/locks.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';

const publishMany = (topic, count, payload = "jsonb_build_object('n', n)") =>
  `select count(tql_publish('events', '${topic}', null, ${payload})) from generate_series(1, ${count}) n`;

const several = (count, document) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`c${i}`, document]));

async function proxiedSchema() {
  const schema = await createSchema();
  await schema.query(APPLIED);
  const proxy = await startProxy(schema.url);
  const applied = async () => (await schema.query('select concat(key, n) from applied order by seq')).flat();
  return { ...schema, proxy, applied };
}

describeOn('postgres', 'a consumer among others', () => {
  test('keeps its batches large while it waits for a connection behind a slow one', async () => {
    const { url, query } = await createSchema();
    const app = await createEventApp(
      { billing: {}, slow: { consume: { topic: 'naps' }, text: 'do $$ begin perform pg_sleep(0.45); end $$' } },
      { database: { url, query }, sql: APPLIED, config: { datasources: { main: { url, maximumPoolSize: 1 } } } },
    );
    await app.node();
    await app.query(`${publishMany('naps', 100)}; ${publishMany('orders', 100)}`);
    await app.untilApplied(100, { timeoutMs: 10_000 });
    expect(Number(await app.value('select count(distinct xmin::text) from applied'))).toBeLessThan(10);
  });

  test('spends no attempts where transactions are serializable by default', async () => {
    const { url, query } = await createSchema();
    const strict = new URL(url);
    strict.searchParams.set(
      'options',
      `${strict.searchParams.get('options') ?? ''} -c default_transaction_isolation=serializable`,
    );
    const app = await createEventApp(several(10, { consume: { idempotencyKey: 'body.n' } }), {
      database: { url, query },
      sql: APPLIED,
      config: { datasources: { main: { url: strict.href } }, outbox: { maxAttempts: 1 } },
    });
    await app.node();
    await app.query(publishMany('orders', 2000));
    await app.untilDrained();
    expect([await app.count('applied'), await app.held()]).toEqual([20_000, []]);
  });

  test('spends no attempt on connections that died while they were idle', async () => {
    const reporting = await proxiedSchema();
    const app = await createEventApp(
      { ...several(5, { datasource: 'reporting' }), late: { datasource: 'reporting', consume: { topic: 'late' } } },
      { config: { datasources: { reporting: { url: reporting.proxy.url } }, outbox: { maxAttempts: 1 } } },
    );
    await app.node();
    const lock = await holdLock(reporting.url, 'lock table applied');
    await app.publish(['a', 1]);
    await until(
      async () =>
        (await reporting.query("select 1 from pg_locks where relation = 'applied'::regclass and not granted"))
          .length === 5,
    );
    await lock.release();
    await app.untilDrained();

    reporting.proxy.decide = () => 'lose';
    await app.publish(['b', 2, 'late']);
    await until(() => app.logged.some((line) => line.includes('for late')));
    expect(await app.held()).toEqual([]);
    reporting.proxy.decide = () => undefined;
    await app.untilDrained();
    expect((await reporting.applied()).at(-1)).toBe('b2');
  });

  test("goes on for other tenants while one's database is down, which costs that one no attempt and no order", async () => {
    const north = await proxiedSchema();
    const app = await createEventApp(
      { billing: {} },
      {
        files: { 'config/overlay.yml': { tenancy: { datasources: { north: { url: north.proxy.url } } } } },
        config: { outbox: { maxAttempts: 1 } },
      },
    );
    const engine = await app.node();
    const publish = (tenant, key, n) =>
      engine.publish({ channel: 'events', topic: 'orders', tenant, key, payload: { n } });
    north.proxy.decide = () => 'lose';
    await publish('north', 'a', 1);
    await publish('north', 'a', 2);
    await publish('south', 'b', 3);
    await app.untilApplied(1, { timeoutMs: 5000 });
    expect(await app.held()).toEqual(['a1 PENDING 0', 'a2 WAITING 0']);
    north.proxy.decide = () => undefined;
    await publish('north', 'a', 4);
    await app.untilDrained();
    expect([await north.applied(), await app.applied(), await app.held()]).toEqual([['a1', 'a2', 'a4'], ['b3'], []]);
  });

  test('does not flood the log when all of its messages fail, and says where to find them', async () => {
    const app = await createEventApp({ billing: {} }, { config: { outbox: { maxAttempts: 1 } } });
    const engine = await app.node();
    await app.query(publishMany('orders', 1000, "'{}'"));
    await app.untilDrained();
    await engine.stop();
    expect(app.logged.filter((line) => line.includes('is dead'))).toHaveLength(20);
    expect(app.logged).toContainEqual(expect.stringContaining('daybook events list'));
  });

  test.for(Object.keys(STYLES))('commits by the batch though every other message fails (%s)', async (style) => {
    const app = await createEventApp({ billing: { arm: STYLES[style] } }, { config: { outbox: { backoff: '1h' } } });
    await app.node();
    const failing = "jsonb_build_object('n', n, 'fails', (n % 2 = 1 and n <= 300)::int)";
    await app.query(
      `select count(tql_publish('events', 'orders', (n % 300)::text, ${failing})) from generate_series(1, 600) n`,
    );
    await app.untilApplied(300);
    expect(await app.applied()).toEqual(Array.from({ length: 300 }, (_, i) => `${(2 * i + 2) % 300}${2 * i + 2}`));
    expect(
      await app.query('select status, attempts, count(*) from tql_event_delivery group by 1, 2 order by 1'),
    ).toEqual([
      ['FAILED', '1', '150'],
      ['WAITING', '0', '150'],
    ]);
    expect(
      await app.count("(select distinct xmin::text from tql_event_delivery where status = 'FAILED') commits"),
    ).toBeLessThan(75);
  });

  test('takes its position from the database, though a crash there has let another node reach the turn that it remembers', async () => {
    const app = await createEventApp({ billing: {} });
    await app.node();
    await app.publish(['a', 1]);
    await app.untilDrained();
    await app.query(`update tql_event_consumer set positions = '{"events orders":2}'`);
    await app.publish(['a', 2], ['a', 3]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a1', 'a3']);
  });

  test('gets a backlog of large events, which no one statement has to relay whole', async () => {
    const app = await createEventApp({ billing: { inputPolicy: { unknownFields: 'ignore' } } });
    await app.node();
    await app.query(publishMany('orders', 40, "jsonb_build_object('n', n, 'text', repeat('x', 1000000))"));
    await app.untilApplied(40, { timeoutMs: 20_000 });
    expect(await app.count('(select distinct xmin::text from tql_event) relays')).toBe(3);
  });
});

describeOn(['postgres', 'pooler', 'embedded'], 'a consumer whose messages often fail', (database) => {
  test.for(Object.keys(STYLES))('blames only those whose own SQL cannot be prepared (%s)', async (style) => {
    const text = `insert into applied (consumer, key, n) values ('billing', /* event.key */ 'k', /* params.n */ 1
      /*%if params.fails == 1 */ + nowhere /*%end */)`;
    const app = await createEventApp(
      { billing: { text, arm: STYLES[style] } },
      { database, transport: 'db-poll', config: { outbox: { maxAttempts: 1 } } },
    );
    await app.node();
    await app.query(publishMany('orders', 60, "jsonb_build_object('n', n, 'fails', n % 2)"));
    await app.untilDrained();
    expect(await app.applied()).toEqual(Array.from({ length: 30 }, (_, i) => `${2 * i + 2}`));
    expect(await app.count("tql_event_delivery where last_error like '%nowhere%'")).toBe(30);
  });
});
