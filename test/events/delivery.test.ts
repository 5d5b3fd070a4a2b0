import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { consumerFiles, createEventApp, STYLES } from '../support/events.ts';
import { until } from '../support/processes.ts';

const byPublisherKey = { idempotencyKey: undefined };

describeOn(['postgres', 'pooler', 'embedded'], 'a consumer', (database) => {
  const options = { database, transport: database === 'pooler' ? 'db-poll' : 'pg-notify' };

  test.for(Object.keys(STYLES))(
    'gets every message once, in order, whatever its neighbour does (%s)',
    async (style) => {
      const arm = STYLES[style];
      const app = await createEventApp(
        { billing: { arm }, broken: { arm, text: 'update nowhere set n = 1' } },
        options,
      );
      await app.node();
      await app.publish(['a', 1], ['b', { n: 2, fails: 2 }], ['a', 3], ['b', 4], [null, 5]);
      await app.untilApplied(5);
      const applied = await app.applied('billing');
      expect(applied.toSorted()).toEqual(['5', 'a1', 'a3', 'b2', 'b4']);
      expect(applied.filter((name) => name.startsWith('b'))).toEqual(['b2', 'b4']);
      expect(applied.indexOf('a3')).toBeLessThan(applied.indexOf('b2'));
    },
  );

  test('publishes further in the transaction that applies the message', async () => {
    const publish = { channel: 'events', topic: 'billed', key: 'event.key', payload: { n: 'params.n' } };
    const app = await createEventApp({ billing: { publish }, ledger: { consume: { topic: 'billed' } } }, options);
    const engine = await app.node();
    await engine.publish({ channel: 'events', topic: 'orders', key: 'a', payload: { n: 1, fails: 2 } });
    await engine.publish({ channel: 'events', topic: 'orders', key: 'a', payload: { n: 2 } });
    await app.untilDrained();
    expect(await app.applied('ledger')).toEqual(['a1', 'a2']);
  });
});

