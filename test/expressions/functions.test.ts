import { expect, test } from 'vitest';
import { decimal, resultOf, whole } from './support.ts';

test.each([
  ["length('abc')", whole('3')],
  ['length(1.50)', whole('4')],
  ["length('😀')", whole('2')],
  ["lower('TITLE É')", 'title é'],
  ["upper('title ß')", 'TITLE SS'],
  ["trim('  a b ')", 'a b'],
  ["contains('abc', 'b')", true],
  ["contains('abc', 'B')", false],
  ['contains(1234, 23)', true],
  ["startsWith('abc', 'ab')", true],
  ["startsWith('abc', 'bc')", false],
  ["endsWith('abc', 'bc')", true],
  ["endsWith('abc', 'ab')", false],
  ['abs(-1.50)', decimal('1.50')],
  ['floor(-1.5)', decimal('-2')],
  ['ceil(-0.5)', decimal('0')],
  ['ceil(9007199254740992.1)', decimal('9007199254740993')],
  ['round(2.5)', decimal('3')],
  ['round(-2.5)', decimal('-3')],
  ['round(2.49)', decimal('2')],
  ['min(10, 9.5)', decimal('9.5')],
  ['max(9007199254740992, 9007199254740993)', whole('9007199254740993')],
  ["coalesce(null, 'b')", 'b'],
  ["coalesce(false, 'b')", false],
  ["coalesce('', 'b')", ''],
])('%s is %o', (source, value) => {
  expect(resultOf(source)).toEqual(value);
});

test.each(['length', 'lower', 'upper', 'trim', 'abs', 'floor', 'ceil', 'round'])('%s of null is null', (name) => {
  expect(resultOf(`${name}(null)`)).toBe(null);
});

test.each([
  ['contains', false],
  ['startsWith', false],
  ['endsWith', false],
  ['matches', false],
  ['min', null],
  ['max', null],
])('%s with a null on either side is %s', (name, value) => {
  expect([resultOf(`${name}(null, 'null')`), resultOf(`${name}('null', null)`)]).toEqual([value, value]);
});

test.each(["abs('1')", 'round(true)', "min('a', 'b')", "max(1, '2')"])('%s is an error', (source) => {
  expect(() => resultOf(source)).toThrow(/^TQL-SQL-7002: \w+\(\) needs a number/);
});

test.each([
  ['\\d+', '123', true],
  ['\\d+', '123a', false],
  ['\\d+', '123\n', false],
  ['a|b', 'ab', false],
  ['^a$', 'a', true],
  ['(?i)abc', 'ABC', true],
  ['\\p{L}+', '残高', true],
  ['\\d\\-\\d\\@', '1-2@', true],
  ['[\\w-.]+', 'a-b.c', true],
  ['\\\\d-', '\\d-', true],
  ['.', '😀', true],
])('the pattern %s against the whole of %j gives %s', (pattern, text, value) => {
  expect(resultOf('matches(text, pattern)', { text, pattern })).toBe(value);
});

test.each(['(', 'a)|(b', '\\Qa\\E', 'a++'])('the pattern %s is an error, and is never misread', (pattern) => {
  expect(() => resultOf("matches('a', pattern)", { pattern })).toThrow(/^TQL-SQL-7002/);
});
