import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createDatabase, DATE, describeOn, job } from '../support/app.ts';
import { createCreditApp, RUN } from '../support/credit-app.ts';
import { startNode, until } from '../support/processes.ts';

const QUICK_REAP = { batch: { heartbeat: { interval: '200ms', livenessWindow: '3s' } } };

const OPEN_TRANSACTIONS = `select count(*) from pg_locks l join pg_stat_activity a using (pid)
  where l.relation = 'account'::regclass and l.mode = 'RowExclusiveLock' and a.state = 'idle in transaction'`;

async function expectReplaced(app, stalled, balances) {
  const replacement = await app.cli(RUN);
  expect(replacement.code, replacement.stdout + replacement.stderr).toBe(0);
  expect(await app.balances()).toEqual(balances);

  stalled.kill('SIGCONT');
  const woken = await stalled.ended;
  expect([woken.code, woken.stdout]).toEqual([1, expect.stringMatching(/FAILED .* TQL-BATCH-4212/)]);
  expect(await app.balances()).toEqual(balances);
  expect((await app.history()).map(({ status }) => status)).toEqual(['COMPLETED', 'FAILED']);
}

describeOn(['postgres', 'pooler'], 'a suspended process that is reaped', (database) => {
  test('commits nothing of the slice that it had sent', async () => {
    const app = await createCreditApp({ database, config: QUICK_REAP });
    const account = await app.block(45);
    const stalled = app.start(RUN);
    const backend = await account.met();
    stalled.kill('SIGSTOP');
    const ended = until(async () => !(await app.value(`select 1 from pg_stat_activity where pid = ${backend}`)));
    ended.then(account.release);
    await expectReplaced(app, stalled, { 1: 100 });
  });

  test.each(['main', 'a second datasource'])('loses the row locks of its open slice on %s', async (where) => {
    const ledger = where === 'main' ? undefined : await createDatabase();
    const app = await createCreditApp({
      database,
      ledger,
      config: { ...QUICK_REAP, datasources: ledger && { ledger: { url: ledger.url } } },
      document: ledger && { datasource: 'ledger' },
      chunk: { onError: 'skip' },
    });
    // Around a bad row a slice takes several round trips, so the server is left waiting inside the transaction.
    await app.freeze(42);
    const account = await app.block(45);
    const stalled = app.start(RUN);
    await account.met();
    stalled.kill('SIGSTOP');
    await account.release();
    await until(async () => (await (ledger ?? app).query(OPEN_TRANSACTIONS))[0][0] === '1');
    await expectReplaced(app, stalled, { 0: 1, 1: 99 });
  });

  test('commits nothing of a sql step', async () => {
    const app = await createCreditApp({
      database,
      config: QUICK_REAP,
      files: {
        'batch/credit.yml': job('credit', { pipeline: [{ id: 'credit', sql: { file: 'all.sql', mode: 'update' } }] }),
        'batch/all.sql': 'update account set balance = balance + 1',
      },
    });
    const account = await app.block(45);
    const stalled = app.start(RUN);
    await account.met();
    stalled.kill('SIGSTOP');
    await account.release();
    await expectReplaced(app, stalled, { 1: 100 });
  });
});

describeOn('postgres', 'a run that is alive', () => {
  test('is not reaped while its event loop is blocked for longer than the window', async () => {
    const app = await createCreditApp({ config: QUICK_REAP });
    const account = await app.block(45);
    app.write({
      'host.mjs': `import { createEngine } from '${new URL('../../dist/engine/index.js', import.meta.url)}';
        import { existsSync } from 'node:fs';
        const engine = await createEngine({ app: '.' });
        process.on('SIGUSR2', () => { console.log('blocked'); while (!existsSync('go')); });
        console.log((await engine.run('credit', { businessDate: '${DATE}' })).status);
        await engine.stop();`,
    });
    const host = startNode(['host.mjs'], { cwd: app.folder });
    await account.met();
    host.kill('SIGUSR2');
    await until(() => host.stdout.includes('blocked'));
    await sleep(4000);
    expect((await app.cli(RUN)).code).toBe(3);

    app.write({ go: '' });
    await account.release();
    expect(await host.ended).toMatchObject({ code: 0, stdout: 'blocked\nCOMPLETED\n' });
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});
