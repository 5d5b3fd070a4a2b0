import { expect, test } from 'vitest';
import { Exact } from '../../adapters/values/value.ts';
import { resultOf } from './support.ts';

const context = {
  none: [],
  pair: [1, 'a'],
  jsonPair: new Exact('jsonb', '[1.0, "a"]'),
  map: { a: 1, b: 2 },
  jsonMap: new Exact('json', '{"b": 2, "a": 1}'),
  small: new Exact('smallint', '2'),
  double: new Exact('double', '1e+21'),
  day: new Exact('date', '2027-01-31'),
  farDay: new Exact('date', '10000-01-01'),
  noon: new Exact('timestamptz', '2027-01-31 12:00:00+00'),
  noonInTokyo: new Exact('timestamptz', '2027-01-31 21:00:00+09'),
  justAfter: new Exact('timestamptz', '2027-01-31 12:00:00.000001+00'),
};

test.each([
  ['!null', true],
  ['!false', true],
  ['!0', false],
  ["!''", false],
  ['!none', false],
  ["0 && 'a'", true],
  ['null || 0', true],
  ['null || null', false],
  ['false && 1 / 0', false],
  ['true || 1 / 0', true],
])('only null and false are false, and logic stops early: %s is %s', (source, value) => {
  expect(resultOf(source, context)).toBe(value);
});

test.each([
  ['1', '1.00', true],
  ['small', '2.0', true],
  ['double', '1000000000000000000000', true],
  ['9007199254740993', '9007199254740992', false],
  ['0.1 + 0.2', '0.3', true],
  ['1', "'1'", false],
  ['true', "'true'", false],
  ['null', 'null', true],
  ['null', 'false', false],
  ["'a'", "'A'", false],
  ['day', "'2027-01-31'", false],
  ["'' + day", "'2027-01-31'", true],
  ['noon', 'noonInTokyo', true],
  ['noon', 'justAfter', false],
  ['pair', 'jsonPair', true],
  ['pair', 'none', false],
  ['map', 'jsonMap', true],
  ['map', 'pair', false],
])('%s == %s is %s, either way round', (a, b, isEqual) => {
  const results = [`${a} == ${b}`, `${b} == ${a}`, `${a} != ${b}`].map((source) => resultOf(source, context));
  expect(results).toEqual([isEqual, isEqual, !isEqual]);
});

test.each([
  ['9', '10'],
  ['-10', '-9.5'],
  ['9007199254740992', '9007199254740993'],
  ["'10'", "'9'"],
  ["'Z'", "'a'"],
  ["'😀'", "'\uFF21'"],
  ['false', 'true'],
  ['day', 'farDay'],
  ['noonInTokyo', 'justAfter'],
])('%s comes before %s', (a, b) => {
  expect(resultOf(`${a} < ${b} && ${a} <= ${b} && ${b} > ${a} && ${b} >= ${a} && ${a} <= ${a}`, context)).toBe(true);
  expect(resultOf(`${b} < ${a} || ${b} <= ${a} || ${a} > ${b} || ${a} >= ${b} || ${a} < ${a}`, context)).toBe(false);
});

test.each(['null < 1', 'null <= null', "1 < '2'", "day > '2027-01-01'", 'day < noon', 'pair < pair'])(
  '%s is an error',
  (source) => {
    expect(() => resultOf(source, context)).toThrow(/^TQL-SQL-7002: There is no order/);
  },
);
