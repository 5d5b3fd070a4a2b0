import { expect, test } from 'vitest';
import { errorOf, parse, render } from './support.ts';

const LATE = [
  'update parcels set late = true where 1 = 1',
  "/*%if depot != null && depot != '' */ and depot = /* depot */ 'N1'",
  "/*%elseif region != null */ and region = /* region */ 'north'",
  '/*%else */ and depot is not null',
  '/*%end*/',
].join(' ');

test.each([
  [{ depot: 'S2', region: 'south' }, 'and depot = ?', ['S2']],
  [{ depot: '', region: 'south' }, 'and region = ?', ['south']],
  [{ depot: null, region: null }, 'and depot is not null', []],
])('only the first true branch is emitted for %j', (params, condition, binds) => {
  expect(render(LATE, params)).toMatchObject({ sql: `update parcels set late = true where 1 = 1 ${condition}`, binds });
});

test('nothing is tidied around a branch that is left out', () => {
  expect(render('select 1 where /*%if false */ a /*%end*/ and b').sql).toBe('select 1 where and b');
});

test('a directive separates the words and signs around it', () => {
  expect(render('select/*%if true*/1-/*%end*/-1').sql).toBe('select 1- -1');
});

test('a branch that is not taken evaluates nothing', () => {
  expect(render('select 1 /*%if n != 0 */ + /* 1 / n */ 1 /*%end*/', { n: 0 }).sql).toBe('select 1');
});

test('a loop repeats its body with the element and its index, and separates the repetitions', () => {
  const text = "values /*%for scan : scans separator ',' */(/* scan_index + 1 */ 1, /* scan.place */ 'gate')/*%end*/";
  expect(render(text, { scans: [{ place: 'dock' }, {}] })).toMatchObject({
    sql: 'values (?, ?) , (?, ?)',
    binds: ['1', 'dock', '2', null],
  });
});

test.each([
  ["separator 'or'", '? or ?'],
  ["separator '|| ''-'' ||'", "? || '-' || ?"],
  ['', '? ?'],
])('a loop with %j renders %s', (separator, sql) => {
  expect(render(`select /*%for x:xs ${separator}*//* x */1/*%end*/`, { xs: [1, 2] }).sql).toBe(`select ${sql}`);
});

test.each([[[]], [null]])('a loop over %j emits nothing', (xs) => {
  expect(render('select 1 /*%for x : xs */ + /* x */ 1 /*%end*/', { xs }).sql).toBe('select 1');
});

test('a loop over anything but a list is an error', () => {
  expect(errorOf(() => render('select 1\n/*%for x : xs */ /*%end*/', { xs: 'a' }))).toMatchObject({
    code: 'TQL-SQL-2001',
    place: { line: 2 },
  });
});

test("a loop's names hide outer ones until it ends", () => {
  const text = 'select /*%for x : x */ /*%for x : x */ /* x */ 0, /*%end*/ /* x_index */ 0, /*%end*/ /* x.size */ 0';
  expect(render(text, { x: [['a', 'b'], ['c']] }).binds).toEqual(['a', 'b', '0', 'c', '1', '2']);
});

test('a loop can repeat whole statements', () => {
  expect(render('/*%for x : xs */ select /* x */ 1; /*%end*/', { xs: [1, 2] }).sql).toBe('select ?; select ?');
});

test('blocks nest 200 deep and no deeper', () => {
  const nested = (depth) => `select ${'/*%if true */'.repeat(depth)} 1 ${'/*%end*/'.repeat(depth)}`;
  expect(render(nested(200)).sql).toBe('select 1');
  expect(errorOf(() => parse(nested(201))).message).toMatch(/^TQL-SQL-2102: .*more than 200 deep/);
});

test.each([
  ['/*%if true */', '2102', 'never closed'],
  ['/*%for x : params.xs */', '2102', 'never closed'],
  ['/*%end*/', '2102', 'closes nothing'],
  ['/*%else */', '2102', "no open 'if'"],
  ['/*%if true */ /*%else */ /*%elseif true */ /*%end*/', '2102', "no open 'if'"],
  ['/*%if true */ /*%for x : params.xs */ /*%else */', '2102', "no open 'if'"],
  ['/*%if true */ /*%else if true */', '2102', "write 'elseif'"],
  ['/*%IF true */', '2102', 'lower case'],
  ['/*%if(true) */', '2102', 'a space before'],
  ['/*%if */', '2102', 'needs an expression'],
  ['/*%while true */', '2102', "no directive 'while'"],
  ['/*%for x in params.xs */', '2102', 'A loop reads'],
  ['/*%for x : params.xs separator "," */', '2102', 'A loop reads'],
  ["/*%for x : params.xs separator '''' */ /*%end*/", '2102', 'never closed'],
  ["/*%for x : params.xs separator '--' */ /*%end*/", '2102', 'would hide'],
  ['+ /* */ 1', '2102', 'empty'],
  ['in /**/ (1)', '2102', 'empty'],
  ['in /* params.xs */ (1', '2102', 'never closed'],
  ['in /* params.xs */ (1 /*%if true */, 2 /*%end*/)', '2102', "inside a bind's dummy"],
  ['+ $1 + /* params.a */ 1', '2102', "another bind's value"],
  ["/*# 'a */", '2102', 'never closed'],
  ['/*# {params.a + 1} */', '2102', 'dotted path'],
  ['/*%if params.a = 1 */ /*%end*/', '2101', "Write '=='"],
  ['where /*%scope orders on o */ (1=1)', '2106', 'signed-in caller'],
  ["from /* ${files.in}/a.csv */ 'a.csv'", '2111', 'DuckDB'],
])('%s is refused with its line', (text, code, words) => {
  const error = errorOf(() => parse(`select 1\n${text}\n`));
  expect(error).toMatchObject({ code: `TQL-SQL-${code}`, place: { file: 'q.sql', line: 2 } });
  expect(error.text).toContain(words);
});

test.each(['', '-- nothing\n', '/* nothing */;'])('the file %j is refused as holding no SQL', (text) => {
  expect(errorOf(() => parse(text)).message).toMatch(/^TQL-SQL-2102: The file holds no SQL/);
});

test('an expression that fails names its line', () => {
  expect(errorOf(() => render('select 1\n\n/*%if n > 1 */ /*%end*/', { n: null }))).toMatchObject({
    code: 'TQL-SQL-7002',
    place: { file: 'q.sql', line: 3 },
  });
});
