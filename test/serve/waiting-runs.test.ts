import { expect, test } from 'vitest';
import { createApp, describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, loggingJob, serve, setClock } from '../support/serving.ts';

const DAILY = { trigger: { schedule: { cron: '0 0 2 * * ?' } } };
const START = { clock: '2031-03-03 20:00Z', config: { batch: { heartbeat: { livenessWindow: '30d' } } } };
const ranCount = (app, count) => until(async () => (await app.ran()).length >= count);

/** Moves to the firing of a day in March, and waits until a node has claimed it. */
async function fireOn(app, day) {
  await setClock(app, `2031-03-${day} 02:00Z`);
  await until(() => app.value(`select outcome from tql_job_claim where fire_time = '2031-03-${day} 02:00Z'`));
}

describeOn('postgres', 'a firing that finds its job running', () => {
  test('is recorded SKIPPED by default', async () => {
    const app = await createScheduledApp({ close: DAILY }, START);
    await app.node();
    const gate = await holdLock(app.url, 'lock table log');
    await fireOn(app, '04');
    await fireOn(app, '05');
    expect(await app.query('select status from tql_job_execution order by fire_time')).toEqual([
      ['RUNNING'],
      ['SKIPPED'],
    ]);
    await gate.release();
  });

  test('waits its turn under overlap: queue, through the death of its node', async () => {
    const app = await createScheduledApp({ close: { ...DAILY, overlap: 'queue' } }, START);
    const first = await serve(app);
    const gate = await holdLock(app.url, 'lock table log');
    for (const day of ['04', '05', '06', '07']) await fireOn(app, day);
    await gate.met();
    first.kill('SIGKILL');
    await first.ended;
    await gate.release();

    await Promise.all([app.node(), app.node()]);
    await ranCount(app, 3);
    expect(await app.ran()).toEqual(['close 2031-03-05', 'close 2031-03-06', 'close 2031-03-07']);
    expect(
      await app.value(`select count(*) from tql_job_execution a, tql_job_execution b
      where a.run_number < b.run_number and a.end_time > b.start_time`),
    ).toBe('0');
  });
});

describeOn('postgres', 'a run by hand under overlap: queue', () => {
  test('waits for the run that is going', async () => {
    const app = await createScheduledApp({ close: { overlap: 'queue' } });
    const [one, other] = [await app.engine(), await app.engine()];
    const gate = await holdLock(app.url, 'lock table log');
    const first = one.run('close', { businessDate: '2031-03-04' });
    await gate.met();
    const second = other.run('close', { businessDate: '2031-03-05' });
    await until(() => app.logged.some((line) => line.includes('Waiting for it to end')));
    await gate.release();
    expect((await Promise.all([first, second])).map(({ status }) => status)).toEqual(['COMPLETED', 'COMPLETED']);
    expect(await app.ran()).toEqual(['close 2031-03-04', 'close 2031-03-05']);
  });

  /** A node that is held up in the run for the 4th, with those for the 5th and 6th queued behind it. */
  async function behindQueue() {
    const app = await createScheduledApp({ close: { ...DAILY, overlap: 'queue' } }, START);
    await app.node();
    const gate = await holdLock(app.url, 'lock table log');
    for (const day of ['04', '05', '06']) await fireOn(app, day);
    await gate.met();
    const wait = async (date) => {
      const command = app.start(`job run close --business-date ${date}`);
      await until(() => command.stderr.includes('Waiting for it to end'));
      return command;
    };
    return { app, gate, wait };
  }
  const QUEUED = ['close 2031-03-04', 'close 2031-03-05', 'close 2031-03-06'];

  test('gets the next turn, ahead of queued firings and of commands that came later', async () => {
    const { app, gate, wait } = await behindQueue();
    const commands = [await wait('2031-01-01'), await wait('2031-01-02')];
    await until(() => app.value("select 1 from tql_job_waiter having min(renewed_at - waiting_since) > '6 s'"));
    await gate.release();
    expect(await Promise.all(commands.map(({ ended }) => ended))).toMatchObject([{ code: 0 }, { code: 0 }]);
    await ranCount(app, 5);
    expect(await app.ran()).toEqual(QUEUED.toSpliced(1, 0, 'close 2031-01-01', 'close 2031-01-02'));
    expect(await app.query('table tql_job_waiter')).toEqual([]);
  });

  test('gives up its place when it is interrupted', async () => {
    const { app, gate, wait } = await behindQueue();
    const command = await wait('2031-01-01');
    command.kill('SIGINT');
    await command.ended;
    expect(await app.query('table tql_job_waiter')).toEqual([]);
    await gate.release();
    await ranCount(app, 3);
    expect(await app.ran()).toEqual(QUEUED);
  });

  test('does not block the queue if it is killed while it waits', async () => {
    const { app, gate, wait } = await behindQueue();
    const command = await wait('2031-01-01');
    command.kill('SIGKILL');
    await command.ended;
    await gate.release();
    await ranCount(app, 3);
    expect(await app.ran()).toEqual(QUEUED);
  });
});

