import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseExpression } from '../../engine/expressions/parse-expression.ts';
import { decimal, resultOf, whole } from './support.ts';

test.each([
  ['null', null],
  ['true', true],
  ['false', false],
  ['12', whole('12')],
  ['1.50', decimal('1.50')],
  ['007.5', decimal('7.5')],
  ['9223372036854775808', decimal('9223372036854775808')],
  [`'a "b"'`, 'a "b"'],
  [`"it's"`, "it's"],
  [String.raw`'it\'s \n \\d'`, String.raw`it's n \d`],
  ["\n  ''\n", ''],
])('the literal %j is %o', (source, value) => {
  expect(resultOf(source)).toEqual(value);
});

test.each(['残高', 'राशि', '_a1', '$a', 'nullable', 'length'])('%s is a name', (name) => {
  expect(resultOf(`${name}.${name}`, { [name]: { [name]: 'found' } })).toBe('found');
});

test.each([
  ['true || false && false', true],
  ['false && false == false', false],
  ['true == 1 < 2', true],
  ['1 < 1 + 1', true],
  ['1 + 2 * 3', whole('7')],
  ['(1 + 2) * 3', whole('9')],
  ['-1 + 2', whole('1')],
  ['!null == false', false],
  ['10 - 3 - 2', whole('5')],
  ['8 / 4 / 2', decimal('1')],
  ['7 % 4 * 2', whole('6')],
  ["1 + 2 + 'a' + 1 + 2", '3a12'],
  ['1 - -1', whole('2')],
])('by precedence, and from the left, %s is %o', (source, value) => {
  expect(resultOf(source)).toEqual(value);
});

test.each([
  ['', 'expected a value but found the end'],
  ['a +', 'expected a value'],
  ['(a', "expected ')'"],
  ['a.', 'expected a name'],
  ['a.0', 'expected a name'],
  ['1e5', 'expected an operator'],
  ['.5', 'expected a value'],
  ["'a", 'never closed'],
  ['a[0]', "found '['"],
  ['[1]', "found '['"],
  ['a ? 1 : 2', "found '?'"],
  ['a.trim()', "found '('"],
  ['a = 1', "Write '=='"],
  ['a and b', "Write '&&'"],
  ['a is null', "Write '== null'"],
  ['lenght(a)', "Did you mean 'length'?"],
  ['constructor(a)', "no function 'constructor'"],
  ['length()', 'takes 1 argument, not 0'],
  ['coalesce(a, b, c)', 'takes 2 arguments, not 3'],
  ["matches(a, '(')", 'not a regular expression'],
])('%j is refused when it is parsed', (source, words) => {
  expect(() => parseExpression(source)).toThrow(/^TQL-SQL-2101/);
  expect(() => parseExpression(source)).toThrow(words);
});

test.each([
  ['brackets', (n) => `${'('.repeat(n)}1${')'.repeat(n)}`],
  ['signs', (n) => `${'-'.repeat(n)}1`],
  ['calls', (n) => `${'abs('.repeat(n)}1${')'.repeat(n)}`],
  ['operators', (n) => `1${' * 1'.repeat(n)}`],
])('%s nest up to 250 levels, and far more do not overflow the stack', (_, nested) => {
  expect(resultOf(nested(249)).text).toMatch(/^-?1$/);
  for (const depth of [251, 100_000]) expect(() => parseExpression(nested(depth))).toThrow('more than 250 levels');
});

test('any text gives a value or a coded error', () => {
  const pieces = `a b.c 0 1.5 'x' ' \\ null ( ) , . ! - + / % < == && abs( min( matches( .size`.split(' ');
  const property = fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 7 }), (source) => {
    try {
      expect(resultOf(source.join(' '), { a: [1], b: { c: '(' } })).toBeDefined();
    } catch (error) {
      expect(error.message).toMatch(/^TQL-SQL-(?:2101|7002)/);
    }
  });
  fc.assert(property, { seed: 20270131, numRuns: 5000 });
});
