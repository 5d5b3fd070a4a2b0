import { expect, test } from 'vitest';
import { createOperatedApp, daily, HOLIDAYS } from '../operations/support.ts';
import { describeOn } from '../support/app.ts';
import { until } from '../support/processes.ts';
import { setClock } from '../support/serving.ts';

/** Moves the clock to an instant at which all jobs fire, and gives what each firing came to once its run has ended. */
async function fireAt(app, instant, jobCount) {
  await setClock(app, instant);
  const claims = () =>
    app.query(`select job_id, outcome from tql_job_claim where fire_time = '${instant}'
      and not exists (select 1 from tql_job_execution where status = 'RUNNING')`);
  return Object.fromEntries(await until(async () => [await claims()].find(({ length }) => length === jobCount)));
}

describeOn('postgres', 'calendars at fire time', () => {
  test("a firing is judged by its day in the job's zone, and a filtered one is claimed but not run", async () => {
    const inTokyo = (rest) => daily({ timezone: 'Asia/Tokyo', calendar: 'bank', ...rest });
    const jobs = { close: inTokyo(), fifth: inTokyo({ dayOfMonth: 5 }), first: inTokyo({ businessDay: 1 }) };
    // Sunday in UTC, and Monday the 8th in Tokyo.
    const app = await createOperatedApp(jobs, { clock: '2100-03-07T12:00Z' });
    await app.node();
    expect(await fireAt(app, '2100-03-07T17:00Z', 3)).toEqual({ close: 'fired', fifth: 'fired', first: 'filtered' });
    expect((await app.ran()).sort()).toEqual(['close 2100-03-08', 'fifth 2100-03-05']);
  });

  test('holidays are read at each firing, and a day must count in every calendar of a list', async () => {
    const jobs = { close: daily({ calendar: ['bank', 'listed'] }), other: daily({ calendar: 'bank' }) };
    const app = await createOperatedApp(jobs, { clock: '2100-03-03T12:00Z', sql: HOLIDAYS });
    await app.node();
    await app.query("insert into holiday values ('2100-03-04', 'listed')");
    expect(await fireAt(app, '2100-03-04T02:00Z', 2)).toEqual({ close: 'filtered', other: 'fired' });
    expect(await fireAt(app, '2100-03-05T02:00Z', 2)).toEqual({ close: 'filtered', other: 'filtered' });
  });

  test('with its table unreadable the job runs, and the alert ends when the table is back', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'listed' }) }, { clock: '2100-03-05T12:00Z' });
    await app.node();
    expect(await fireAt(app, '2100-03-06T02:00Z', 1)).toEqual({ close: 'fired' });
    expect(await app.standing()).toEqual(['TQL-OPS-9009']);
    expect(await app.payloads('TQL-OPS-9009')).toEqual([
      { jobId: 'close', calendar: 'listed', reason: expect.stringContaining('does not exist') },
    ]);
    await app.query(HOLIDAYS);
    await until(async () => (await app.standing()).length === 0);
  });
});
