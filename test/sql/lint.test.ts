import { expect, test } from 'vitest';
import { appWithSql, findingsOf } from './support.ts';

test.each([
  ['params.unit', []],
  ['params.businessDate', []],
  ['params.unit.length', []],
  ['batch.executionId', []],
  ...['params.unti', 'params.size', 'params.unit.code', 'batch.size', 'batch.date', 'chunk.after', 'row.id'].map(
    (path) => [path, ['error TQL-SQL-7001 batch/q/q.sql:2']],
  ),
])('lint tells whether a bind of %s can have a value', async (path, findings) => {
  const app = await appWithSql(`select\n/* ${path} */ 1`, { input: { unit: {} } });
  expect(findingsOf(app)).toEqual(findings);
});

test.each(['params.unti', "'literal'", 'params.unit + 1', 'steps.later.rowCount'])(
  'a params: entry of %s is an error in the job document',
  async (path) => {
    const app = await appWithSql('select /* v */ 1', { input: { unit: {} }, arm: { params: { v: path } } });
    expect(findingsOf(app)).toEqual([expect.stringMatching(/^error TQL-SQL-7001 batch\/q\/job.yml:\d+$/)]);
  },
);

test('prose that stands where a bind would is a warning', async () => {
  const app = await appWithSql("select 1\nwhere a = /* the unit */ 'x'");
  expect(findingsOf(app)).toEqual(['warning TQL-SQL-7005 batch/q/q.sql:2']);
});

test('a missing SQL file is an error', async () => {
  const app = await appWithSql('select 1', { arm: { file: 'other.sql' } });
  expect(findingsOf(app)).toEqual([expect.stringContaining('error TQL-SQL-2103 batch/q/job.yml')]);
});

test.each([
  [4 * 1024 * 1024, []],
  [4 * 1024 * 1024 + 1, [expect.stringContaining('error TQL-YAML-7002 batch/q/q.sql')]],
])('a SQL file of %i bytes is measured against the limit of 4 MiB', async (size, findings) => {
  expect(findingsOf(await appWithSql(`select '${'a'.repeat(size - 9)}'`))).toEqual(findings);
});
