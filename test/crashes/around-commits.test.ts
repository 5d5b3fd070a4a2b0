import { expect, test } from 'vitest';
import { DATE, describeOn, job } from '../support/app.ts';
import { CREDIT_FILES, createCreditApp, RUN } from '../support/credit-app.ts';
import { behindProxy, once } from '../support/faults.ts';
import { holdLock } from '../support/locks.ts';

const CREDIT_ALL = {
  'batch/credit.yml': job('credit', { pipeline: [{ id: 'credit', sql: { file: 'credit-all.sql', mode: 'update' } }] }),
  'batch/credit-all.sql': 'update account set balance = balance + 1',
};

/** Kills the job after its last commit of work, while it waits to record that. */
async function killBeforeVerdict(app) {
  const account = await app.block(100);
  const running = app.start(RUN);
  await account.met();
  const verdict = await holdLock(app.url, 'select from tql_job_execution for update');
  await account.release();
  const backend = await verdict.met();
  running.kill('SIGKILL');
  await running.ended;
  await app.query(`select pg_terminate_backend(${backend}, 10000)`);
  await verdict.release();
  expect(await app.balances()).toEqual({ 1: 100 });
  expect(await app.value('select status from tql_job_execution')).toBe('RUNNING');
}

describeOn('postgres', 'a crash between the work and its record', () => {
  test.each([RUN, `${RUN} --resume`])('does not repeat a finished chunk under `%s`', async (command) => {
    const app = await createCreditApp({ chunk: { commitEvery: 100 } });
    await killBeforeVerdict(app);
    const { code, stdout } = await app.cli(command);
    expect([code, stdout]).toEqual([0, expect.stringContaining('rows=100')]);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('does not repeat a finished sql step when the run is resumed', async () => {
    const app = await createCreditApp({ files: CREDIT_ALL });
    await killBeforeVerdict(app);
    expect((await app.cli(`${RUN} --resume`)).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});

describeOn('postgres', 'a commit that is never answered', () => {
  test.each([
    ['loseAnswer', 50],
    ['lose', 40],
  ])('is looked up, and counted only if it took effect (%s)', async (fate, committed) => {
    const { app, proxy, engine } = await behindProxy();
    once(proxy, fate, '"50"', 'commit');
    const run = await engine.run('credit', { businessDate: DATE });
    expect(run).toMatchObject({ status: 'FAILED', steps: [{ affectedRows: committed }] });
    expect(run.exitMessage).toContain('the connection was lost');
    expect(await app.balances()).toEqual({ 0: 100 - committed, 1: committed });

    expect((await engine.rerun(run.id)).status).toBe('COMPLETED');
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test("completes the step if it was a chunk's last", async () => {
    const { app, proxy, engine } = await behindProxy();
    once(proxy, 'loseAnswer', '"100"', 'commit');
    expect(await engine.run('credit')).toMatchObject({ status: 'COMPLETED', steps: [{ affectedRows: 100 }] });
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test("completes the step if it was a sql step's", async () => {
    const { app, proxy, engine } = await behindProxy({ files: { ...CREDIT_FILES, ...CREDIT_ALL } });
    proxy.decide = (bytes) => void (bytes.includes('set last_key') && once(proxy, 'loseAnswer', 'commit'));
    expect(await engine.run('credit')).toMatchObject({ status: 'COMPLETED', steps: [{ affectedRows: 100 }] });
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test.each(['loseAnswer', 'lose'])('starts exactly one execution if it was the start (%s)', async (fate) => {
    const { app, proxy, engine } = await behindProxy();
    once(proxy, fate, 'insert into tql_job_execution');
    expect((await engine.run('credit')).status).toBe('COMPLETED');
    expect(await app.query('select status from tql_job_execution')).toEqual([['COMPLETED']]);
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});
