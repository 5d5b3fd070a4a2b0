import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { createCreditApp } from '../support/credit-app.ts';
import { holdLock } from '../support/locks.ts';
import { chunk, update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, serve, setClock } from '../support/serving.ts';

const DAILY = { trigger: { schedule: { cron: '0 0 2 * * ?' } } };
const [EVENING, FIRING] = ['2031-03-03 20:00Z', '2031-03-04 02:00Z'];
const QUICK = { batch: { heartbeat: { interval: '200ms', livenessWindow: '3s' }, reaperInterval: '200ms' } };

const executions = (app) =>
  app.query('select status, left(exit_message, 14) from tql_job_execution order by start_time');
const settled = (app, count = 1) =>
  until(async () => {
    const found = await executions(app);
    return found.length >= count && found.every(([status]) => status !== 'RUNNING') && found;
  });

async function kill(node) {
  node.kill('SIGKILL');
  await node.ended;
}

describeOn('postgres', 'a firing', () => {
  test.each(['skip', 'concurrent', 'queue'])(
    'that eight nodes race starts one execution (overlap: %s)',
    async (overlap) => {
      const app = await createScheduledApp({ close: { ...DAILY, overlap } }, { clock: EVENING });
      const nodes = await Promise.all(Array.from({ length: 8 }, () => app.node()));
      // Each node's claim waits here, so that they all arrive together.
      const gate = await holdLock(app.url, 'select from tql_job_schedule for update');
      await setClock(app, FIRING);
      await until(
        async () =>
          await app.value(`select count(*) from pg_locks join pg_stat_activity using (pid)
      where relation = 'tql_job_schedule'::regclass or relation = 'tql_job_lock'::regclass
      group by wait_event_type having wait_event_type = 'Lock' and count(distinct pid) = 8`),
      );
      await gate.release();
      await settled(app);
      await Promise.all(nodes.map((node) => node.stop()));
      expect([await executions(app), await app.ran()]).toEqual([[['COMPLETED', null]], ['close 2031-03-04']]);
    },
  );

  test('is not lost when a node dies just before it, or in the middle of claiming it', async () => {
    const app = await createScheduledApp({ close: DAILY }, { clock: EVENING });
    const [before, during] = await Promise.all([serve(app), serve(app)]);
    await kill(before);
    const gate = await holdLock(app.url, 'select from tql_job_schedule for update');
    await setClock(app, FIRING);
    const backend = await gate.met();
    await kill(during);
    await app.query(`select pg_terminate_backend(${backend}, 10000)`);
    await gate.release();

    await setClock(app, '2031-03-04 02:00:20Z');
    await app.node();
    expect([await settled(app), await app.alerts()]).toEqual([[['COMPLETED', null]], []]);
  });

  test('whose node dies just after claiming it ends as a FAILED execution, with an alert', async () => {
    const app = await createScheduledApp({ close: DAILY }, { clock: EVENING, config: QUICK });
    const owner = await serve(app);
    const gate = await holdLock(app.url, 'lock table log');
    await setClock(app, FIRING);
    await gate.met();
    await app.node();
    await kill(owner);
    expect(await settled(app)).toEqual([['FAILED', 'TQL-BATCH-4212']]);
    await gate.release();
    expect([await app.ran(), await app.alerts()]).toEqual([[], [expect.stringMatching(/^TQL-OPS-7003: .*4212/)]]);
  });

  test('that cannot run is recorded FAILED, and the next one starts', async () => {
    const app = await createScheduledApp(
      { close: { ...DAILY, input: { unit: { required: true } } } },
      { clock: EVENING },
    );
    await app.node();
    await setClock(app, FIRING);
    await settled(app);
    await setClock(app, '2031-03-05 02:00Z');
    expect(await settled(app, 2)).toEqual(Array(2).fill(['FAILED', 'TQL-FIELD-2001']));
  });

  test('whose failure quotes NUL and half a surrogate pair is recorded, and the next one starts', async () => {
    const when = `'\0${'x'.repeat(38)}😀' > 1`;
    const app = await createScheduledApp(
      { close: { ...DAILY, pipeline: [{ ...update('a', 'select 1'), when }] } },
      { clock: EVENING },
    );
    await app.node();
    await setClock(app, FIRING);
    await settled(app);
    await setClock(app, '2031-03-05 02:00Z');
    expect((await settled(app, 2)).map(([status]) => status)).toEqual(['FAILED', 'FAILED']);
    expect(await app.alerts()).toEqual(Array(2).fill(expect.stringMatching(/\uFFFDx{38}\uFFFD/)));
  });

  test("is for the date in its schedule's zone, and so is its chain", async () => {
    const schedule = { cron: '0 0 2 * * ?', timezone: 'Pacific/Auckland' };
    const app = await createScheduledApp(
      { close: { trigger: { schedule } }, report: { trigger: { after: 'close' } } },
      { clock: '2031-03-03 12:00Z' },
    );
    await app.node();
    await setClock(app, '2031-03-03 13:00Z');
    await settled(app, 2);
    expect(await app.ran()).toEqual(['close 2031-03-04', 'report 2031-03-04']);
  });

  test('of a fixedDelay job is at a multiple of its period, and an external schedule has none', async () => {
    const app = await createScheduledApp({
      sweep: { trigger: { schedule: { fixedDelay: '500ms' } } },
      theirs: { trigger: { schedule: { cron: '* * * * * ?', external: true } } },
    });
    await Promise.all([app.node(), app.node()]);
    await until(async () => (await app.ran()).length >= 4);
    expect(
      await app.query(`select job_id, max((extract(epoch from fire_time) * 1000)::bigint % 500), count(*) - count(distinct fire_time)
      from tql_job_execution group by 1`),
    ).toEqual([['sweep', '0', '0']]);
  });
});

