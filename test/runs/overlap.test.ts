import { expect, test } from 'vitest';
import { createApp, DATE, describeOn } from '../support/app.ts';
import { createCreditApp, RUN } from '../support/credit-app.ts';
import { update, withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';

const QUICK_PULSE = { batch: { heartbeat: { interval: '100ms' } } };
const eight = (make) => Promise.all(Array.from({ length: 8 }, make));
const statuses = (runs) => runs.map(({ status }) => status).sort();

describeOn('postgres', 'overlap: skip', () => {
  test('lets one of eight racing starts run, and one of eight racing reruns', async () => {
    const app = await createCreditApp({ config: QUICK_PULSE });
    const engines = await eight(() => app.engine());
    const race = async (start, blockedAt) => {
      const account = await app.block(blockedAt);
      let ended = 0;
      const runs = eight((_, i) => start(engines[i]).finally(() => ended++));
      await until(() => ended === 7);
      await account.release();
      return runs;
    };

    await app.freeze(37);
    const firsts = await race((engine) => engine.run('credit', { businessDate: DATE }), 5);
    expect(statuses(firsts)).toEqual(['FAILED', ...Array(7).fill('SKIPPED')]);
    const failed = firsts.find(({ status }) => status === 'FAILED');
    expect(firsts.find(({ status }) => status === 'SKIPPED')).toMatchObject({
      steps: [],
      exitMessage: expect.stringContaining(failed.id),
    });

    await app.freeze();
    const reruns = await race((engine) => engine.rerun(failed.id), 50);
    expect(statuses(reruns)).toEqual(['COMPLETED', ...Array(7).fill('SKIPPED')]);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('exits 3 only for a run that it has seen alive, and reaps at once one that is provably dead', async () => {
    const app = await createCreditApp({
      config: { batch: { heartbeat: { interval: '100ms', livenessWindow: '1h' } } },
    });
    const account = await app.block(45);
    const first = app.start(RUN);
    await account.met();
    expect(await app.cli(RUN)).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/^Execution \S+: credit SKIPPED/),
    });

    first.kill('SIGKILL');
    await first.ended;
    await account.release();
    expect((await app.cli(RUN)).code).toBe(0);
    expect(await app.history()).toMatchObject([
      { status: 'COMPLETED' },
      { status: 'SKIPPED' },
      { status: 'FAILED', exitMessage: expect.stringMatching(/^TQL-BATCH-4212/) },
    ]);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('keeps two apps that share a database apart', async () => {
    const app = await createCreditApp({});
    const other = await createApp({
      database: app,
      config: { app: { name: 'other' } },
      files: withFiles('credit', { pipeline: [update('credit', 'select 1')] }),
    });
    const account = await app.block(45);
    const running = (await app.engine()).run('credit', { businessDate: DATE });
    await account.met();
    const engine = await other.engine();
    expect((await engine.run('credit', { businessDate: DATE })).status).toBe('COMPLETED');
    await account.release();
    await expect(engine.rerun((await running).id)).rejects.toMatchObject({ code: 'TQL-BATCH-4040' });
  });
});

describeOn('postgres', 'overlap: concurrent', () => {
  test("never adopts a live run's checkpoint", async () => {
    const app = await createCreditApp({ document: { overlap: 'concurrent' } });
    const account = await app.block(45);
    const running = (await app.engine()).run('credit', { businessDate: DATE });
    await account.met();
    await expect((await app.engine()).run('credit', { businessDate: DATE })).rejects.toMatchObject({
      code: 'TQL-BATCH-7002',
    });
    await account.release();
    expect((await running).status).toBe('COMPLETED');
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});
