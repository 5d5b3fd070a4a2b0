import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { APPLIED, createEventApp } from '../support/events.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { serve } from '../support/serving.ts';

describeOn('postgres', 'wake-ups', () => {
  test('with the listener stalled, polling delivers and health degrades, until wake-ups return', async () => {
    const { url, query } = await createSchema();
    const proxy = await startProxy(url);
    const app = await createEventApp(
      { billing: {} },
      {
        database: { url, query },
        sql: APPLIED,
        config: {
          messaging: { backstop: '1s' },
          datasources: { main: { url: proxy.url, connectionTimeoutMillis: 3000 } },
        },
      },
    );
    const node = await serve(app);
    expect(await node.health()).toBe('200 UP');
    proxy.deafensListeners = true;
    await until(async () => (await node.health()) === '200 WARN');
    await app.publish(['a', 1]);
    await app.untilApplied(1);
    proxy.deafensListeners = false;
    await until(async () => (await node.health()) === '200 UP');
    expect(
      node
        .logs()
        .map(({ msg }) => msg)
        .filter((text) => text.startsWith('Wake-ups')),
    ).toEqual([expect.stringContaining('are not heard'), 'Wake-ups are heard again.']);
  });

  test('a listener whose connection is ended comes back, and misses nothing meanwhile', async () => {
    const app = await createEventApp({ billing: {} });
    const name = `listener_${app.schema}`;
    await (await app.engine({ main: { url: `${app.url}&application_name=${name}` } })).start();
    const listening = `from pg_stat_activity where application_name = '${name}' and query like 'LISTEN%tql_probe%'`;
    for (const n of [1, 2]) {
      await until(() => app.value(`select pg_terminate_backend(pid) ${listening}`));
      await app.publish(['a', n]);
      await app.untilApplied(n);
    }
    expect(await app.applied()).toEqual(['a1', 'a2']);
  });

  test('64 publishers that commit 10,000 events send signals by the time that passes, and none is left behind', async () => {
    const app = await createEventApp({ billing: {} });
    await app.node();
    const pool = new pg.Pool({ connectionString: app.url, max: 65 });
    onTestFinished(() => pool.end());
    const listener = await pool.connect();
    let signals = 0;
    listener.on('notification', ({ payload }) => payload === app.schema && signals++);
    await listener.query('listen tql_outbox');

    const startedAt = performance.now();
    const publish = (_, n) => pool.query(`select tql_publish('events', 'orders', null, '{"n": ${n}}')`);
    await Promise.all(Array.from({ length: 10_000 }, publish));
    const windows = (performance.now() - startedAt) / 10;
    await app.untilApplied(10_000);
    listener.release();
    expect(signals).toBeGreaterThan(0);
    // Commits that read the window at the same moment may each signal.
    expect(signals).toBeLessThan(Math.min(2 * windows + 64, 5000));
  });
});

describeOn('pooler', 'wake-ups', (database) => {
  test('pg-notify behind a transaction pooler still delivers, and says what to change', async () => {
    const app = await createEventApp({ billing: {} }, { database, config: { messaging: { backstop: '200ms' } } });
    await app.node();
    await until(() => app.logged.some((line) => line.includes('transport: db-poll')));
    await app.publish(['a', 1]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a1']);
  });
});
