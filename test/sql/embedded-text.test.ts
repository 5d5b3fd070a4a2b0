import { expect, test } from 'vitest';
import { appWithSql, errorOf, findingsOf, render } from './support.ts';

const listed = { isListed: () => true };

test.each([
  ['archive_{v}', 7, 'archive_7'],
  ['archive{ v }', null, 'archive'],
  ['{v.schema}.{v.table}', { schema: 'a', table: '残高' }, 'a.残高'],
  ['order by {v}', 't.a desc nulls last, b', 'order by t.a desc nulls last, b'],
  ["'{v}'", '2027-01-31', "'2027-01-31'"],
  ['{v}', -1.5, '-1.5'],
])('/*# %s */ with %j becomes SQL text', (content, v, sql) => {
  expect(render(`select /*# ${content} */`, { v })).toMatchObject({ sql: `select ${sql}`, binds: [] });
});

test.each(['1 -/*# {v} */', '/*# 1 -{v} */'])('a negative number in %s starts no remark', (text) => {
  expect(render(`select ${text}`, { v: -1 }).sql).toBe('select 1 - -1');
});

test.each(['1 or 1=1', '1 or true', 'a union select b', 'f(1)', '"a"', '$$', ['a']])(
  '%j is not embedded unless an enum lists it',
  (v) => {
    expect(errorOf(() => render('select\n/*# {v} */', { v }))).toMatchObject({
      code: 'TQL-SQL-2108',
      place: { line: 2 },
    });
  },
);

test('a value from an enum may be an expression', () => {
  expect(render('select /*# {v} */', { v: 'sum(a) + 1' }, listed).sql).toBe('select sum(a) + 1');
  expect(render('select /*%for v : vs */ /*# {v} */ /*%end*/', { vs: ['f(a)'] }, listed).sql).toBe('select f(a)');
});

test.each(["a'", 'a;', 'a--', 'a/*', 'a*/', 'a\n', 'a\0', 'a\\'])('%j is never embedded', (v) => {
  expect(errorOf(() => render('select /*# {v} */', { v }, listed)).code).toBe('TQL-SQL-2108');
});

const LOOP = '/*%for v : params.v */ /*# {v} */ /*%end*/';
const REFUSED = ['error TQL-SQL-2109 batch/q/q.sql:1'];

test.each([
  ['an input with an enum', '/*# {params.v} */', { v: { enum: ['a'] } }, []],
  ['an input without one', '/*# {params.v} */', { v: {} }, REFUSED],
  ['an input without one, under another name', '/*# {alias} */', { v: {} }, REFUSED],
  ['an undeclared parameter', '/*# {params.v} */', undefined, REFUSED],
  ['elements with an enum', LOOP, { v: { type: 'array', items: { enum: ['a'] } } }, []],
  ['elements without one', LOOP, { v: { type: 'array' } }, REFUSED],
  ['an index', '/*%for v : params.v */ /*# {v_index} */ /*%end*/', { v: { type: 'array' } }, []],
  ['the business date', "/*# '{batch.businessDate}' */", { v: {} }, []],
])('lint judges the embedding of %s in a job', async (_, text, input, findings) => {
  const app = await appWithSql(`select ${text}`, { input, arm: { params: { alias: 'params.v' } } });
  expect(findingsOf(app)).toEqual(findings);
});
