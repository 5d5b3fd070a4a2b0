import { expect, test } from 'vitest';
import { after, createOperatedApp, daily, HOLIDAYS } from '../operations/support.ts';
import { describeOn } from '../support/app.ts';

const runOn = (app, date, flags = '') => app.cli(`job run close --business-date ${date} ${flags}`.trim());

describeOn('postgres', 'job run and calendars', () => {
  test('a filtered date exits 3 and leaves no execution, unless --ignore-calendar forces it', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'bank' }) });
    const filtered = await runOn(app, '2100-03-05');
    expect(filtered).toMatchObject({ code: 3, stderr: '' });
    expect(filtered.stdout).toMatch(/^Filtered: 2100-03-05 is a holiday in bank\./);
    expect(await app.query('select 1 from tql_job_execution')).toEqual([]);
    expect((await runOn(app, '2100-03-05', '--ignore-calendar')).code).toBe(0);
    expect(await app.ran()).toEqual(['close 2100-03-05']);
  });

  test('the date given is the firing day, and the nominal date is what the run and its chain record', async () => {
    const schedule = { external: true, calendar: 'bank', dayOfMonth: 5 };
    const app = await createOperatedApp({ close: { trigger: { schedule } }, report: after('close') });
    const { code, stdout } = await runOn(app, '2100-03-05', '--json');
    expect([code, JSON.parse(stdout).reason]).toEqual([3, 'a holiday in bank, and its run fires on 2100-03-08']);
    expect((await runOn(app, '2100-03-08')).code).toBe(0);
    expect(await app.ran()).toEqual(['close 2100-03-05', 'report 2100-03-05']);
  });

  test('engine.run and rerun never consult the calendar', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'bank' }) });
    const { id } = await (await app.engine()).run('close', { businessDate: '2100-03-05' });
    expect((await app.cli(`job rerun ${id}`)).code).toBe(0);
    expect(await app.ran()).toEqual(['close 2100-03-05', 'close 2100-03-05']);
  });

  test('an undeclared calendar fails open, and says so', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'nowhere' }) });
    expect(await runOn(app, '2100-03-06')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^Calendar 'nowhere'/),
    });
    expect(await app.standing()).toEqual(['TQL-OPS-9009']);
  });

  test('an unreadable holiday table fails open until it can be read, and then its own rows count', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'listed' }) });
    expect(await runOn(app, '2100-03-02')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^Calendar 'listed'.*"holiday" does not exist.*TQL-OPS-9009/),
    });
    expect(await app.standing()).toEqual(['TQL-OPS-9009']);
    await app.query(HOLIDAYS);
    expect([(await runOn(app, '2100-03-02')).code, (await runOn(app, '2100-03-03')).code]).toEqual([3, 0]);
    expect(await app.standing()).toEqual([]);
  });

  test.for(['Listed', ' listed '])(
    "holidays filed under '%s' raise an alert until they are spelt like the calendar",
    async (name) => {
      const app = await createOperatedApp(
        { close: daily({ calendar: 'listed' }) },
        { sql: `create table holiday (day date, calendar text); insert into holiday values ('2100-03-02', '${name}')` },
      );
      expect((await runOn(app, '2100-03-02')).stderr).toContain(`no row for 'listed', but has for '${name}'`);
      expect(await app.standing()).toEqual(['TQL-OPS-9009']);
      expect((await runOn(app, '2100-03-06')).stdout).toMatch(/^Filtered: 2100-03-06 is a Saturday/);
      await app.query("update holiday set calendar = 'listed'");
      expect([(await runOn(app, '2100-03-02')).code, await app.standing()]).toEqual([3, []]);
    },
  );

  test('a calendar that has no rows in a shared table has no holidays, and keeps its weekend', async () => {
    const app = await createOperatedApp(
      { close: daily({ calendar: 'listed' }) },
      {
        sql: "create table holiday (day date, calendar text); insert into holiday values ('2100-03-02', 'other'), ('2100-03-02', null)",
      },
    );
    expect(await runOn(app, '2100-03-02')).toMatchObject({ code: 0, stderr: '' });
    expect((await runOn(app, '2100-03-06')).code).toBe(3);
  });

  test.for([
    ['Asia/Tokyo', "'2100-03-03 00:00+09'"],
    ['Pacific/Honolulu', "'2100-03-03 23:30-10'"],
    ['Pacific/Honolulu', "'2100-03-03'"],
  ])('in %s, a holiday stored as the instant %s closes the day that it names', async ([timezone, instant]) => {
    const app = await createOperatedApp(
      { close: daily({ calendar: 'listed', timezone }) },
      {
        sql: `create table holiday (day timestamptz, calendar text); insert into holiday values (${instant}, 'listed')`,
      },
    );
    const dates = await (await app.engine()).backfill('close', { from: '2100-03-02', to: '2100-03-04', dryRun: true });
    expect(dates.map(({ outcome }) => outcome)).toEqual(['due', 'filtered', 'due']);
  });

  test("the default business date is today in the job's zone, or in its root's", async () => {
    // 26 hours apart, so that their dates always differ.
    const [east, west] = ['Pacific/Kiritimati', 'Etc/GMT+12'];
    const jobs = { close: daily({ timezone: east }), report: after('close'), purge: {} };
    const engine = await (await createOperatedApp(jobs, { config: { batch: { timezone: west } } })).engine();
    for (const [jobId, timeZone] of Object.entries({ close: east, report: east, purge: west })) {
      const today = () => new Date().toLocaleDateString('sv', { timeZone });
      const [before, { businessDate }] = [today(), await engine.run(jobId)];
      expect([before, today()]).toContain(businessDate);
    }
  });
});
