import { expect, test } from 'vitest';
import { parseBusinessDate } from '../../engine/inputs/business-date.ts';
import { appWithSql, completeJob, findingsOf, runJob } from '../sql/support.ts';
import { describeOn } from '../support/app.ts';

test.each([
  [{ description: 'a', classification: 'pii', mask: true, widget: 'text' }, undefined],
  [null, undefined],
  [{ domain: 'sku' }, 'TQL-YAML-7004'],
  [{ codes: 'units' }, 'TQL-YAML-7004'],
  [{ policy: 'admin' }, 'TQL-YAML-7004'],
  [{ requried: true }, 'TQL-YAML-1043'],
  [{ type: 'int' }, 'TQL-YAML-7001'],
  [{ pattern: '(' }, 'TQL-YAML-1012'],
  [{ requiredWhen: 'params.other' }, 'TQL-SQL-7001'],
])('lint answers the field %j with %s', async (field, code) => {
  const app = await appWithSql('select 1', { input: { v: field } });
  expect(findingsOf(app)).toEqual(code ? [expect.stringContaining(`error ${code} batch/q/job.yml:`)] : []);
});

test.each(['2027-02-29', '2027-1-31', '31/01/2027', '', 20270131])('%j is no business date', (value) => {
  expect(() => parseBusinessDate(value)).toThrow(/^TQL-BATCH-4041/);
});

describeOn('postgres', "a job's inputs", (database) => {
  test.each([
    ['string', "it's 残高", 'text', "it's 残高"],
    ['integer', '9223372036854775807', 'bigint', '9223372036854775807'],
    ['number', '12345678901234567890.10', 'numeric', '12345678901234567890.10'],
    ['boolean', 'TRUE', 'boolean', 't'],
    ['date', '2027-01-31', 'date', '2027-01-31'],
    ['datetime', '2027-03-14 02:30:00.000001', 'timestamp without time zone', '2027-03-14 02:30:00.000001'],
    ['array', '[1.10, 2.5]', 'numeric[]', '{1.10,2.5}'],
  ])('of type %s reach the database exactly, and with that type', async (type, v, sqlType, text) => {
    const input = { v: { type } };
    const app = await appWithSql('create table found as select /* params.v */ null as v', { database, input });
    await completeJob(app, { v });
    expect(await app.query('select pg_typeof(v), v from found')).toEqual([[sqlType, text]]);
  });

  test('are checked before anything runs', async () => {
    const input = { mode: {}, reason: { requiredWhen: "params.mode == 'force'" } };
    const app = await appWithSql('create table found ()', { database, input });
    await expect(runJob(app, { mode: 'force' })).rejects.toMatchObject({ code: 'TQL-FIELD-2001' });
    await expect(runJob(app, { mdoe: 'force' })).rejects.toMatchObject({ code: 'TQL-FIELD-2002' });
    expect(await app.query("select to_regclass('found'), count(*) from tql_job_execution")).toEqual([[null, '0']]);
  });

  test('need not list businessDate for it to be honoured', async () => {
    const text = "create table found as select /* batch.businessDate */ '2000-01-01'";
    const app = await appWithSql(text, { database, input: { unit: {} } });
    await (await app.engine()).run('q', { params: { businessDate: '2020-02-29' } });
    expect(await app.value('table found')).toBe('2020-02-29');
  });

  test('keep the digits of a default written in YAML', async () => {
    const document = `
      { version: tesseraql/v1, id: q, kind: job, recipe: batch-pipeline, pipeline: [{ id: q, sql: { file: q.sql } }],
        input: { rate: { type: number, default: 1.10 }, id: { type: integer, default: 9007199254740993 } } }`;
    const app = await appWithSql('select 1', { database, files: { 'batch/q/job.yml': document } });
    expect((await completeJob(app)).params).toEqual({ id: '9007199254740993', rate: '1.10' });
  });
});
