import { describe, expect, test } from 'vitest';
import { createApp, DATE, describeOn, job } from '../support/app.ts';
import { createCreditApp, creditStep, spooledCredit } from '../support/credit-app.ts';
import { chunk, createPipeline, stepLines, withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';

const run = async (app, options) => (await app.engine()).run('credit', { businessDate: DATE, ...options });
const ranges = async (app) =>
  (
    await app.query('select key_range from tql_job_checkpoint where partition_number > 0 order by partition_number')
  ).map(([range]) => JSON.parse(range));

const READERS = [
  ['a query', (options) => [creditStep(options)]],
  ['a spool', spooledCredit],
];

describeOn(['postgres', 'pooler', 'embedded'], 'a chunk with partitions', (database) => {
  test.each(READERS)('writes each row of %s once, across a failure', async (_, steps) => {
    const app = await createCreditApp({ database, document: { pipeline: steps({ partitions: 4 }) } });
    await app.freeze(70);
    const failed = await run(app);
    expect(failed).toMatchObject({ status: 'FAILED', exitMessage: expect.stringContaining('at id = 70') });
    expect(failed.steps.at(-1).affectedRows).toBe((await app.balances())[1]);
    await app.freeze();
    expect(stepLines(await run(app)).at(-1)).toBe('credit COMPLETED 100');
    expect(await app.balances()).toEqual({ 1: 100 });
    expect(await app.query('select * from tql_job_checkpoint')).toEqual([]);
  });
});

describeOn('postgres', 'partitions', () => {
  test('are equal ranges that do not wait for each other', async () => {
    const app = await createCreditApp({ chunk: { partitions: 4 } });
    const account = await app.block(1);
    const running = run(app);
    await until(async () => (await app.balances())[1] === 75);
    expect(await ranges(app)).toEqual([
      { upTo: '25' },
      { after: '25', upTo: '50' },
      { after: '50', upTo: '75' },
      { after: '75' },
    ]);
    await account.release();
    expect(stepLines(await running)).toEqual(['credit COMPLETED 100']);
  });

  test.each([
    [4, 2],
    [4, 1],
    [1, 4],
  ])(
    'stay as the first attempt made them, when %i is changed to %i and the rows have changed',
    async (before, after) => {
      const app = await createCreditApp({ chunk: { partitions: before } });
      await app.freeze(100);
      await run(app);
      const fixed = await ranges(app);
      await app.query('insert into account (id) select generate_series(101, 300)');
      app.write({ 'batch/credit.yml': job('credit', { pipeline: [creditStep({ partitions: after })] }) });
      await app.freeze(250);
      expect((await run(app)).exitMessage).toContain('at id = 250');
      expect(await ranges(app)).toEqual(fixed);
      await app.freeze();
      expect(stepLines(await run(app))).toEqual(['credit COMPLETED 300']);
      expect(await app.balances()).toEqual({ 1: 300 });
    },
  );

  test.each(READERS.flatMap((reader) => [0, 3].map((accounts) => [accounts, ...reader])))(
    'may outnumber the %i rows of %s',
    async (accounts, _, steps) => {
      const app = await createCreditApp({ accounts, document: { pipeline: steps({ partitions: 8 }) } });
      expect(stepLines(await run(app)).at(-1)).toBe(`credit COMPLETED ${accounts}`);
      expect(await app.value('select count(*) from account where balance <> 1')).toBe('0');
    },
  );

  test('take turns in a pool that is too small for them all', async () => {
    const app = await createCreditApp({ chunk: { partitions: 8 } });
    const main = { url: app.url, maximumPoolSize: 1 };
    app.write({ 'config/tesseraql.yml': { tesseraql: { app: { name: 'ledger' }, datasources: { main } } } });
    expect(stepLines(await run(app))).toEqual(['credit COMPLETED 100']);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('share one skipLimit', async () => {
    const app = await createCreditApp({ chunk: { partitions: 4, onError: 'skip', skipLimit: 3 } });
    await app.freeze(5, 30, 55, 80);
    const failed = await run(app);
    expect(failed.exitMessage).toContain('skipLimit of 3');
    expect(failed.steps[0].skippedRows).toBeLessThanOrEqual(3);

    const [, culprit] = /at id = (\d+)/.exec(failed.exitMessage);
    await app.query(`update account set frozen = false where id = ${culprit}`);
    expect((await run(app)).steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 97, skippedRows: 3 }]);
  });

  test.each([
    ['text in a collation', `(chr(65 + n % 2 * 32 + n % 26) || n) collate "und-x-icu"`],
    ['text that may be empty', `repeat('''', n - 1)`],
    ['uuid', 'md5(n::text)::uuid'],
    ['bigint', '9223372036854775807 - n'],
    ['numeric', '(n - 20) / 7.0'],
    ['timestamptz', `timestamptz '2027-01-31 00:00Z' + n * interval '1 microsecond'`],
    ['char', 'n::text::char(5)'],
    ['bytea', 'sha256(n::text::bytea)'],
  ])('cut a key of %s', async (_, key) => {
    const reader = 'select k as "Key", n from source order by k; -- every row';
    const step = chunk('copy', reader, 'insert into target values (/* row.n */ 1)', { key: 'Key', partitions: 20 });
    const { app, run } = await createPipeline([step], {
      sql: `create table source as select ${key} as k, n from generate_series(1, 20) n; create table target (n int primary key)`,
    });
    expect((await run()).exitMessage).toBeNull();
    expect(await app.value('select count(*) from target')).toBe('20');
  });

  test.each([
    ['null', 'nullif(n, 7) as id', 'is null'],
    ['repeated at the end of a range', 'case n when 11 then 10 else n end as id', 'two rows with id = 10'],
    ['not a column', 'n', "by the key 'id'"],
  ])('fail on a key that is %s', async (_, key, message) => {
    const reader = `select ${key} from generate_series(1, 20) n order by 1`;
    const { run } = await createPipeline([chunk('copy', reader, 'select 1', { partitions: 2 })]);
    expect(await run()).toMatchObject({ status: 'FAILED', exitMessage: expect.stringContaining(message) });
  });

  test("name the line of a reader's mistake", async () => {
    const reader = 'select n as id\nfrom generate_series(1, 20) n\nwhere missing\norder by 1';
    const { run } = await createPipeline([chunk('copy', reader, 'select 1', { partitions: 2 })]);
    expect((await run()).exitMessage).toContain('close-1.sql:3');
  });
});

describe('the reader of a chunk with partitions', () => {
  const lint = async (reader, partitions) => {
    const pipeline = [{ ...chunk('copy', reader, 'select 1', { partitions }), idempotent: true }];
    return (await createApp({ files: withFiles('close', { pipeline }) })).cli('lint');
  };

  test.each(['limit 10', 'OFFSET 10', 'fetch first 10 rows only', '/*%if params.n != null */ limit 10 /*%end*/'])(
    'may not end in %s',
    async (clause) => {
      const { code, stdout } = await lint(`select id from account order by id\n${clause}`, 2);
      expect(code).not.toBe(0);
      expect(stdout).toMatch(/^batch\/close-1\.sql:2:\d+: error TQL-BATCH-4206: Each partition runs the reader again/);
    },
  );

  test.each([
    ['a column of that name', 'select id, 1 as offset from account a order by id, a.limit', 2],
    ['a limit in a subquery', 'select id, (select rate from rates limit 1) from account order by id', 2],
    ['a limit, if there is one partition', 'select id from account order by id limit 10', 1],
  ])('may have %s', async (_, reader, partitions) => {
    expect((await lint(reader, partitions)).code).toBe(0);
  });
});
