import { expect, test } from 'vitest';
import { bindInputs } from '../../engine/inputs/bind-inputs.ts';
import { compileField } from '../../engine/inputs/input-field.ts';
import { decimal, whole } from '../expressions/support.ts';
import { errorOf } from '../sql/support.ts';
import { bind, date, outcomeOf } from './support.ts';

test.each([undefined, null, ''])('%j counts as missing, and required is checked before default', (given) => {
  expect(outcomeOf({ required: true, default: 'a' }, given)).toEqual({ refused: 'required' });
  expect(outcomeOf({ default: 'a' }, given)).toBe('a');
  expect(bind({ v: { type: 'integer' } }, { v: given })).toEqual({});
});

test.each([
  [{ type: 'integer', default: '5' }, whole('5')],
  [{ type: 'boolean', default: false }, false],
  [{ type: 'date', format: 'dd/MM/yyyy', default: '31/01/2027' }, date('2027-01-31')],
  [{ type: 'array', items: { type: 'number' }, default: [1] }, [decimal('1')]],
  [{ default: 5, writable: false }, '5'],
])('the default of %j is converted', (field, value) => {
  expect(outcomeOf(field, undefined)).toEqual(value);
});

test.each([
  [{ type: 'integer', min: 0 }, 0, -1, 'min'],
  [{ type: 'integer', max: '9007199254740992' }, '9007199254740992', '9007199254740993', 'max'],
  [{ type: 'number', max: 0.3 }, '0.30', '0.30000000000000000001', 'max'],
  [{ minLength: 2 }, 'ab', 'a', 'minLength'],
  [{ maxLength: 2 }, 'ab', 'abc', 'maxLength'],
  [{ pattern: '[A-Z]\\d' }, 'N1', 'N1x', 'pattern'],
  [{ enum: ['a', 1] }, '1', 'A', 'enum'],
  [{ type: 'integer', enum: [1, 2] }, '02', 3, 'enum'],
  [{ type: 'number', enum: [1.5] }, '1.50', 1.6, 'enum'],
  [{ type: 'date', enum: ['2027-01-31'] }, '2027-01-31', '2027-01-30', 'enum'],
])('%j takes %j and refuses %j', (field, good, bad, code) => {
  expect(outcomeOf(field, good).refused).toBeUndefined();
  expect(outcomeOf(field, bad)).toEqual({ refused: code });
});

test('the first failure is reported with its field, code and message', () => {
  const message = "Parameter 'a' must be at least 1.";
  expect(errorOf(() => bind({ a: { type: 'integer', min: 1 }, b: { required: true } }, { a: 0 }))).toMatchObject({
    message: `TQL-FIELD-2001: ${message}`,
    details: { fields: [{ field: 'a', code: 'min', message }] },
  });
});

test.each(['params.count > 5', 'query.count > 5', 'body.count > 5', 'count > 5'])(
  'requiredWhen: %s sees converted values and defaults',
  (requiredWhen) => {
    const input = { reason: { requiredWhen }, count: { type: 'integer', default: 10 } };
    expect(bind(input, { count: '5' })).toEqual({ count: whole('5') });
    expect(bind(input, { reason: 'a' })).toEqual({ count: whole('10'), reason: 'a' });
    expect(errorOf(() => bind(input, {})).details.fields).toMatchObject([{ field: 'reason', code: 'required' }]);
  },
);

test('a requiredWhen that cannot be evaluated names its parameter', () => {
  expect(() => bind({ reason: { requiredWhen: 'count > 5' }, count: { type: 'integer' } }, {})).toThrow(
    /^TQL-SQL-7002: The requiredWhen of parameter 'reason'.*no order between null/,
  );
});

test('an undeclared parameter is refused, with the nearest declared name', () => {
  expect(() => bind({ unit: {} }, { unti: 'a' })).toThrow(/^TQL-FIELD-2002: .*Did you mean 'unit'/);
});

test('a parameter that is not writable is refused', () => {
  expect(() => bind({ unit: { writable: false } }, { unit: 'a' })).toThrow(/^TQL-FIELD-2002: .*not writable/);
});

test('a property that is undefined was not sent', () => {
  expect(bind({ unit: {} }, { other: undefined })).toEqual({});
});

test('without input: any parameters pass unchanged, in name order', () => {
  expect(Object.entries(bindInputs(undefined, { b: '5', a: 5, c: '' }))).toEqual([
    ['a', whole('5')],
    ['b', '5'],
    ['c', ''],
  ]);
});

test.each([
  [{ pattern: '(' }, '1012'],
  [{ requiredWhen: 'a ==' }, '1014'],
  [{ type: 'integer', default: 'many' }, '7001'],
  [{ enum: ['a'], default: 'b' }, '7001'],
  [{ type: 'integer', enum: ['a'] }, '7001'],
  [{ min: 1 }, '7001'],
  [{ type: 'integer', pattern: '\\d' }, '7001'],
  [{ type: 'array', enum: ['a'] }, '7001'],
  [{ type: 'array', items: { max: 1 } }, '7001'],
  [{ items: { type: 'integer' } }, '7001'],
])('the declaration %j is refused', (field, code) => {
  expect(errorOf(() => compileField(field)).code).toBe(`TQL-YAML-${code}`);
});
