import { expect, test } from 'vitest';
import { DATE, describeOn } from '../support/app.ts';
import { createCreditApp, creditStep, spooledCredit } from '../support/credit-app.ts';
import { failingAt } from '../support/faults.ts';
import { chunk, createPipeline, spool, stepLines, update, withFiles } from '../support/pipeline.ts';

const SKIP = { onError: 'skip' };
const skippedOnly = true;

/** A completed run that has skipped accounts 7, 52 and 90, which are no longer frozen. */
async function afterSkips(pipeline = [creditStep(SKIP)], { files, ...options } = {}) {
  const app = await createCreditApp({ ...options, files: { ...withFiles('credit', { pipeline }), ...files } });
  await app.freeze(7, 52, 90);
  const engine = await app.engine();
  const first = await engine.run('credit', { businessDate: DATE });
  expect([first.status, await app.balances()]).toEqual(['COMPLETED', { 0: 3, 1: 97 }]);
  await app.freeze();
  return { app, engine, first };
}

const TOTAL = 'create table total (n integer); insert into total values (0);';
const total = { ...update('total', 'update total set n = (select sum(balance) from account)'), idempotent: true };

describeOn('postgres', 'job rerun --skipped-only', () => {
  test.each([
    ['a query', [creditStep(SKIP)]],
    ['a spool', spooledCredit(SKIP)],
    ['partitions', [creditStep({ ...SKIP, partitions: 4 })]],
  ])('writes the skipped rows of %s once, however often it is asked', async (_, pipeline) => {
    const { app, engine, first } = await afterSkips(pipeline);
    expect(await app.cli(`job rerun ${first.id} --skipped-only`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('rows=3'),
    });
    expect((await engine.rerun(first.id, { skippedOnly })).status).toBe('COMPLETED');
    expect(app.logged).toContain('No skipped row is left to write.');
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('keeps a row that fails again for the next time, and shows who wrote the others', async () => {
    const { app, engine, first } = await afterSkips();
    await app.freeze(52);
    const second = await engine.rerun(first.id, { skippedOnly });
    expect(second.steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 2, skippedRows: 1 }]);
    const { skips } = JSON.parse((await app.cli(`job show ${first.id} --json`)).stdout);
    expect(skips.map(({ writtenBy }) => writtenBy)).toEqual([second.id, null, second.id]);

    await app.freeze();
    expect(stepLines(await engine.rerun(second.id))).toEqual(['credit COMPLETED 1']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('says how many rows the reader no longer returns', async () => {
    const { app, engine, first } = await afterSkips();
    await app.query('delete from account where id = 52');
    expect((await engine.rerun(first.id, { skippedOnly })).steps).toMatchObject([
      { affectedRows: 2, note: 'The reader no longer returns 1 of the 3 skipped rows.' },
    ]);
  });

  test('repeats later idempotent SQL, names the other later steps, and starts no chain', async () => {
    const { app, engine, first } = await afterSkips(
      [update('open', 'select 1'), creditStep(SKIP), total, update('post', 'select 1')],
      {
        sql: TOTAL,
        files: withFiles('report', { trigger: { after: 'credit' }, pipeline: [update('report', 'select 1')] }),
      },
    );
    const second = await engine.rerun(first.id, { skippedOnly });
    expect(second.steps.map(({ status }) => status)).toEqual(['SKIPPED', 'COMPLETED', 'COMPLETED', 'SKIPPED']);
    expect([await app.value('select n from total'), second.chained]).toEqual(['100', []]);
    expect(app.logged.join()).toContain('will not see the rows: post.');
  });

  test('still owes the later SQL if it failed after writing the last row', async () => {
    const { app, engine, first } = await afterSkips([creditStep(SKIP), total], { sql: TOTAL });
    await app.query('alter table total add constraint low check (n < 100)');
    const failed = await engine.rerun(first.id, { skippedOnly });
    expect(stepLines(failed)).toEqual(['credit COMPLETED 3', 'total FAILED -']);
    await app.query('alter table total drop constraint low');
    expect((await engine.rerun(failed.id, { fromFailedStep: true })).status).toBe('COMPLETED');
    expect([await app.value('select n from total'), await app.balances()]).toEqual(['100', { 1: 100 }]);
  });

  test('counts the rows of all its attempts', async () => {
    const retry = { attempts: 2, backoff: '1ms' };
    const { app, engine, first } = await afterSkips([{ ...creditStep({ ...SKIP, commitEvery: 1 }), retry }]);
    await app.query(failingAt(90, '40P01'));
    expect(stepLines(await engine.rerun(first.id, { skippedOnly }))).toEqual(['credit COMPLETED 3']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('counts what it wrote before a failure, and leaves the rest for the next', async () => {
    const { app, engine, first } = await afterSkips([creditStep({ ...SKIP, commitEvery: 1 })]);
    await app.query(failingAt(90, '40P01'));
    expect(stepLines(await engine.rerun(first.id, { skippedOnly }))).toEqual(['credit FAILED 2']);
    expect(stepLines(await engine.rerun(first.id, { skippedOnly }))).toEqual(['credit COMPLETED 1']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test.each([
    ['a query', (options) => [creditStep({ ...options, reader: { sql: { file: 'all-accounts.sql' } } })]],
    ['a spool', spooledCredit],
  ])('is refused before any step while the key of %s is another column', async (_, steps) => {
    const files = { 'batch/all-accounts.sql': 'select id, id + 1 as number from account order by id' };
    const { app, first } = await afterSkips(steps(SKIP), { files });
    app.write(withFiles('credit', { pipeline: steps({ ...SKIP, key: 'number' }) }));
    expect(await app.cli(`job rerun ${first.id} --skipped-only`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("by the key 'id', and its key is now 'number'"),
    });
    expect([(await app.history()).length, await app.balances()]).toEqual([1, { 0: 3, 1: 97 }]);

    app.write(withFiles('credit', { pipeline: steps(SKIP) }));
    expect((await app.cli(`job rerun ${first.id} --skipped-only`)).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('is refused with --restart, after a newer run, and for an unfinished one', async () => {
    const { app, engine, first } = await afterSkips();
    await expect(engine.rerun(first.id, { skippedOnly, restart: true })).rejects.toThrow('cannot be combined');
    await app.query(failingAt(90, '40P01'));
    const newer = await engine.run('credit', { businessDate: DATE });
    await expect(engine.rerun(first.id, { skippedOnly })).rejects.toThrow(`Execution ${newer.id} has run`);
    await expect(engine.rerun(newer.id, { skippedOnly })).rejects.toThrow('is FAILED');
  });

  test.each([
    ['both are still there', 'update source set amount = 2 where amount < 0'],
    ['the bad one has been deleted', 'delete from source where amount < 0'],
  ])("does not guess between a spool's written and skipped rows with one key, when %s", async (_, fix) => {
    const { app, engine, run } = await createPipeline(
      [
        spool('extract', 'select * from source'),
        chunk('copy', ['extract'], 'insert into target values (/* row.amount */ 1)', SKIP),
      ],
      {
        sql: `create table source (id int, amount int); insert into source values (1, 5), (1, -2);
          create table target (amount int check (amount > 0))`,
      },
    );
    const first = await run();
    await app.query(fix);
    expect((await engine.rerun(first.id, { skippedOnly })).exitMessage).toContain('cannot tell which were written');
    expect(await app.query('select * from target')).toEqual([['5']]);
  });
});
