import { expect, test } from 'vitest';
import { errorOf, parse, render } from './support.ts';

test.each([
  ['/* totals */ select 1', 'select 1'],
  ["/* it's two words */ select 1 /* end */", 'select 1'],
  ['/**\n * A header.\n */\nselect 1', 'select 1'],
  ['select 1; /* unit */ select 2', 'select 1; select 2'],
  ['select/**/a/* the table */from t', 'select a from t'],
  ['select /* total */ sum(a) from t', 'select sum(a) from t'],
  ['select /* max(a) of all */ max(a) from t', 'select max(a) from t'],
  ['select /* batch */ batch_id, /* row-level total */ total from t', 'select batch_id, total from t'],
  ['select a /* unit */, b /* unit */ from t /* unit */ left join u', 'select a , b from t left join u'],
  ['select a /* less the fee */ - 1', 'select a - 1'],
  ['insert into t /* row */ (a) values (/* not yet known */ null)', 'insert into t (a) values ( null)'],
  ['select /* a /* b */ c', 'select c'],
  ['select /* sum */ (1 /*%if true */ + (2 /*%else */ - (2 /*%end*/))', 'select (1 + (2 ))'],
])('the comments of %j are remarks', (text, sql) => {
  expect(render(text, { unit: 'x' })).toMatchObject({ sql, binds: [] });
});

test.each(['/*+ SeqScan(t) */ select 1', 'select /*+ full(t) */ 1', 'select /*! STRAIGHT_JOIN */ a'])(
  'the hint in %s reaches the database',
  (text) => {
    expect(render(text).sql).toBe(text);
  },
);

test.each([
  ['a is distinct from /* unit */ -1', 'a is distinct from ?'],
  ["a is distinct from /* unit */ upper('x')", 'a is distinct from ?'],
  ["a ~ /* unit */ lower('x')", 'a ~ ?'],
  ['a = /*%if false */ b /*%else */ /* unit */ c /*%end*/', 'a = ?'],
])('a known name before a dummy is a bind in %s', (text, sql) => {
  expect(render(`select ${text}`, { unit: 'x' })).toMatchObject({ sql: `select ${sql}`, binds: ['x'] });
});

test.each([
  "values (/* unti */ 'x')",
  'values (/* unti */ -1)',
  'values (/* parms.unit */ f())',
  'where a = /* unti */ f()',
  'where a is distinct from /* unti */ -1',
  'where a in /* unti */ (1)',
  'where a in /*%if true */ /* unti */ (1) /*%end*/',
  'where /*!unti*/ true',
  '/*%if unti */ /*%end*/',
  '/*%for x : unti */ /*%end*/',
  '/*# {unti} */',
  '/*%for x : unit */ /*%end*/, /* x */ 1',
  ', /* steps.a.rowCount */ 1',
])('the unknown name in %s is an error, not a NULL or the dummy', (text) => {
  expect(errorOf(() => parse(`select 1\n${text}`, ['unit']))).toMatchObject({
    code: 'TQL-SQL-7001',
    place: { file: 'q.sql', line: 2 },
  });
});

test('a misspelt name is given its correction', () => {
  expect(errorOf(() => parse('select /* unti */ 1', ['unit'])).text).toContain("Did you mean 'unit'?");
});

test.each([
  'params.unit +',
  'params.',
  'unit[0]',
  'unit ? 1 : 0',
  "'%' + params.unit +",
  'uper(unit)',
  'upper(unit, unit)',
  'parms.unit parms.other',
])('the broken bind /* %s */ is an error, not a remark', (content) => {
  expect(errorOf(() => parse(`values (\n/* ${content} */ 'x')`, ['unit']))).toMatchObject({
    code: 'TQL-SQL-2101',
    place: { line: 2 },
  });
});

test.each(["select 1 where a = /* the unit */ 'x'", "values (/* unit or other */ 'x')"])(
  'the remark in %s is marked as doubtful',
  (text) => {
    expect(parse(text, ['unit']).doubtfulComments).toHaveLength(1);
  },
);
