import { expect, test } from 'vitest';
import { createApp, DATE, describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { update, withFiles } from '../support/pipeline.ts';

const RUN = `job run close --business-date ${DATE}`;

const logging = (id, after) =>
  withFiles(id, {
    ...(after && { trigger: { after } }),
    pipeline: [update('log', `insert into log (job, day) values ('${id}', /* batch.businessDate */ '2000-01-01')`)],
  });

async function createChain(files) {
  const app = await createApp({
    database: 'postgres',
    sql: 'create table log (n serial, job text, day date)',
    files: {
      ...logging('close'),
      ...logging('report', 'close'),
      ...logging('mail', 'report'),
      ...logging('tidy', 'close'),
      ...files,
    },
  });
  return Object.assign(app, {
    jobsRun: async () => (await app.query(`select job from log where day = '${DATE}' order by n`)).flat(),
    refuse: (id) =>
      app.query(`alter table log drop constraint if exists no, add constraint no check (job <> '${id}') not valid`),
  });
}

describeOn('postgres', 'an after: chain', () => {
  test("runs at any depth, for the parent's date", async () => {
    const app = await createChain();
    const run = await (await app.engine()).run('close', { businessDate: DATE });
    expect(await app.jobsRun()).toEqual(['close', 'report', 'mail', 'tidy']);
    expect(run.chained[0]).toMatchObject({ jobId: 'report', triggerType: 'after', sourceId: run.id });
  });

  test('does not start after a failure', async () => {
    const app = await createChain();
    await app.refuse('close');
    expect((await app.cli(RUN)).code).toBe(1);
    expect(await app.value('select count(*) from tql_job_execution')).toBe('1');
  });

  test('with a broken link exits 1, and --resume runs only what is missing', async () => {
    const app = await createChain();
    await app.refuse('report');
    expect((await app.cli(`${RUN} --resume`)).code).toBe(1);
    expect(await app.jobsRun()).toEqual(['close', 'tidy']);

    await app.refuse('nothing');
    expect((await app.cli(`${RUN} --resume`)).code).toBe(0);
    expect(await app.cli(`${RUN} --resume`)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('already complete'),
    });
    expect(await app.jobsRun()).toEqual(['close', 'tidy', 'report', 'mail']);
  });

  test('survives a crash between the parent and its child', async () => {
    const app = await createChain();
    await app.engine();
    const start = await holdLock(app.url, "insert into tql_job_lock values ('ledger', 'report', '*', 0)");
    const running = app.start(RUN);
    const backend = await start.met();
    running.kill('SIGKILL');
    await running.ended;
    await app.query(`select pg_terminate_backend(${backend}, 10000)`);
    await start.release();

    expect((await app.cli(`${RUN} --resume`)).code).toBe(0);
    expect(await app.jobsRun()).toEqual(['close', 'report', 'mail', 'tidy']);
  });

  test('records a child whose document is broken as FAILED, and runs its siblings', async () => {
    const app = await createChain({ 'batch/report-1.sql': '/*%if */' });
    const { code, stdout } = await app.cli(RUN);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/report FAILED .*TQL-SQL-2102/)]);
    expect(await app.jobsRun()).toEqual(['close', 'tidy']);
  });
});
