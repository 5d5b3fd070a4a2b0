import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, serve, setClock } from '../support/serving.ts';

// Makes a process's time of day wrong by SKEW_MS, and by an hour less on SIGUSR2.
const SKEW = `let skew = Number(process.env.SKEW_MS);
  process.on('SIGUSR2', () => { skew -= 3_600_000; });
  const Real = Date;
  globalThis.Date = class extends Real {
    constructor(...args) { super(...(args.length > 0 ? args : [Real.now() + skew])); }
    static now() { return Real.now() + skew; }
  };`;

describeOn('postgres', 'the clock', () => {
  test('of a node may be ten minutes off and step back an hour: no live run is reaped, no firing doubled or lost', async () => {
    const everySecond = { trigger: { schedule: { cron: '* * * * * ?' } } };
    const app = await createScheduledApp(
      {
        tick: everySecond,
        long: { ...everySecond, pipeline: [update('wait', 'select from gate', { timeoutSeconds: 0 })] },
      },
      {
        sql: 'create table gate ()',
        files: { 'skew.cjs': SKEW },
        config: { batch: { heartbeat: { interval: '200ms', livenessWindow: '5s' }, reaperInterval: '200ms' } },
      },
    );
    const gate = await holdLock(app.url, 'lock table gate');
    const env = (minutes) => ({ NODE_OPTIONS: `--require ${app.folder}/skew.cjs`, SKEW_MS: minutes * 60_000 });
    const nodes = await Promise.all([10, -10].map((minutes) => serve(app, { env: env(minutes) })));
    const ticks = async () =>
      (
        await app.query(
          "select extract(epoch from fire_time)::bigint from tql_job_execution where job_id = 'tick' order by 1",
        )
      ).flat();
    await until(async () => (await ticks()).length >= 3);
    for (const node of nodes) node.kill('SIGUSR2');
    await until(async () => (await ticks()).length >= 12);

    const fired = (await ticks()).map(Number);
    expect(fired).toEqual(fired.map((_, i) => fired[0] + i));
    expect(await app.value('select count(*) from tql_job_execution where start_time < fire_time')).toBe('0');
    expect(
      await app.query("select status, count(*) > 1 from tql_job_execution where job_id = 'long' group by 1 order by 1"),
    ).toEqual([
      ['RUNNING', 'f'],
      ['SKIPPED', 't'],
    ]);
    expect(new Date(nodes[0].logs().at(-1).time).getTime()).toBeLessThan(Date.now());
    await gate.release();
  });

  test('of the database may step back: what has fired does not fire again', async () => {
    const app = await createScheduledApp(
      { close: { trigger: { schedule: { cron: '0 0 2 * * ?' } } } },
      { clock: '2031-03-04 01:00Z' },
    );
    await app.node();
    await setClock(app, '2031-03-04 02:00Z');
    await until(async () => (await app.ran()).length === 1);
    await setClock(app, '2031-03-04 01:59:59Z');
    await app.node();
    await sleep(2500);
    await setClock(app, '2031-03-05 02:00Z');
    await until(async () => (await app.ran()).length === 2);
    expect(await app.ran()).toEqual(['close 2031-03-04', 'close 2031-03-05']);
  });

  test('waits for a firing that is 40 days away, without a timer overflowing', async () => {
    const app = await createScheduledApp(
      {
        monthly: { trigger: { schedule: { cron: '0 0 0 10 2 ?' } } },
        rare: { trigger: { schedule: { fixedDelay: '100000d' } } },
      },
      { clock: '2031-01-01 00:00Z', config: { batch: { reaperInterval: '40d', slaSweepInterval: '40d' } } },
    );
    const node = await serve(app);
    await sleep(1500);
    expect([await app.ran(), node.stderr]).toEqual([[], '']);
    await setClock(app, '2031-02-10 00:00Z');
    await until(async () => (await app.ran()).length > 0);
    expect(await app.ran()).toEqual(['monthly 2031-02-10']);
  });
});
