import { expect, test } from 'vitest';
import { decimal, whole } from '../expressions/support.ts';
import { date, outcomeOf, timestamp } from './support.ts';

test.each([
  [undefined, ' a ', ' a '],
  ['string', 5, '5'],
  ['string', false, 'false'],
  ['integer', '5', whole('5')],
  ['integer', 0, whole('0')],
  ['integer', ' +007 ', whole('7')],
  ['integer', '-000000000000000000001', whole('-1')],
  ['integer', '-9223372036854775808', whole('-9223372036854775808')],
  ['integer', 9223372036854775807n, whole('9223372036854775807')],
  ['number', '12345678901234567890.10', decimal('12345678901234567890.10')],
  ['number', 5, decimal('5')],
  ['number', 1e-7, decimal('0.0000001')],
  ['number', '1.50E3', decimal('1500')],
  ['number', '-.5', decimal('-0.5')],
  ['number', '+007.', decimal('7')],
  ['number', '-0.0', decimal('0.0')],
  ['boolean', 'TRUE', true],
  ['boolean', 'False', false],
  ['boolean', false, false],
  ['date', '2028-02-29', date('2028-02-29')],
  ['datetime', '2027-01-31 23:59:59', timestamp('2027-01-31 23:59:59')],
  ['datetime', '2027-01-31T23:59:59.000001', timestamp('2027-01-31 23:59:59.000001')],
  ['array', '[9007199254740993, 1.10, "a", null]', [whole('9007199254740993'), decimal('1.10'), 'a', null]],
  ['array', [{ a: 1 }], [{ a: whole('1') }]],
  ['array', '[]', []],
])('type %s takes %o', (type, given, value) => {
  expect(outcomeOf({ type }, given)).toEqual(value);
});

test.each([
  ['string', [{ a: 1 }, ['a']]],
  ['integer', ['1.0', 1.5, '1e3', '0x10', '1,000', '+-1', ' ', '9223372036854775808', true, [1]]],
  ['number', ['1,5', 'NaN', 'Infinity', '.', '1e', '0x10', '1e99999', '1'.repeat(1001), [1]]],
  ['boolean', ['yes', '1', 0, 'f']],
  ['date', ['2027-02-29', '2100-02-29', '2027-13-01', '0000-01-01', '2027-1-1', '2027-01-31 00:00:00', new Date(0)]],
  ['datetime', ['2027-01-31', '2027-01-31 24:00:00', '2027-01-31 00:00:60', '2027-01-31T00:00:00Z']],
])('type %s refuses other values under its own name', (type, values) => {
  expect(values.map((value) => outcomeOf({ type }, value))).toEqual(values.map(() => ({ refused: type })));
});

test.each(['a,b', '{"a": 1}', '[1', 1, { a: 1 }])('%j is not an array', (given) => {
  expect(outcomeOf({ type: 'array' }, given)).toEqual({ refused: 'type' });
});

test('JSON nested beyond reason is refused without overflowing the stack', () => {
  expect(outcomeOf({ type: 'array' }, '['.repeat(100_000) + ']'.repeat(100_000))).toEqual({ refused: 'type' });
});

test('a JavaScript number that may already be rounded is refused', () => {
  expect(outcomeOf({ type: 'integer' }, 2 ** 53)).toEqual({ refused: 'type' });
});

test.each([
  [{ type: 'integer' }, ['1', 2], [whole('1'), whole('2')]],
  [{ type: 'date' }, '["2027-01-31"]', [date('2027-01-31')]],
  [{ type: 'integer' }, [1, 'x'], { refused: 'integer' }],
  [{ type: 'integer' }, [null], { refused: 'integer' }],
  [{ type: 'integer', max: 1 }, [2], { refused: 'max' }],
  [{ enum: ['a'] }, ['a'], ['a']],
  [{ enum: ['a'] }, ['a', 'b'], { refused: 'enum' }],
])('items %j make %j into %o', (items, given, outcome) => {
  expect(outcomeOf({ type: 'array', items }, given)).toEqual(outcome);
});