describeOn('postgres', 'a node', () => {
  test('that is suspended and reaped commits no row, checkpoint or verdict when it wakes', async () => {
    const app = await createCreditApp({
      document: DAILY,
      config: { batch: { ...QUICK.batch, timezone: 'UTC' } },
      chunk: { onError: 'skip' },
    });
    await setClock(app, '2031-03-04 01:59:00Z');
    const zombie = await serve(app);
    await app.freeze(42);
    const account = await app.block(45);
    await setClock(app, FIRING);
    await account.met();
    zombie.kill('SIGSTOP');
    await account.release();

    const engine = await app.engine();
    await engine.start();
    await settled(app);
    await engine.rerun(await app.value('select execution_id from tql_job_execution'));
    zombie.kill('SIGCONT');
    zombie.kill('SIGTERM');
    expect((await zombie.ended).code).toBe(0);
    expect(await executions(app)).toEqual([
      ['FAILED', 'TQL-BATCH-4212'],
      ['COMPLETED', null],
    ]);
    expect([await app.balances(), await app.query('table tql_job_checkpoint')]).toEqual([{ 0: 1, 1: 99 }, []]);
  });

  test('runs ten chunks on a pool of four, and none misses its heartbeats while it waits', async () => {
    const database = await createSchema();
    const copy = chunk(
      'copy',
      'select id from generate_series(1, 50) id order by id',
      "insert into log (job) values ('row')",
      { commitEvery: 10 },
    );
    const jobs = Object.fromEntries(Array.from({ length: 10 }, (_, i) => [`copy${i}`, { ...DAILY, pipeline: [copy] }]));
    const config = { ...QUICK, datasources: { main: { url: database.url, maximumPoolSize: 4 } } };
    const app = await createScheduledApp(jobs, { database, clock: EVENING, config });
    const owner = await serve(app);
    const gate = await holdLock(app.url, 'lock table log');
    await setClock(app, FIRING);
    await until(async () => (await executions(app)).length === 10);
    await app.node();
    await sleep(5000);
    await gate.release();
    expect(await settled(app, 10)).toEqual(Array(10).fill(['COMPLETED', null]));
    expect([await app.value('select count(*) from log'), owner.hasEnded]).toEqual(['500', false]);
  });
});
