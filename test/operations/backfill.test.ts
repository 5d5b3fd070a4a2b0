import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { chunk, update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { after, createOperatedApp, daily, fragile, HOLIDAYS } from './support.ts';

const WEEK = { from: '2100-03-01', to: '2100-03-08' };
const THREE_DAYS = { from: '2100-03-01', to: '2100-03-03' };
const COMMAND = 'job backfill close --from 2100-03-01 --to 2100-03-03';
const outcomes = (dates) => dates.map(({ outcome }) => outcome);
const daysRun = async (app) => (await app.ran()).map((line) => Number(line.slice(-2)));

describeOn('postgres', 'job backfill', () => {
  test.for([
    ['business days', { close: daily({ calendar: 'bank' }) }, {}, [1, 2, 3, 4, 8]],
    ['the nominal date', { close: daily({ calendar: 'bank', dayOfMonth: 5 }) }, {}, [5]],
    ['the days of a monthly cron', { close: daily({ cron: '0 0 2 3 * ?' }) }, {}, [3]],
    [
      "the days of a chain's root",
      { root: daily({ calendar: 'bank', businessDay: 2 }), close: after('root') },
      {},
      [2],
    ],
    ['every date of a job without a schedule', { close: {} }, {}, [1, 2, 3, 4, 5, 6, 7, 8]],
    [
      'every date when told to',
      { close: daily({ calendar: 'listed' }) },
      { ignoreCalendar: true },
      [1, 2, 3, 4, 5, 6, 7, 8],
    ],
  ])('takes %s', async ([, jobs, options, days]) => {
    const app = await createOperatedApp(jobs);
    await (await app.engine()).backfill('close', { ...WEEK, ...options });
    expect(await daysRun(app)).toEqual(days);
  });

  test('warns of dates that the schedule has yet to reach', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'bank' }) }, { clock: '2100-03-04T12:00Z' });
    const engine = await app.engine();
    await engine.backfill('close', { ...WEEK, to: '2100-03-07', dryRun: true });
    expect(app.logged).toEqual([]);
    await engine.backfill('close', { ...WEEK, dryRun: true });
    expect(app.logged).toEqual(['The dates from 2100-03-08 are still to come, and the schedule will run them again.']);
  });

  test('stops at the first date that fails, and when repeated resumes it and passes over what is complete', async () => {
    const app = await createOperatedApp(
      { close: fragile('close') },
      { sql: "insert into trouble values ('2100-03-02')" },
    );
    const failed = await app.cli(COMMAND);
    expect(failed.code).toBe(1);
    expect(failed.stdout).toMatch(
      /2100-03-02 {2}did not complete\nBackfill: 1 completed, 1 did not complete, 1 to run.\n$/,
    );
    await app.query('delete from trouble');
    const repeated = await app.cli(COMMAND);
    expect(repeated).toMatchObject({ code: 0, stdout: expect.stringMatching(/2 completed, 1 already complete.\n$/) });
    expect(await daysRun(app)).toEqual([1, 2, 3]);
  });

  test('--dry-run says what would become of each date, and runs nothing', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'listed' }) }, { sql: HOLIDAYS });
    await (await app.engine()).run('close', { businessDate: '2100-03-01' });
    expect(await app.cli(`${COMMAND} --dry-run`)).toMatchObject({
      code: 0,
      stdout:
        '2100-03-01  already complete\n2100-03-02  filtered: a holiday in listed\n2100-03-03  to run\n' +
        'Dry run: 1 to run, 1 already complete, 1 filtered.\n',
    });
    expect(await daysRun(app)).toEqual([1]);
  });

  test('a date whose chain is unfinished is not complete, and only the rest of the chain runs', async () => {
    const jobs = { close: {}, report: { ...after('close'), ...fragile('report') } };
    const app = await createOperatedApp(jobs, { sql: "insert into trouble values ('2100-03-02')" });
    const engine = await app.engine();
    const backfill = async (options) => outcomes(await engine.backfill('close', { ...THREE_DAYS, ...options }));
    expect(await backfill()).toEqual(['completed', 'incomplete', 'due']);
    await app.query('delete from trouble');
    expect(await backfill({ dryRun: true })).toEqual(['alreadyComplete', 'due', 'due']);
    expect(await backfill()).toEqual(['alreadyComplete', 'completed', 'completed']);
    expect(await daysRun(app)).toEqual([1, 1, 2, 2, 3, 3]);
  });

  test('a date that cannot be resumed ends the backfill with its reason', async () => {
    const pipeline = [
      chunk(
        'copy',
        'select id from generate_series(1, 3) id order by id',
        'insert into log (n) values (1 / (2 - /* row.id */ 1))',
        { commitEvery: 1 },
      ),
    ];
    const engine = await (await createOperatedApp({ close: { pipeline } })).engine();
    await engine.run('close', { businessDate: '2100-03-01' });
    expect(await engine.backfill('close', THREE_DAYS)).toMatchObject([
      { outcome: 'incomplete', reason: expect.stringMatching(/^TQL-BATCH-7001/) },
      { outcome: 'due' },
      { outcome: 'due' },
    ]);
  });

  test.for(['SIGINT', 'SIGKILL'])('after %s, the same command runs each remaining date once', async (signal) => {
    const wait = `do $$ begin while (select count(*) from log) = 2 and exists (select from trouble)
      loop perform pg_sleep(0.01); end loop; end $$`;
    const pipeline = [fragile('close').pipeline[0], update('wait', wait)];
    const app = await createOperatedApp({ close: { pipeline } }, { sql: 'insert into trouble default values' });
    const first = app.start(COMMAND);
    await until(async () => (await app.ran()).length === 2);
    first.kill(signal);
    await until(() => first.hasEnded || first.stderr.includes('Stopping'));
    await app.query('delete from trouble');
    expect((await first.ended).code).toBe(signal === 'SIGINT' ? 1 : null);
    expect((await app.cli(COMMAND)).code).toBe(0);
    expect(await daysRun(app)).toEqual([1, 2, 3]);
  });

  test("a tenant with its own database goes by the holidays that the job's firings go by", async () => {
    const own = await createSchema();
    const app = await createOperatedApp(
      { close: { ...daily({ calendar: 'listed' }), perTenant: true } },
      {
        sql: HOLIDAYS,
        rootConfig: { tenancy: { mode: 'database-per-tenant', datasources: { acme: { url: own.url } } } },
      },
    );
    const dates = await (await app.engine()).backfill('close', { ...THREE_DAYS, tenant: 'acme', dryRun: true });
    expect(outcomes(dates)).toEqual(['due', 'filtered', 'due']);
  });

  test.for([
    [{ to: '2100-02-28' }, /TQL-BATCH-7011.*before it starts/],
    [{ to: '2200-01-01' }, /TQL-BATCH-7011.*limit/],
    [{ from: '2100-02-29' }, /TQL-BATCH-4041/],
    [{ params: { businessDate: '2100-03-01' } }, /TQL-BATCH-7011.*from the range/],
    [{}, /TQL-OPS-9009: Calendar 'listed' of close cannot be used, so nothing was run/],
  ])('%o is refused with %s', async ([options, message]) => {
    const app = await createOperatedApp({ close: daily({ calendar: 'listed' }) });
    await expect((await app.engine()).backfill('close', { ...WEEK, ...options })).rejects.toThrow(message);
    expect(await app.ran()).toEqual([]);
  });
});
