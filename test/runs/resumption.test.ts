import { expect, test } from 'vitest';
import { DATE, describeOn } from '../support/app.ts';
import { accountTable, CREDIT_FILES, createCreditApp, creditStep, spooledCredit } from '../support/credit-app.ts';
import { chunk, createPipeline, query, stepLines, update, withFiles } from '../support/pipeline.ts';

const LOG = 'create table log (n serial, entry text);';
const entries = async (app) => (await app.query('select entry from log order by n')).flat();
const log = (id, path) =>
  path
    ? update(id, "insert into log (entry) values (/* value */ 'x')", { params: { value: path } })
    : update(id, `insert into log (entry) values ('${id}')`);

/** An app whose chunk has committed 30 of its 100 rows, and could now go on. */
async function interrupted({ pipeline, params, ...options } = {}) {
  const files = pipeline && withFiles('credit', { pipeline });
  const app = await createCreditApp({ sql: LOG, files, ...options });
  const engine = await app.engine();
  const run = (runOptions) => engine.run('credit', { businessDate: DATE, params, ...runOptions });
  await app.freeze(37);
  const failed = await run();
  expect(await app.balances()).toEqual({ 0: 70, 1: 30 });
  await app.freeze();
  return { app, engine, run, failed };
}

describeOn('postgres', 'a rerun', () => {
  test("has the source's date and parameters, with their types", async () => {
    const input = { rate: { type: 'number' }, ids: { type: 'array', items: { type: 'integer' } }, absent: {} };
    const text = `insert into log (entry) values (concat_ws(' ', /* batch.businessDate */ '2000-01-01',
      /* params.rate * 2 */ 1, /* params.ids */ '{}', /* params.absent == null */ true))`;
    const { app, engine, run } = await createPipeline([update('note', text)], { sql: LOG, document: { input } });
    const first = await run({ params: { rate: '1.10', ids: [9007199254740993n] } });
    expect(await engine.rerun(first.id)).toMatchObject({
      triggerType: 'rerun',
      sourceId: first.id,
      params: first.params,
    });
    expect(await entries(app)).toEqual(Array(2).fill(`${DATE} 2.20 {9007199254740993} t`));
  });

  test('from the failed step has the results of the steps that it passes over, however many reruns came between', async () => {
    const { app, engine, run } = await createPipeline(
      [
        log('once'),
        query('read', 'select count(*) as n from log'),
        update('a', 'select from a'),
        update('b', 'select from b'),
        log('use', 'steps.read.first.n'),
      ],
      { sql: LOG },
    );
    const first = await run();
    await app.query("create table a (); insert into log (entry) values ('meanwhile')");
    const second = await engine.rerun(first.id, { fromFailedStep: true });
    expect(stepLines(second)).toEqual(['once SKIPPED 1', 'read SKIPPED 1', 'a COMPLETED 0', 'b FAILED -']);
    await app.query('create table b (); drop table a');
    expect((await engine.rerun(first.id, { fromFailedStep: true })).status).toBe('COMPLETED');
    expect(await entries(app)).toEqual(['once', 'meanwhile', '1']);

    expect((await engine.rerun(second.id, { fromFailedStep: true })).wasAlreadyComplete).toBe(true);
    expect(await entries(app)).toHaveLength(3);
  });

  test('that is plain repeats finished steps, and says so', async () => {
    const { app, engine, failed } = await interrupted({
      pipeline: [log('again'), log('flag', 'batch.resuming'), creditStep()],
    });
    await engine.rerun(failed.id);
    expect(await entries(app)).toEqual(['again', 'false', 'again', 'true']);
    expect(await app.balances()).toEqual({ 1: 100 });
    expect(app.logged.join('\n')).toMatch(/Resuming step 'credit' after row 30.*\nRepeating steps .*: again, flag/);
  });
});

