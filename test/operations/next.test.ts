import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { after, createOperatedApp, daily } from './support.ts';

const clock = '2100-03-04T12:00Z';
const jobs = {
  close: daily({ calendar: 'bank', timezone: 'Asia/Tokyo' }),
  fifth: daily({ calendar: 'bank', dayOfMonth: 5 }),
  never: daily({ calendar: 'bank', businessDay: 31 }),
  report: after('fifth'),
};

describeOn('postgres', 'job next', () => {
  test("shows a job's firings in its zone, and why the days between are filtered", async () => {
    const app = await createOperatedApp(jobs, { clock });
    expect((await app.cli('job next close --count 2')).stdout.split('\n')).toEqual([
      'close: cron 0 0 2 * * ?, calendar bank, Asia/Tokyo',
      '    filtered 2100-03-05: a holiday in bank',
      '    filtered 2100-03-06: a Saturday',
      '    filtered 2100-03-07: a Sunday',
      '  Mon 2100-03-08 02:00:00  for 2100-03-08',
      '  Tue 2100-03-09 02:00:00  for 2100-03-09',
      '',
    ]);
  });

  test('without a job, lists the next firing of each schedule, soonest first', async () => {
    const app = await createOperatedApp(jobs, { clock });
    expect((await app.cli('job next')).stdout.split('\n')).toEqual([
      'JOB    FIRES                    ZONE        FOR',
      'close  Mon 2100-03-08 02:00:00  Asia/Tokyo  2100-03-08',
      'fifth  Mon 2100-03-08 02:00:00  UTC         2100-03-05',
      'never  -                        -           -',
      '',
    ]);
  });

  test("a chained job has its root's firings", async () => {
    const engine = await (await createOperatedApp(jobs, { clock })).engine();
    expect((await engine.next('report', { count: 2 })).firings).toMatchObject([
      { at: '2100-03-08T02:00:00.000Z', businessDate: '2100-03-05' },
      { at: '2100-04-05T02:00:00.000Z', businessDate: '2100-04-05' },
    ]);
  });

  test('a chained job shows the pause of a job that it follows', async () => {
    const app = await createOperatedApp({ ...jobs, send: after('report') }, { clock });
    await app.cli('job pause fifth --by ann --reason audit');
    expect((await app.cli('job next send')).stdout).toMatch(/^ {2}follows fifth, paused by ann since .*: audit$/m);
  });

  test('says how many runs are waiting', async () => {
    const app = await createOperatedApp(jobs, { clock });
    const engine = await app.engine();
    await engine.pause('report', { by: 'ann' });
    for (const businessDate of ['2100-01-05', '2100-02-05']) await engine.run('fifth', { businessDate });
    expect((await app.cli('job next report')).stdout).toMatch(/^ {2}2 waiting$/m);
    expect((await engine.next('fifth')).waiting).toBe(0);
  });

  test('a job that another scheduler times is not said to have no firings', async () => {
    const app = await createOperatedApp({ close: { trigger: { schedule: { external: true } } } });
    expect((await app.cli('job next close')).stdout).toBe('close: external\n  another scheduler decides when\n');
  });

  test('an unusable calendar is warned of, and raises no alert', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'listed' }) }, { clock });
    const { firings } = await (await app.engine()).next('close', { count: 2 });
    expect(firings.map(({ date }) => date)).toEqual(['2100-03-05', '2100-03-06']);
    expect(app.logged).toEqual([expect.stringMatching(/^Calendar 'listed'/)]);
    expect(await app.alerts()).toEqual([]);
  });
});
