import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, loggingJob, setClock } from '../support/serving.ts';

const daily = (schedule) => ({ trigger: { schedule: { cron: '0 0 2 * * ?', ...schedule } } });
const CALENDAR = { 'calendars/bank.yml': { version: 'tesseraql/v1', calendars: { bank: {} } } };

/** An app that was last served on Thursday 2031-03-06 at noon, and whose clock is now at `now`. */
async function afterDowntime(jobs, now) {
  const app = await createScheduledApp(jobs, { clock: '2031-03-06 12:00Z', files: CALENDAR });
  await (await app.node()).stop();
  await setClock(app, now);
  return app;
}

const idle = (app) =>
  until(
    async () =>
      (await app.value(`select min(settled_until) > '2031-03-07' and not exists (table tql_job_queue)
    and not exists (select from tql_job_execution where status = 'RUNNING') from tql_job_schedule where signature is not null`)) ===
      't',
  );

describeOn('postgres', 'a firing that no node took in time', () => {
  test('just runs if it is less than a minute late', async () => {
    const app = await afterDowntime({ close: daily() }, '2031-03-07 02:00:30Z');
    await app.node();
    await idle(app);
    expect([await app.ran(), await app.alerts()]).toEqual([['close 2031-03-07'], []]);
  });

  test.each([
    [undefined, [], 'Nothing catches up'],
    ['latest', ['11'], 'catching up on the last 1'],
    ['all', ['07', '10', '11'], 'It is catching up.'],
  ])('raises one alert for all nodes, and with catchUp: %s runs %j', async (catchUp, days, sequel) => {
    const app = await afterDowntime(
      { close: daily({ calendar: 'bank', ...(catchUp && { catchUp }) }) },
      '2031-03-11 09:00Z',
    );
    await Promise.all([app.node(), app.node(), app.node()]);
    await idle(app);
    expect(await app.ran()).toEqual(days.map((day) => `close 2031-03-${day}`));
    const [alert, ...others] = await app.alerts();
    expect(others).toEqual([]);
    expect(alert).toMatch(
      /^TQL-OPS-7002: close missed 3 firings from 2031-03-07T02:00:00.000Z to 2031-03-11T02:00:00.000Z/,
    );
    expect(alert).toContain(sequel);
  });

  test('is no loss if its calendar would have filtered it', async () => {
    const app = await afterDowntime(
      { close: daily({ calendar: 'bank', runOn: 'last-business-day-of-month', catchUp: 'all' }) },
      '2031-03-11 09:00Z',
    );
    await app.node();
    await idle(app);
    expect([await app.ran(), await app.alerts()]).toEqual([[], []]);
  });

  test('is one of at most 100 that catch up, the latest ones', async () => {
    const app = await afterDowntime({ close: daily({ catchUp: 'all' }) }, '2032-03-06 09:00Z');
    await app.node();
    await idle(app);
    const ran = await app.ran();
    expect([ran.length, ran[0], ran.at(-1), ran.toSorted()]).toEqual([
      100,
      'close 2031-11-28',
      'close 2032-03-06',
      ran,
    ]);
    expect(await app.alerts()).toEqual([
      expect.stringMatching(/more than 100 firings from 2031-03-07.*on the last 100/),
    ]);
  });

  test("does not cost today's firing or a chained job its run while it catches up", async () => {
    const app = await afterDowntime(
      { close: daily({ catchUp: 'all' }), report: { trigger: { after: 'close' } } },
      '2031-03-09 01:59:30Z',
    );
    const gate = await holdLock(app.url, 'lock table log');
    await app.node();
    await gate.met();
    await setClock(app, '2031-03-09 02:00Z');
    await until(async () => (await app.value('select count(*) from tql_job_queue')) === '2');
    await gate.release();
    await idle(app);
    for (const job of ['close', 'report'])
      expect((await app.ran()).filter((line) => line.startsWith(job))).toEqual(
        ['07', '08', '09'].map((day) => `${job} 2031-03-${day}`),
      );
  });

  test('was never due if its schedule is new or has changed', async () => {
    const app = await afterDowntime({ close: daily({ cron: '0 0 2 1 * ?', catchUp: 'all' }) }, '2031-03-11 09:00Z');
    app.write({ ...loggingJob('close', daily({ catchUp: 'all' })), ...loggingJob('added', daily({ catchUp: 'all' })) });
    await app.node();
    await setClock(app, '2031-03-12 02:00Z');
    await idle(app);
    expect([(await app.ran()).sort(), await app.alerts()]).toEqual([['added 2031-03-12', 'close 2031-03-12'], []]);
  });
});
