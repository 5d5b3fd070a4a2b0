import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createApp, DATE, describeOn } from '../support/app.ts';
import { createCreditApp, creditStep } from '../support/credit-app.ts';
import { queryServer } from '../support/databases.ts';
import { createPipeline, stepLines, update, withFiles } from '../support/pipeline.ts';
import { startNode } from '../support/processes.ts';
import { startPostgres } from '../support/servers/postgres.ts';

async function blockedRun(options = {}) {
  const app = await createCreditApp(options);
  const engine = await app.engine();
  const account = await app.block(45);
  const running = engine.run('credit', { businessDate: DATE });
  await account.met();
  return { app, engine, account, running, id: await app.value('select execution_id from tql_job_execution') };
}

describeOn(['postgres', 'embedded'], 'a host program', (database) => {
  test('is left with no handle and no signal handler once the engine stops', async () => {
    const app = await createApp({ database, files: withFiles('close', { pipeline: [update('one', 'select 1')] }) });
    app.write({
      'host.mjs': `import { createEngine } from '${new URL('../../dist/engine/index.js', import.meta.url)}';
        const engine = await createEngine({ app: '.', logger: { info() {}, warn() {} } });
        const { status } = await engine.run('close');
        await engine.stop();
        await new Promise((resolve) => setTimeout(resolve, 50));
        const handles = process.getActiveResourcesInfo().filter((kind) => kind !== 'PipeWrap' && kind !== 'Timeout');
        console.log(status, process.listenerCount('SIGINT') + process.listenerCount('SIGTERM'), handles);`,
    });
    const ended = await startNode(['host.mjs'], { cwd: app.folder }).ended;
    expect(ended).toMatchObject({ code: 0, stdout: 'COMPLETED 0 []\n', stderr: '' });
  });
});

describeOn('postgres', 'an engine', () => {
  test('emits each transition that it stores', async () => {
    const { app, engine, run } = await createPipeline([update('a', 'select 1'), update('b', 'select 1 / 0')]);
    const heard = [];
    engine.transitions$.subscribe(({ event, from, to, stepId }) => heard.push([event, from, to, stepId]));
    await run();
    expect(heard).toEqual([
      ['start', 'PENDING', 'RUNNING', null],
      ['startStep', 'RUNNING', 'RUNNING', 'a'],
      ['finishStep', 'RUNNING', 'RUNNING', 'a'],
      ['startStep', 'RUNNING', 'RUNNING', 'b'],
      ['fail', 'RUNNING', 'FAILED', 'b'],
    ]);
    expect(
      await app.query(
        'select event, from_status, to_status, step_id from tql_job_transition order by transition_number',
      ),
    ).toEqual(heard);
  });

  test.each(['this engine', 'another engine'])('stops a chunk on a checkpoint when %s cancels it', async (who) => {
    const { app, engine, account, running, id } = await blockedRun();
    await (who === 'this engine' ? engine : await app.engine()).cancel(id);
    // A chunk asks the store for a cancel five times a second.
    await sleep(250);
    await account.release();
    expect(stepLines(await running)).toEqual(['credit STOPPED 50']);
    expect(await app.balances()).toEqual({ 0: 50, 1: 50 });
    await expect(engine.cancel(id)).rejects.toMatchObject({ code: 'TQL-BATCH-4042' });

    expect(stepLines(await engine.rerun(id))).toEqual(['credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('starts no further step after a cancel', async () => {
    const pipeline = [creditStep({ commitEvery: 100 }), update('never', 'delete from account')];
    const { app, account, running, id } = await blockedRun({ files: withFiles('credit', { pipeline }) });
    await (await app.engine()).cancel(id);
    await account.release();
    const stopped = await running;
    expect([stopped.status, stopped.exitMessage]).toEqual(['STOPPED', "Stopped on request, before step 'never'."]);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('drains its runs when it stops, and starts no more', async () => {
    const { engine, account, running } = await blockedRun();
    const stopping = engine.stop();
    await expect(engine.run('credit')).rejects.toMatchObject({ code: 'TQL-BATCH-7008' });
    await account.release();
    await stopping;
    expect(stepLines(await running)).toEqual(['credit STOPPED 50']);
  });

  test('cuts off a run that outlasts the shutdown timeout', async () => {
    const { app, engine, account, running } = await blockedRun({ config: { shutdown: { timeout: '100ms' } } });
    await engine.stop();
    expect((await running).exitMessage).toMatch(/^TQL-BATCH-4212.*shut down/);
    await account.release();
    expect(await app.balances()).toEqual({ 0: 60, 1: 40 });
  });

  test('fails a run that a database crash interrupts, and resumes it exactly', async () => {
    const server = await startPostgres();
    onTestFinished(server.remove);
    const database = { url: server.url, query: (text) => queryServer(server.url, text) };
    const { app, engine, running } = await blockedRun({ database });
    await server.crash();
    await server.start();
    const failed = await running;
    expect(stepLines(failed)).toEqual(['credit FAILED 40']);
    expect(stepLines(await engine.rerun(failed.id))).toEqual(['credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});
