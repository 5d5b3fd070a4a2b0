import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { loggingJob, setClock } from '../support/serving.ts';
import { after, createOperatedApp, daily } from './support.ts';

const clock = '2100-03-04T00:00Z';
const sla = { completeBy: '06:00' };
const external = (rest) => daily({ external: true, ...rest });
const missed = async (app) =>
  (await app.payloads('TQL-OPS-7004')).map(({ jobId, tenant, businessDate }) =>
    [jobId, tenant, businessDate.slice(5)].filter(Boolean).join(' '),
  );

async function serving(jobs, options) {
  const app = await createOperatedApp(jobs, { clock, ...options });
  const engine = await app.node();
  await app.swept(clock);
  return { app, engine };
}

describeOn('postgres', 'sla', () => {
  test('completeBy applies on the days when a run is due', async () => {
    const { app, engine } = await serving({
      close: { ...external({ calendar: 'bank' }), sla },
      fifth: { ...external({ calendar: 'bank', dayOfMonth: 5 }), sla },
      manual: { sla },
      report: { ...after('close'), sla },
      sunday: { ...external({ cron: '0 0 2 ? * SUN' }), sla },
    });
    await engine.run('manual', { businessDate: '2100-03-06' });
    await app.sweepAt('2100-03-08T07:00Z');
    // biome-ignore format: a job to a line
    expect(await missed(app)).toEqual([
      'close 03-04', 'close 03-08',
      'fifth 03-05',
      'manual 03-04', 'manual 03-05', 'manual 03-07', 'manual 03-08',
      'report 03-04', 'report 03-08',
      'sunday 03-07',
    ]);
  });

  test("the deadline is in the job's zone, dayOffset days after the run is due", async () => {
    const schedule = external({ cron: '0 0 23 ? * THU', timezone: 'Asia/Tokyo' });
    const { app } = await serving({ close: { ...schedule, sla: { ...sla, dayOffset: 1 } } });
    await app.sweepAt('2100-03-04T20:00Z');
    expect(await missed(app)).toEqual([]);
    await app.sweepAt('2100-03-04T21:00Z');
    expect(await app.payloads('TQL-OPS-7004')).toEqual([
      { jobId: 'close', kind: 'completeBy', deadline: '06:00', businessDate: '2100-03-04' },
    ]);
  });

  test("one tenant's run does not stand for another's", async () => {
    const rootConfig = { tenancy: { tenants: ['acme', 'zenith'] } };
    const { app, engine } = await serving({ close: { perTenant: true, sla } }, { rootConfig });
    await engine.run('close', { businessDate: '2100-03-04', tenant: 'acme' });
    await app.sweepAt('2100-03-04T07:00Z');
    expect(await missed(app)).toEqual(['close zenith 03-04']);
  });

  test('a date is reported and logged once, across nodes and restarts', async () => {
    const { app, engine } = await serving({ close: { sla } });
    const second = await app.node();
    await app.sweepAt('2100-03-04T07:00Z');
    await Promise.all([engine.stop(), second.stop()]);
    const third = await app.node();
    await app.sweepAt('2100-03-04T08:00Z');
    await third.stop();
    expect(await missed(app)).toEqual(['close 03-04']);
    expect(app.logged.filter((line) => line.startsWith('TQL-OPS-7004'))).toHaveLength(1);
  });

  test('deadlines that passed in downtime are reported, 31 days back, but not for a schedule that is new', async () => {
    const { app, engine } = await serving({ close: { sla } });
    await engine.stop();
    app.write(loggingJob('new', { ...daily(), sla }));
    await setClock(app, '2100-05-31T12:00Z');
    await app.node();
    await app.swept('2100-05-31T12:00Z');
    const may = Array.from({ length: 31 }, (_, i) => `close 05-${String(i + 1).padStart(2, '0')}`);
    expect(await missed(app)).toEqual([...may, 'new 05-31']);
  });

  test('runningLongerThan is reported once, and the run goes on', async () => {
    const wait = 'do $$ begin while exists (select from trouble) loop perform pg_sleep(0.01); end loop; end $$';
    const { app, engine } = await serving(
      { close: { sla: { runningLongerThan: '2h' }, pipeline: [update('wait', wait, { timeoutSeconds: 0 })] } },
      { sql: 'insert into trouble default values', config: { batch: { heartbeat: { livenessWindow: '1d' } } } },
    );
    const running = engine.run('close');
    await until(() => app.value('select step_id from tql_step_execution'));
    await app.sweepAt('2100-03-04T01:00Z');
    expect(await app.alerts()).toEqual([]);
    await app.sweepAt('2100-03-04T03:00Z');
    await app.sweepAt('2100-03-04T04:00Z');
    await app.query('delete from trouble');
    const { id, status, startTime } = await running;
    expect(status).toBe('COMPLETED');
    expect(await app.payloads('TQL-OPS-7005')).toEqual([
      { jobId: 'close', kind: 'runningLongerThan', executionId: id, threshold: '2h', startedAt: startTime },
    ]);
  });
});
