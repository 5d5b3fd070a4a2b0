import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { APPLIED, createEventApp } from '../support/events.ts';
import { holdLock } from '../support/locks.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { serve } from '../support/serving.ts';

const publishMany = (key, from, to) =>
  `select count(tql_publish('events', 'orders', ${key}, jsonb_build_object('n', n))) from generate_series(${from}, ${to}) n`;

async function openTransaction(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(text);
  return client;
}

async function proxiedApp(consumers, config) {
  const { url, query } = await createSchema();
  const proxy = await startProxy(url);
  const datasources = { main: { url: proxy.url } };
  return {
    proxy,
    app: await createEventApp(consumers, {
      database: { url, query },
      sql: APPLIED,
      config: { ...config, datasources },
    }),
  };
}

describeOn('postgres', 'events', () => {
  test('an event that commits after later ones were consumed is delivered, before what follows it', async () => {
    const app = await createEventApp({ billing: {} });
    await app.node();
    const slow = await openTransaction(app.url, `begin; ${publishMany("'a'", 1, 3000)}`);
    for (const n of [1, 2]) {
      await app.publish(['b', n]);
      await app.untilApplied(n);
    }
    await slow.query('commit');
    await app.publish(['a', 3001]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['b1', 'b2', ...Array.from({ length: 3001 }, (_, i) => `a${i + 1}`)]);
  });

  test("a relay's mark from another server, as a restored dump has, hides nothing", async () => {
    const app = await createEventApp({ billing: {} });
    await app.engine();
    await app.query("update tql_event_head set moved_until = 1000, snapshot = '4000000000:4000000000:'");
    await app.publish(['a', 1]);
    await app.node();
    await app.untilApplied(1);
    expect(await app.applied()).toEqual(['a1']);
  });

  test('behind an old snapshot, an event costs no more after 30,000 others than after none', async () => {
    const app = await createEventApp({ billing: {} });
    const name = `snapshot_${app.schema}`;
    const blocksTouched = async () => {
      // A backend reports its counts as it ends.
      await until(async () => (await app.count(`pg_stat_activity where application_name = '${name}'`)) === 0);
      return Number(
        await app.value(`select sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit) from pg_statio_user_tables
          where schemaname = '${app.schema}' and (relname like 'tql_event%' or relname = 'tql_outbox_event')`),
      );
    };
    async function costOf(events) {
      const before = await blocksTouched();
      const engine = await app.engine({ main: { url: `${app.url}&application_name=${name}` } });
      await engine.start();
      const observer = await openTransaction(app.url, 'select 1');
      for (let n = 0, { max } = (await observer.query('select max(seq) from applied')).rows[0]; n < events; n++) {
        await engine.publish({ channel: 'events', topic: 'orders', payload: { n } });
        await until(async () => (await observer.query('select max(seq) from applied')).rows[0].max > max + n, {
          intervalMs: 1,
        });
      }
      await engine.stop();
      return ((await blocksTouched()) - before) / events;
    }

    await app.query('create index on applied (seq)');
    await app.engine().then((engine) => engine.stop());
    await openTransaction(app.url, 'begin isolation level repeatable read; select pg_current_xact_id()');
    const early = await costOf(100);
    const engine = await app.node();
    await app.query(publishMany('null', 1, 30_000));
    await app.untilApplied(30_100);
    await engine.stop();
    await costOf(1000);
    expect(await costOf(100)).toBeLessThan(2 * early);
  });

  test('with 100,000 events behind a failing key, other keys flow, and that key keeps its order', async () => {
    const app = await createEventApp(
      { billing: {} },
      {
        sql: 'alter table applied add constraint closed check (n <> 0)',
        config: { outbox: { maxAttempts: 1000, backoff: '50ms' } },
      },
    );
    await app.node();
    await app.query(publishMany("'stuck'", 0, 100_000));
    await app.publish(['b', 1]);
    await app.untilApplied(1);
    await app.publish(['c', 2], ['stuck', 100_001], ['b', 3]);
    await app.untilApplied(3);
    expect(await app.applied()).toEqual(['b1', 'c2', 'b3']);

    await app.query('alter table applied drop constraint closed');
    await app.untilDrained({ timeoutMs: 150_000, intervalMs: 200 });
    const inOrder =
      "(select n, row_number() over (order by seq) - 1 as place from applied where key = 'stuck') stuck where n = place";
    expect([await app.count(inOrder), await app.count('applied'), await app.held()]).toEqual([100_002, 100_005, []]);
  });

  test('a message that kills its process is dead after maxAttempts, and its neighbours are applied', async () => {
    const { app, proxy } = await proxiedApp({ billing: {} }, { outbox: { maxAttempts: 3 } });
    await app.engine({ main: { url: app.url } }).then((engine) => engine.stop());
    await app.publish(['a', 1], ['b', 666_666_666], ['b', 3], ['c', 4]);
    let deaths = 0;
    for (let isDone = false; !isDone; ) {
      const node = app.start('serve --port 0');
      proxy.decide = (bytes) => (bytes.includes('666666666') && node.kill('SIGKILL') && 'lose') || undefined;
      await until(async () => node.hasEnded || (await app.count('applied')) === 3);
      isDone = !node.hasEnded;
      deaths += Number(node.hasEnded);
      expect(deaths).toBeLessThan(10);
    }
    // The first death was in a batch, and so no message's own.
    expect(deaths).toBe(4);
    expect((await app.applied()).toSorted()).toEqual(['a1', 'b3', 'c4']);
    expect(await app.held()).toEqual(['b666666666 DEAD 3']);
    expect(await app.value('select last_error from tql_event_delivery')).toMatch(/^TQL-BATCH-7012/);
  });

  test('a batch whose commit goes unanswered is not applied again', async () => {
    const { app, proxy } = await proxiedApp({ billing: {} });
    await app.node();
    proxy.decide = (bytes) => {
      if (!bytes.includes('777777777')) return undefined;
      proxy.decide = () => undefined;
      return 'loseAnswer';
    };
    await app.publish(['a', 777_777_777], ['a', 2]);
    await app.untilApplied(2);
    await app.publish(['a', 3]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a777777777', 'a2', 'a3']);
  });

  test('a node that is suspended in the middle of a batch is cut off, and commits nothing when it wakes', async () => {
    const app = await createEventApp(
      { billing: { arm: { expect: { rowCount: 1 } } } },
      { config: { batch: { heartbeat: { interval: '200ms', livenessWindow: '2s' } } } },
    );
    const sleeper = await serve(app);
    const lock = await holdLock(app.url, 'lock table applied in share mode');
    await app.publish(['a', 1], ['a', 2]);
    await lock.met();
    sleeper.kill('SIGSTOP');
    await lock.release();
    await app.node();
    await app.untilApplied(2);
    sleeper.kill('SIGCONT');
    await app.publish(['a', 3]);
    await app.untilDrained();
    sleeper.kill('SIGTERM');
    expect((await sleeper.ended).code).toBe(0);
    expect(await app.applied()).toEqual(['a1', 'a2', 'a3']);
  });
});
