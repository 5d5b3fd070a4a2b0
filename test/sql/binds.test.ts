import { expect, test } from 'vitest';
import { Exact, Row } from '../../adapters/values/value.ts';
import { parseTemplate } from '../../engine/sql/parse-template.ts';
import { Renderer } from '../../engine/sql/renderer.ts';
import { errorOf, parse, render, sqlOf } from './support.ts';

test.each([
  "'N1'",
  "'o''clock'",
  "E'o\\'clock'",
  "U&'d\\0061t'",
  "$$it's$$",
  '"text"',
  '12',
  '-1.5e-3',
  '- 1',
  '+1',
  '.5',
  '1_000',
  'null',
  'TRUE',
  'current_date',
  'current_timestamp(3)',
  'now()',
  'now ()',
  'pg_catalog.now()',
  "left('abc', 1)",
  "cast('1' as int)",
  "date '2027-01-01'",
  "inet '10.0.0.1'",
  "timestamp with time zone '2027-01-01 00:00Z'",
  "interval '1' day",
  "interval '1 2' day to hour",
  'array[1, 2]',
  'array [[1], [2]]',
  't.column_name',
  '',
])('the dummy %j leaves nothing behind', (dummy) => {
  expect(render(`select 1 where a = /* v */ ${dummy} and b`, { v: 'x' })).toMatchObject({
    sql: 'select 1 where a = ? and b',
    binds: ['x'],
  });
});

test.each([
  ["/* v */ '2027-01-01'::date", '?::date'],
  ['/* v */ 1+2', '?+2'],
  ['/* v */ 1-2', '?-2'],
  ["/* v */'a'||'b'", "?||'b'"],
  ["/* v */\n  'a' as b", '? as b'],
  ["1 limit/* v */'1'offset 2", '1 limit ? offset 2'],
  ['f(/* v */, /* v */)', 'f(?, ?)'],
])('the text around the dummy in %j stays', (text, sql) => {
  expect(render(`select ${text}`, { v: 'x' }).sql).toBe(`select ${sql}`);
});

test.each([
  "select '/* v */ 1', 'it''s'",
  "select 'C:\\', '/*%end*/'",
  'select 1 as "it\'s /* v */ 1"',
  "select $$it's /* v */ 1$$, $t$ /*# {v} */ $t$",
  "select 1 -- it's /* v */ 1",
  "select '?', a ? 'key'",
])('nothing is interpreted in %s', (text) => {
  expect(render(text, { v: 1 })).toMatchObject({ sql: text, binds: [] });
});

test.each([
  ['text', 'text', 'text'],
  [9007199254740993n, 'bigint', '9007199254740993'],
  [new Exact('decimal', '1.10'), 'decimal', '1.10'],
  [true, 'boolean', 't'],
  [null, 'text', null],
  [[1, 2], 'bigint[]', '{1,2}'],
  [['a,b', null], 'text[]', '{"a,b",NULL}'],
  [{ a: [1] }, 'text', '{"a":[1]}'],
])('%o binds as %s, whatever the dummy', (v, type, cell) => {
  expect(render("select /* v */ date '2027-01-01'", { v })).toMatchObject({ types: [type], binds: [cell] });
});

test('a bind is any expression', () => {
  expect(render("select /* upper(v) + '%' */ 'A%', /*!flag && n > 1*/ true", { v: 'a', flag: false, n: 2 })).toEqual({
    sql: 'select ?, ?',
    binds: ['A%', 't'],
    types: ['text', 'boolean'],
  });
});

test('an absent parameter binds null, even one called size', () => {
  expect(render('select /* params.unit */ 1, /* params.size */ 1', { other: 1 }).binds).toEqual([null, null]);
});

test('an absent parameter binds as its declared type', () => {
  expect(render('select /* params.days */ 1', {}, { declaredType: () => 'bigint' }).types).toEqual(['bigint']);
});

test("a null from an earlier step's row binds as its column's type", () => {
  const names = new Map([['days', ['steps', 'terms', 'first', 'days']]]);
  const template = parseTemplate('select /* days */ 1', 'q.sql', parse('select 1').dialect, names);
  const first = new Row([{ name: 'days', type: 'integer' }], [null]);
  const { shape, cells } = new Renderer(template, { context: { steps: { terms: { first } } } }).render();
  expect([shape.statements[0].types, cells]).toEqual([['integer'], [null]]);
});

test.each([
  ['in', ['a', 'b', 'c'], 'depot in (?, ?, ?)'],
  ['in', [], 'depot in (null)'],
  ['in', null, 'depot in (null)'],
  ['not in', ['a'], 'depot not in (?)'],
  ['not in', [], "depot <> all ('{}')"],
  ['NOT -- why\nIN', null, "depot <> all ('{}')"],
  ['/*%if true */ not /*%end*/ in', [], "depot <> all ('{}')"],
  ['/*%if false */ not /*%end*/ in', [], 'depot in (null)'],
])('%j with the list %j renders %s', (operator, codes, sql) => {
  expect(render(`select 1 where depot ${operator} /* codes */ ('A', lower(')'))`, { codes })).toMatchObject({
    sql: `select 1 where ${sql}`,
    binds: codes ?? [],
  });
});

test.each(['A', 1, { a: 1 }])('%j is refused as a list', (codes) => {
  expect(errorOf(() => render("select 1\nwhere a in /* codes */ ('A')", { codes }))).toMatchObject({
    code: 'TQL-SQL-2001',
    place: { file: 'q.sql', line: 2 },
  });
});

test('each statement gets its own binds', () => {
  const template = parse('select /* params.a */ 1; select 2; select /* params.b */ 1, /* params.a */ 1;');
  const { shape } = new Renderer(template, { context: { params: { a: true, b: 'x' } } }).render();
  expect(shape.statements.map(({ types }) => types)).toEqual([['boolean'], [], ['text', 'boolean']]);
});

const columns = [
  { name: 'id', type: 'bigint' },
  { name: 'size', type: 'decimal' },
  { name: 'tags', type: 'text[]' },
  { name: 'doc', type: 'jsonb' },
];
const writer = (text) => new Renderer(parse(text), { context: {}, columns });

test("a writer reads a row's columns, arrays and JSON exactly", () => {
  const rendered = writer("select /* row.size */ 1, /* row.doc.n + 1 */ 1 where a in /* row.tags */ ('a')").render([
    '1',
    '1.50',
    '{a,"b c"}',
    '{"n": 9007199254740993}',
  ]);
  expect(sqlOf(rendered)).toBe('select ?, ? where a in (?, ?)');
  expect(rendered.cells).toEqual(['1.50', '9007199254740994', 'a', 'b c']);
});

test('rows that take the same branches share one statement, nulls or not', () => {
  const renderer = writer('select /* row.size */ 1 /*%if row.id > 2 */ + 1 /*%end*/');
  const [a, b, c] = [
    ['1', '1.5'],
    ['2', null],
    ['3', '1.5'],
  ].map((row) => renderer.render(row));
  expect(b.shape).toBe(a.shape);
  expect([sqlOf(a), sqlOf(c)]).toEqual(['select ?', 'select ? + 1']);
});

test('a misspelt column is an error, even in a branch that no row takes', () => {
  const error = errorOf(() => writer('select 1\n/*%if false */ + /* row.sise */ 1 /*%end*/'));
  expect(error).toMatchObject({ code: 'TQL-SQL-7001', place: { line: 2 } });
  expect(error.text).toContain("Did you mean 'size'?");
});
