import { expect, test } from 'vitest';
import { createSchema, DATE, describeOn } from '../support/app.ts';
import { createCreditApp, creditStep, RUN } from '../support/credit-app.ts';
import { behindProxy, once } from '../support/faults.ts';
import { holdLock } from '../support/locks.ts';
import { createPipeline, spool, stepLines, update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';

const runningId = (app) => app.value("select execution_id from tql_job_execution where status = 'RUNNING'");

describeOn(['postgres', 'pooler'], 'job cancel --now', (database) => {
  test('rolls back the slice that is waiting, and the run can be resumed', async () => {
    const app = await createCreditApp({ database });
    const account = await app.block(55);
    const running = app.start(RUN);
    await account.met();
    expect((await app.cli(`job cancel ${await runningId(app)} --now`)).code).toBe(0);
    expect(await running.ended).toMatchObject({ code: 1, stdout: expect.stringMatching(/STOPPED.*rows=50/s) });
    expect(await app.balances()).toEqual({ 0: 50, 1: 50 });

    await account.release();
    expect((await app.cli(RUN)).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});

describeOn('postgres', 'a cancel that does not wait', () => {
  test.each([
    ['an update', update('wait', 'insert into log values (1); select from gate')],
    ['a spool', spool('wait', 'select * from gate')],
    ['SQL outside a transaction', update('wait', 'vacuum gate')],
    ['a step with retry', { ...update('wait', 'select from gate'), retry: { attempts: 5, backoff: '1ms' } }],
  ])('stops %s, and runs no later step', async (_, step) => {
    const { app, engine, run } = await createPipeline([step, update('later', 'insert into log values (2)')], {
      sql: 'create table gate (n integer); create table log (n integer)',
    });
    const gate = await holdLock(app.url, 'lock table gate');
    const running = run();
    await gate.met();
    await engine.cancel(await runningId(app), { now: true });
    expect(await running).toMatchObject({ status: 'STOPPED', steps: [{ status: 'STOPPED' }] });
    expect(await app.query('select * from log')).toEqual([]);
    await gate.release();
  });

  test('stops every partition on another datasource, and no other run', async () => {
    const ledger = await createSchema();
    const app = await createCreditApp({
      ledger,
      config: { datasources: { ledger: { url: ledger.url } } },
      document: { datasource: 'ledger', overlap: 'concurrent', pipeline: [creditStep({ partitions: 2 })] },
    });
    const engine = await app.engine();
    const gate = await holdLock(ledger.url, 'select from account where id in (15, 75) for update');
    const running = engine.run('credit', { businessDate: DATE });
    await until(async () => (await app.balances())[1] === 30);
    const id = await runningId(app);
    const other = engine.run('credit', { businessDate: '2027-02-01' });
    await until(async () => (await app.balances())[2] === 30);

    await (await app.engine()).cancel(id, { now: true });
    expect(stepLines(await running)).toEqual(['credit STOPPED 30']);
    await gate.release();
    expect(stepLines(await other)).toEqual(['credit COMPLETED 100']);
  });

  test('goes on when the connection that it asks on is lost', async () => {
    const { app, proxy, engine } = await behindProxy();
    const account = await app.block(55);
    const running = engine.run('credit');
    await account.met();
    once(proxy, 'lose', 'pg_terminate_backend');
    await engine.cancel(await runningId(app), { now: true });
    expect(stepLines(await running)).toEqual(['credit STOPPED 50']);
    await account.release();
  });
});