describeOn('postgres', 'delivery', () => {
  test('a message that keeps failing holds back its own key until it is dead, and says why', async () => {
    const app = await createEventApp({ billing: {} }, { config: { outbox: { maxAttempts: 3 } } });
    await app.node();
    await app.publish(['a', { n: 1, fails: 99 }], ['a', 2], ['b', 3]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['b3', 'a2']);
    expect(await app.held()).toEqual(['a1 DEAD 3']);
    expect(await app.value('select last_error from tql_event_delivery')).toMatch(
      /^TQL-SQL-2600: billing failed: message 1 fails.*\[consume\/billing\.sql:1\]$/,
    );
  });

  test('a message that breaks input: names the field, and is applied by a newer node that accepts it', async () => {
    const app = await createEventApp({ billing: {} }, { config: { outbox: { backoff: '200ms' } } });
    const old = await app.node();
    await app.publish(['a', { n: 1, coupon: 'x' }], ['b', { n: 'many' }], ['a', 3]);
    await until(async () => (await app.held()).length === 3);
    await old.stop();
    expect((await app.query('select last_error from tql_event_delivery order by event_number')).flat()).toEqual([
      expect.stringMatching(/^TQL-FIELD-2002: .*'coupon' is not declared/),
      expect.stringMatching(/^TQL-FIELD-2001: .*'n' must be a whole number/),
      null,
    ]);
    app.write(consumerFiles('billing', { inputPolicy: { unknownFields: 'ignore' } }));
    await app.node();
    await app.untilApplied(2);
    expect(await app.applied()).toEqual(['a1', 'a3']);
  });

  test('a repeated idempotency key is skipped, within a batch and after it, for each consumer apart', async () => {
    const consume = { idempotencyKey: 'body.n' };
    const app = await createEventApp({ billing: { consume }, stock: { consume } });
    await app.node();
    await app.publish(['a', 1], ['b', 1], ['c', 2]);
    await app.untilDrained();
    await app.publish(['d', 2], ['e', 3]);
    await app.untilDrained();
    for (const consumer of ['billing', 'stock']) expect(await app.applied(consumer)).toEqual(['a1', 'c2', 'e3']);
    expect(await app.held()).toEqual([]);
  });

  test("another payload under the publisher's key is kept and told of, and the same payload is only skipped", async () => {
    const app = await createEventApp({ billing: { consume: byPublisherKey } });
    await app.node();
    await app.publish(['a', 1], ['a', 1], [null, 7], [null, 7]);
    await app.untilDrained();
    await app.publish(['a', 2]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a1', '7', '7']);
    expect(await app.held()).toEqual(['a2 DUPLICATE 0']);
    await until(() => app.logged.some((line) => /kept unapplied for billing.*idempotencyKey: event.id/.test(line)));
  });

  test("one tenant's key does not hide another's", async () => {
    const text = "insert into applied (consumer, key, n) values ('billing', /* tenant.id */ 't', /* params.n */ 1)";
    const app = await createEventApp({ billing: { consume: byPublisherKey, text } });
    const engine = await app.node();
    for (const tenant of ['north', 'south', 'north'])
      await engine.publish({ channel: 'events', topic: 'orders', key: 1, payload: { n: 1 }, tenant });
    await app.untilDrained();
    expect(await app.applied()).toEqual(['north1', 'south1']);
  });

  test('a key keeps its order across the topics of one consumer', async () => {
    const app = await createEventApp({ billing: { consume: { topic: ['orders', 'refunds'] } } });
    await app.node();
    await app.publish(['a', { n: 1, fails: 2 }], ['a', 2, 'refunds'], ['a', 3], ['b', 4, 'refunds'], ['b', 5, 'other']);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['b4', 'a1', 'a2', 'a3']);
  });

  test.for(Object.keys(STYLES))('a deferred constraint fails the message that breaks it alone (%s)', async (style) => {
    const app = await createEventApp(
      { billing: { arm: STYLES[style] } },
      {
        sql: 'alter table applied add unique (n) deferrable initially deferred',
        config: { outbox: { maxAttempts: 1 } },
      },
    );
    await app.node();
    await app.publish(['a', 1], ['b', 2], ['c', 1], ['d', 3]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a1', 'b2', 'd3']);
    expect(await app.held()).toEqual(['c1 DEAD 1']);
  });

  test('consumers that lock the same rows in different orders spend no attempts on their deadlocks', async () => {
    const count = (row) => ({ text: `update tally set n = n + 1 where id = ${row} and pg_sleep(0.001)::text = ''` });
    const app = await createEventApp(
      { up: count('/* params.n */ 1 % 4'), down: count('3 - /* params.n */ 1 % 4') },
      {
        sql: 'create table tally as select generate_series(0, 3) as id, 0 as n',
        config: { outbox: { maxAttempts: 1 } },
      },
    );
    await app.node();
    await app.publish(...Array.from({ length: 200 }, (_, n) => [null, n]));
    await app.untilDrained();
    expect(await app.query('select distinct n from tally')).toEqual([['100']]);
  });

  test('a message that ends its own connection is dead in the end, and its neighbours are applied', async () => {
    const text = `insert into applied (consumer, key, n) select 'billing', /* event.key */ 'k', /* params.n */ 1
      where case when /* params.n */ 1 = 2 then pg_terminate_backend(pg_backend_pid()) else true end`;
    const app = await createEventApp({ billing: { text } }, { config: { outbox: { maxAttempts: 2 } } });
    await app.node();
    await app.publish(['a', 1], ['b', 2], ['c', 3]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a1', 'c3']);
    expect(await app.held()).toEqual(['b2 DEAD 2']);
  });

  test('SQL that makes a temporary table or changes a setting leaves nothing for the next message', async () => {
    const text = `create temp table scratch as select current_setting('work_mem') <> '77MB' as is_clean; set work_mem = '77MB';
      insert into applied (consumer, key, n) select 'billing', is_clean, /* params.n */ 1 from scratch`;
    const app = await createEventApp({ billing: { text } }, { config: { outbox: { maxAttempts: 1 } } });
    await app.node();
    await app.publish(['a', 1], ['b', 2]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['true1', 'true2']);
  });

  test.for(Object.keys(STYLES))(
    'text is stored as text once a migration has retyped its column (%s)',
    async (style) => {
      const text = "insert into code values (/* event.key */ '1')";
      const app = await createEventApp(
        { billing: { text, arm: STYLES[style] } },
        { sql: 'create table code (code int)' },
      );
      await app.node();
      await app.publish(['01', 1]);
      await app.untilDrained();
      await app.query('alter table code alter code type text');
      await app.publish(['007', 2]);
      await app.untilDrained();
      expect(await app.query('select code from code order by 1')).toEqual([['007'], ['1']]);
    },
  );

  test('large messages are all applied, a few to a batch', async () => {
    const app = await createEventApp({ billing: { inputPolicy: { unknownFields: 'ignore' } } });
    await app.node();
    await app.query(`select tql_publish('events', 'orders', 'a', jsonb_build_object('n', n, 'fails', (n = 1)::int, 'text', repeat('x', 1000000)))
      from generate_series(1, 12) n`);
    await app.untilDrained();
    expect(await app.applied()).toEqual(Array.from({ length: 12 }, (_, i) => `a${i + 1}`));
  });
});