describeOn('postgres', 'a chained run', () => {
  test('that a node takes from a command is still waited for and reported by the command', async () => {
    const after = { trigger: { after: 'close' } };
    const app = await createScheduledApp(
      { close: {}, a: { ...after, pipeline: [update('wait', 'select from gate')] }, b: after },
      { sql: 'create table gate ()' },
    );
    const gate = await holdLock(app.url, 'lock table gate');
    const running = (await app.engine()).run('close');
    await gate.met();
    await app.node();
    await ranCount(app, 2);
    await gate.release();
    const { chained, unstarted } = await running;
    expect([chained.map(({ jobId, status }) => `${jobId} ${status}`), unstarted]).toEqual([
      ['a COMPLETED', 'b COMPLETED'],
      [],
    ]);
    expect(await app.value('select count(*) from tql_job_execution')).toBe('3');
  });

  test('is left alone by a node that does not know its job', async () => {
    const app = await createScheduledApp({ close: {}, report: { trigger: { after: 'close' } } });
    const engine = await app.engine();
    await engine.pause('report');
    await engine.run('close', { businessDate: '2031-03-04' });
    await engine.resume('report');

    const config = { batch: { timezone: 'UTC' } };
    const older = await createApp({
      database: app,
      config,
      files: loggingJob('tick', { trigger: { schedule: { fixedDelay: '1s' } } }),
    });
    await (await older.engine()).start();
    await ranCount(app, 4);
    expect(await app.query('select job_id from tql_job_queue')).toEqual([['report']]);
    await engine.start();
    await until(async () => (await app.ran()).includes('report 2031-03-04'));
  });
});

describeOn('postgres', 'a pause', () => {
  test('holds for every node and across restarts, says who and why, and is not caught up on', async () => {
    const app = await createScheduledApp(
      { close: { trigger: { schedule: { cron: '0 0 2 * * ?', catchUp: 'all' } } } },
      START,
    );
    const first = await app.node();
    expect((await app.cli(['job', 'pause', 'close', '--by', 'night shift', '--reason', 'rates are late'])).code).toBe(
      0,
    );
    await fireOn(app, '04');
    await first.stop();
    await setClock(app, '2031-03-06 12:00Z');
    await app.node();
    await fireOn(app, '07');
    expect((await app.cli('job next close')).stdout).toMatch(
      /paused by night shift since 2031-03-03\S+: rates are late/,
    );

    expect((await app.cli('job resume close')).stdout).toMatch(/^Resumed close, which was paused by night shift/);
    await fireOn(app, '08');
    await ranCount(app, 1);
    expect([await app.ran(), await app.alerts()]).toEqual([['close 2031-03-08'], []]);
  });

  test('of a chained job keeps its runs due, and they take turns when it ends', async () => {
    const app = await createScheduledApp({ close: DAILY, report: { trigger: { after: 'close' } } }, START);
    const engine = await app.node();
    await engine.pause('report');
    for (const [i, day] of ['04', '05', '06'].entries()) {
      await fireOn(app, day);
      await until(async () => (await app.value('select count(*) from tql_job_queue')) === String(i + 1));
    }
    await engine.resume('report');
    await ranCount(app, 6);
    expect((await app.ran()).slice(3)).toEqual(['report 2031-03-04', 'report 2031-03-05', 'report 2031-03-06']);
  });

  test("holds back another scheduler's job run, but not a run by hand of a job that nodes fire", async () => {
    const app = await createScheduledApp({ ours: DAILY, theirs: { trigger: { schedule: { external: true } } } });
    const engine = await app.engine();
    for (const id of ['ours', 'theirs']) await engine.pause(id);
    expect(await app.cli('job run theirs')).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/^Paused: theirs, paused by /),
    });
    expect(await app.ran()).toEqual([]);
    expect((await app.cli('job run theirs --ignore-pause')).code).toBe(0);
    expect(await app.cli('job run ours')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('has paused ours'),
    });
  });
});
