import { expect, test } from 'vitest';
import { createSchema, DATE, describeOn } from '../support/app.ts';
import { createCreditApp, creditStep, RUN, spooledCredit } from '../support/credit-app.ts';
import { behindProxy, failingAt, once } from '../support/faults.ts';
import { createPipeline, query, stepLines } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';

const DEADLOCK = '40P01';
const retry = { attempts: 3, backoff: '1ms' };
const retried = (step, rest) => ({ pipeline: [{ ...step, retry, ...rest }] });
const CREDIT_ALL = { id: 'credit', sql: { file: 'credit-all.sql', mode: 'update' } };
const files = { 'batch/credit-all.sql': 'update account set balance = balance + 1' };

const retries = async (app) =>
  Number(await app.value("select count(*) from tql_job_transition where event = 'retryStep'"));
const run = async (app) => (await app.engine()).run('credit', { businessDate: DATE });

describeOn('postgres', 'a step with retry', () => {
  test.each([DEADLOCK, '40001', '55P03'])('is tried again after SQLSTATE %s, in the same execution', async (state) => {
    const app = await createCreditApp({ files, document: retried(CREDIT_ALL), sql: failingAt(55, state, 2) });
    expect(stepLines(await run(app))).toEqual(['credit COMPLETED 100']);
    expect([await app.balances(), await retries(app)]).toEqual([{ 1: 100 }, 2]);
    expect(await app.query('select * from tql_job_checkpoint')).toEqual([]);
  });

  test.each(['23514', '42P01', '42501', '57014'])('fails at once on SQLSTATE %s', async (state) => {
    const app = await createCreditApp({ files, document: retried(CREDIT_ALL), sql: failingAt(55, state) });
    expect(await run(app)).toMatchObject({ status: 'FAILED', exitMessage: expect.stringContaining(state) });
    expect([await app.balances(), await retries(app)]).toEqual([{ 0: 100 }, 0]);
  });

  test('doubles its pause, says why it waits, and fails once its attempts are spent', async () => {
    const document = retried(creditStep(), { retry: { attempts: 3, backoff: '20ms' } });
    const app = await createCreditApp({ document, sql: failingAt(55, DEADLOCK, 3) });
    const { code, stdout, stderr } = await app.cli(RUN);
    expect([code, stdout]).toEqual([1, expect.stringContaining('rows=50')]);
    expect(stderr).toMatch(/not now.*in 0\.02 s, attempt 2 of 3.*not now.*in 0\.04 s, attempt 3 of 3/s);
    expect((await app.cli(RUN)).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test.each([
    ['a query', [creditStep()]],
    ['a spool', spooledCredit()],
    ['partitions', [creditStep({ partitions: 3 })]],
  ])('goes on from its checkpoint in a chunk over %s', async (_, steps) => {
    const document = { pipeline: steps.map((step) => ({ ...step, retry })) };
    const app = await createCreditApp({ document, sql: failingAt(5, DEADLOCK) + failingAt(55, DEADLOCK) });
    expect(stepLines(await run(app)).at(-1)).toBe('credit COMPLETED 100');
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('keeps the skips of its earlier attempts', async () => {
    const app = await createCreditApp({
      document: retried(creditStep({ onError: 'skip' })),
      sql: failingAt(55, DEADLOCK),
    });
    await app.freeze(7, 52, 90);
    expect((await run(app)).steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 97, skippedRows: 3 }]);
    expect((await app.query('select row_key from tql_job_skips order by row_position')).flat()).toEqual([
      '7',
      '52',
      '90',
    ]);
  });

  test('goes on from its own checkpoint in a run that resumed an earlier one', async () => {
    const app = await createCreditApp({ document: retried(creditStep()), sql: failingAt(75, DEADLOCK) });
    await app.freeze(35);
    expect(stepLines(await run(app))).toEqual(['credit FAILED 30']);
    await app.freeze();
    expect(stepLines(await run(app))).toEqual(['credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('is refused on a chunk that cannot resume, unless that is idempotent and starts over', async () => {
    const step = creditStep({ reader: { sql: { file: 'all-accounts.sql' } } });
    const unsafe = await createCreditApp({ document: retried(step) });
    expect(await unsafe.cli('lint')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('would write rows twice'),
    });

    const app = await createCreditApp({ document: retried(step, { idempotent: true }), sql: failingAt(55, DEADLOCK) });
    expect(stepLines(await run(app))).toEqual(['credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 1: 50, 2: 50 });
  });

  test('stops during its pause when another process cancels it, with the rows that it has committed', async () => {
    const document = retried(creditStep(), { retry: { attempts: 2, backoff: '10m' } });
    const app = await createCreditApp({ document, sql: failingAt(55, DEADLOCK) });
    const running = run(app);
    await until(() => app.logged.some((line) => line.includes('is tried again')));
    await (await app.engine()).cancel(await app.value('select execution_id from tql_job_execution'));
    expect(stepLines(await running)).toEqual(['credit STOPPED 50']);
  });

  test('makes no further attempt after a cancel, however short the pause', async () => {
    // The cancel arrives with the record of the retry, when the failed attempt has already looked for one.
    const app = await createCreditApp({ files, document: retried(CREDIT_ALL), sql: failingAt(55, DEADLOCK) });
    const engine = await app.engine();
    await app.query(`create rule cancel as on insert to tql_job_transition where new.event = 'retryStep'
      do also update tql_job_execution set cancel_requested = now()`);
    expect((await engine.run('credit')).status).toBe('STOPPED');
    expect(await app.balances()).toEqual({ 0: 100 });
  });
});

describeOn('postgres', 'a retry after a commit that was never answered', () => {
  test.each(['loseAnswer', 'lose'])('writes each slice once (%s)', async (fate) => {
    const { app, proxy, engine } = await behindProxy({ document: retried(creditStep()) });
    once(proxy, fate, '"50"', 'commit');
    expect(stepLines(await engine.run('credit'))).toEqual(['credit COMPLETED 100']);
    expect([await app.balances(), await retries(app)]).toEqual([{ 1: 100 }, 1]);
  });

  test.each([
    ['loseAnswer', 0],
    ['lose', 1],
  ])('repeats a sql step only if its mark is missing (%s)', async (fate, expected) => {
    const { app, proxy, engine } = await behindProxy({ files, document: retried(CREDIT_ALL) });
    proxy.decide = (bytes) => void (bytes.includes('set last_key') && once(proxy, fate, 'commit'));
    expect(stepLines(await engine.run('credit'))).toEqual(['credit COMPLETED 100']);
    expect([await app.balances(), await retries(app)]).toEqual([{ 1: 100 }, expected]);
  });

  test.each([
    ['a chunk', creditStep()],
    ['a sql step', CREDIT_ALL],
  ])('looks the commit up first, if the failed attempt at %s could not', async (_, step) => {
    const { app, proxy, engine } = await behindProxy({ files, document: retried(step) });
    await app.query(`create sequence lookups;
      alter table tql_job_checkpoint add check (case when token is null then nextval('lookups') > 1 end)`);
    if (step.chunk) once(proxy, 'loseAnswer', '"50"', 'commit');
    else proxy.decide = (bytes) => void (bytes.includes('set last_key') && once(proxy, 'loseAnswer', 'commit'));
    expect(stepLines(await engine.run('credit'))).toEqual(['credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 1: 100 });
    expect(await app.value("select message from tql_job_transition where event = 'retryStep'")).toContain(
      'not known yet',
    );
  });

  test('leaves no gap in a sequence', async () => {
    const { app, proxy, engine } = await behindProxy({ document: retried({ id: 'number', sequence: 'invoice' }) });
    proxy.decide = (bytes) => void (bytes.includes('set last_key') && once(proxy, 'lose', 'commit'));
    expect((await engine.run('credit')).status).toBe('COMPLETED');
    expect([await app.value('select last_value from tql_doc_sequence'), await retries(app)]).toEqual(['1', 1]);
  });

  test.each([
    [false, 'FAILED', { 1: 100 }],
    [true, 'COMPLETED', { 2: 100 }],
  ])('repeats SQL that commits by itself only if it is idempotent (%s)', async (idempotent, status, balances) => {
    const app = await createCreditApp({
      files: { 'batch/credit-all.sql': 'call credit_all()' },
      document: retried(CREDIT_ALL, { idempotent }),
      sql: `create sequence tries; create procedure credit_all() language plpgsql as $$ begin
        update account set balance = balance + 1; commit;
        if nextval('tries') = 1 then perform pg_terminate_backend(pg_backend_pid()); end if; end $$`,
    });
    expect([(await run(app)).status, await app.balances()]).toEqual([status, balances]);
  });

  test('does not repeat a query that has no mark, since a function in it may have written', async () => {
    const ledger = await createSchema();
    await ledger.query(`create table visit (n integer);
      create function visit() returns integer language sql as 'insert into visit values (1) returning n'`);
    const proxy = await startProxy(ledger.url);
    const { run } = await createPipeline([{ ...query('visit', 'select visit()'), retry }], {
      document: { datasource: 'ledger' },
      config: { datasources: { ledger: { url: proxy.url } } },
    });
    proxy.decide = (bytes) => void (bytes.includes('select visit()') && once(proxy, 'loseAnswer', 'commit'));
    expect((await run()).status).toBe('FAILED');
    expect(await ledger.query('select n from visit')).toEqual([['1']]);
  });
});
