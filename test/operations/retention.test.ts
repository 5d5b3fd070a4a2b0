import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { chunk, spool } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { setClock } from '../support/serving.ts';
import { after, createOperatedApp, fragile } from './support.ts';

const [clock, LATER] = ['2100-03-01T03:00Z', '2100-06-01T03:00Z'];
const businessDate = '2100-03-01';
const retention = { jobs: '30d', sweep: '50ms' };
const TROUBLE = `insert into trouble values ('${businessDate}')`;
const history = async (app) =>
  (await app.query("select job_id || ' ' || status from tql_job_execution order by 1")).flat();
const count = async (app, table) => Number(await app.value(`select count(*) from ${table}`));

async function retaining(jobs, options) {
  const app = await createOperatedApp({ ...jobs, marker: {} }, { clock, config: { retention }, ...options });
  return { app, engine: await app.engine() };
}

/** Serves at a later time until retention has removed a run that is newer than all the others. */
async function expire(app, engine, instant = LATER) {
  await engine.run('marker', { businessDate: '2000-01-01' });
  await setClock(app, instant);
  const node = await app.node();
  await until(async () => !(await history(app)).includes('marker COMPLETED'));
  await node.stop();
}

describeOn('postgres', 'retention', () => {
  test('unless it is configured history stays, and claims go after seven days', async () => {
    const { app, engine } = await retaining({ close: {} }, { config: {} });
    await engine.run('close', { businessDate });
    await app.query(`insert into tql_job_claim select 'ledger', at, 'close', 'fired', 'node', at
      from unnest('{2100-05-24T03:00Z,2100-05-26T03:00Z}'::timestamptz[]) at`);
    await setClock(app, LATER);
    const node = await app.node();
    await until(async () => (await count(app, 'tql_job_claim')) < 2);
    await node.stop();
    expect([await count(app, 'tql_job_claim'), await history(app)]).toEqual([1, ['close COMPLETED']]);
  });

  test('an old date goes with all that belongs to it, and then counts as not run', async () => {
    const pipeline = [
      spool('read', 'select id from generate_series(1, 3) id order by id'),
      chunk('copy', ['read'], 'insert into log (n) values (1 / (2 - /* row.id */ 1))', { onError: 'skip' }),
      fragile('close').pipeline[1],
    ];
    const { app, engine } = await retaining({ close: { pipeline } }, { sql: TROUBLE });
    const failed = await engine.run('close', { businessDate });
    await app.query('delete from trouble');
    await engine.rerun(failed.id);
    const tables = ['job_execution', 'step_execution', 'job_transition', 'job_skips', 'spool', 'spool_page', 'alert'];
    const counts = () => Promise.all(tables.map((name) => count(app, `tql_${name}`)));
    expect(await counts()).not.toContain(0);
    await setClock(app, LATER);
    await app.node();
    await until(async () => (await count(app, 'tql_alert')) === 0);
    expect(await counts()).toEqual(tables.map(() => 0));
    expect(await engine.backfill('close', { from: businessDate, to: businessDate, dryRun: true })).toMatchObject([
      { outcome: 'due' },
    ]);
  });

  test('recent runs stay, and so does an old one that can still be resumed', async () => {
    const { app, engine } = await retaining({ close: fragile('close'), recent: {} }, { sql: TROUBLE });
    const failed = await engine.run('close', { businessDate });
    await setClock(app, '2100-05-15T00:00Z');
    await engine.run('recent');
    await setClock(app, clock);
    await expire(app, engine);
    expect(await history(app)).toEqual(['close FAILED', 'recent COMPLETED']);
    await app.query('delete from trouble');
    expect((await engine.rerun(failed.id, { fromFailedStep: true })).steps).toMatchObject([
      { status: 'SKIPPED' },
      { status: 'COMPLETED' },
    ]);
  });

  test.for(['has failed', 'is waiting'])(
    'while a link of a chain %s, no other link of that date is forgotten',
    async (state) => {
      const jobs = {
        close: {},
        audit: after('close'),
        report: after('close'),
        send: { ...after('report'), ...fragile('send') },
      };
      const { app, engine } = await retaining(jobs, { sql: TROUBLE });
      if (state === 'is waiting') await engine.pause('send');
      await engine.run('close', { businessDate });
      await expire(app, engine);
      await app.query('delete from trouble');
      await engine.resume('send');
      await engine.run('close', { businessDate, resume: true });
      expect((await app.ran()).filter((line) => line.endsWith(businessDate)).sort()).toEqual(
        ['audit', 'close', 'report', 'send'].map((id) => `${id} ${businessDate}`),
      );
    },
  );

  test('a short retention neither fakes a missed deadline nor repeats a real one', async () => {
    const sla = { completeBy: '06:00' };
    const config = { retention: { ...retention, jobs: '1m' } };
    const { app, engine } = await retaining({ close: { sla }, late: { sla } }, { config });
    await engine.run('close', { businessDate });
    for (const hour of ['05', '07', '09', '11']) await expire(app, engine, `2100-03-01T${hour}:00Z`);
    expect(app.logged.filter((line) => line.startsWith('TQL-OPS-7004'))).toEqual([
      expect.stringContaining('late has not'),
    ]);
  });
});
