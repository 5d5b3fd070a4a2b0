import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createCreditApp, RUN } from '../support/credit-app.ts';
import { until } from '../support/processes.ts';

// Far more rows than a test waits for.
const ENDLESS = {
  'batch/accounts.sql': `select id from generate_series(1, 500000) id
    /*%if chunk.after != null */ where id > /* chunk.after */ 0 /*%end*/ order by id`,
};

async function startEndless() {
  const app = await createCreditApp({ database: 'embedded', files: ENDLESS, chunk: { commitEvery: 1 } });
  const owner = app.start(RUN);
  const locks = join(app.folder, 'work/database/running');
  await until(() => existsSync(locks) && readdirSync(locks).length > 0);
  await until(async () => (await app.balances())[1] === 100);
  return { app, owner };
}

test('a second process reaches the embedded database through its owner, to see, skip and cancel a run', async () => {
  const { app, owner } = await startEndless();
  expect((await app.cli(RUN)).code).toBe(3);
  const [, running] = await app.history();
  expect(running.status).toBe('RUNNING');
  expect((await app.cli(`job cancel ${running.id}`)).code).toBe(0);
  expect(await owner.ended).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('credit STOPPED'),
    stderr: expect.stringContaining('uses the embedded database'),
  });
  expect(await app.balances()).toEqual({ 1: 100 });
});

test('a guest takes the embedded database over when its owner is killed', async () => {
  const { app, owner } = await startEndless();
  const guest = await app.engine();
  const id = await app.value('select execution_id from tql_job_execution');
  owner.kill('SIGKILL');
  await owner.ended;
  await expect(guest.cancel(id)).rejects.toThrow(/is FAILED/);
  expect(await app.balances()).toEqual({ 1: 100 });
});

test('processes that start together on one folder lose none of their commits', async () => {
  const app = await createCreditApp({ database: 'embedded', document: { overlap: 'concurrent' } });
  const runs = await Promise.all([1, 2, 3].map((day) => app.cli(`job run credit --business-date 2027-01-0${day}`)));
  expect(runs.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(await app.balances()).toEqual({ 3: 100 });
});