describeOn('postgres', 'a run that meets an unfinished checkpoint', () => {
  test('resumes on the original spool, though the source has moved on', async () => {
    const { app, run } = await interrupted({ document: { pipeline: spooledCredit() } });
    await app.query('insert into account (id) values (0), (101)');
    expect(stepLines(await run())).toEqual(['extract SKIPPED 100', 'credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 0: 2, 1: 100 });
  });

  test('does not repeat an earlier chunk, nor a step that would empty what has been written', async () => {
    const reader = CREDIT_FILES['batch/accounts.sql'];
    const writer = `${CREDIT_FILES['batch/credit.sql']}; insert into log (entry) values ('credited')`;
    const { app, run } = await interrupted({
      pipeline: [
        update('clear', 'delete from log'),
        chunk('before', reader, "insert into log (entry) values ('before')"),
        chunk('credit', reader, writer, { commitEvery: 10 }),
      ],
    });
    expect((await run()).status).toBe('COMPLETED');
    expect(await entries(app)).toEqual([...Array(100).fill('before'), ...Array(100).fill('credited')]);
  });

  test("leaves another date's alone", async () => {
    const { app, run } = await interrupted();
    await run({ businessDate: '2027-02-28' });
    expect(await app.balances()).toEqual({ 1: 70, 2: 30 });
    await run();
    expect(await app.balances()).toEqual({ 2: 100 });
  });

  test.each([
    ['its parameters differ', { params: { unit: 'a' } }, { params: { unit: 'b' } }, 'other parameters, {"unit":"a"}'],
    [
      'the reader ignores chunk.after',
      { chunk: { reader: { sql: { file: 'all-accounts.sql' } } } },
      {},
      'never binds chunk.after',
    ],
  ])(
    'is refused before any step if %s, until the operator restarts it',
    async (_, { chunk: options, params }, next, cause) => {
      const { app, run } = await interrupted({ pipeline: [log('first'), creditStep(options)], params });
      await expect(run(next)).rejects.toMatchObject({
        code: 'TQL-BATCH-7001',
        message: expect.stringContaining(cause),
      });
      expect([await entries(app), await app.value('select count(*) from tql_job_execution')]).toEqual([['first'], '1']);

      expect((await run({ ...next, restart: true })).status).toBe('COMPLETED');
      expect(await app.balances()).toEqual({ 1: 70, 2: 30 });
    },
  );

  test('starts an idempotent step over where it cannot resume', async () => {
    const { app, run } = await interrupted({ chunk: { idempotent: true }, params: { unit: 'a' } });
    expect((await run({ params: { unit: 'b' } })).steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 100 }]);
    expect(await app.balances()).toEqual({ 1: 70, 2: 30 });
  });

  test('fails, with nothing applied twice, if the reader returns the checkpoint again', async () => {
    const files = { 'batch/accounts.sql': CREDIT_FILES['batch/accounts.sql'].replace('id > cast', 'id >= cast') };
    const { app, run } = await interrupted({ files });
    expect((await run()).exitMessage).toContain('must select only keys greater than chunk.after');
    expect(await app.balances()).toEqual({ 0: 70, 1: 30 });
  });
});

describeOn('postgres', 'a spool', () => {
  test('goes after seven days, unless a resumption needs it', async () => {
    const { app, run } = await createPipeline(spooledCredit(), { sql: accountTable(100), files: CREDIT_FILES });
    const spools = async () =>
      (
        await app.query(`select business_date from tql_spool join tql_job_execution using (execution_id) order by 1`)
      ).flat();
    await run({ businessDate: '2027-01-01' });
    await app.query('alter table account add constraint wall check (id <> 50 or balance < 2)');
    await run({ businessDate: '2027-01-02' });
    await app.query(`alter table account drop constraint wall; create function clock_timestamp() returns timestamptz
      language sql as $$ select pg_catalog.clock_timestamp() + interval '8 days' $$`);
    await run({ businessDate: '2027-01-09' });
    expect(await spools()).toEqual(['2027-01-02', '2027-01-09']);

    await run({ businessDate: '2027-01-02' });
    expect(await app.query('select distinct balance from account')).toEqual([['3']]);
  });
});
