import { expect, test } from 'vitest';
import { Exact, Row } from '../../adapters/values/value.ts';
import { checkPath, shapeOf } from '../../engine/expressions/context-shape.ts';
import { evaluate } from '../../engine/expressions/evaluate.ts';
import { parseExpression } from '../../engine/expressions/parse-expression.ts';
import { decimal, resultOf, whole } from './support.ts';

const context = {
  params: { unit: 'abc', none: [] },
  box: { size: 'XL', inner: {} },
  doc: new Exact('jsonb', '{"a": {"price": 1.10}, "list": [1, 2]}'),
  tags: new Exact('text[]', '{a,"b,c",NULL}'),
};

test.each([
  ['missing', null],
  ['missing.deeper.size', null],
  ['box.constructor', null],
  ['box.__proto__', null],
  ['params.unit.size', whole('3')],
  ['params.unit.length', whole('3')],
  ['params.unit.empty', false],
  ['params.none.empty', true],
  ['box.length', whole('2')],
  ['box.inner.empty', true],
  ['box.size', 'XL'],
  ['params.size', null],
  ['params.length', null],
  ['doc.a.price', decimal('1.10')],
  ['doc.list.size', whole('2')],
  ['tags.size', whole('3')],
])('%s is %o', (source, value) => {
  expect(resultOf(source, context)).toEqual(value);
});

const row = new Row(
  ['id', 'length', 'unit_price', 'id'].map((name) => ({ name, type: 'text' })),
  ['first', null, '1', 'later'],
);
const inRow = (source) => evaluate(parseExpression(source), { row });

test('a column wins over a computed name, even when it is null', () => {
  expect([inRow('row.length'), inRow('row.size')]).toEqual([null, whole('4')]);
});

test('of two columns with one label, the later wins', () => {
  expect(inRow('row.id')).toBe('later');
});

test.each(['unitPrice', 'UNIT_PRICE'])('the column unit_price does not answer to %s, and says so', (name) => {
  expect(() => inRow(`row.${name}`)).toThrow(/^TQL-SQL-7001: .*Did you mean 'unit_price'/);
});

const shape = shapeOf({ steps: shapeOf({ read: shapeOf({ rows: 'leaf', first: 'open' }) }) });

test.each(['steps.read.rows.empty', 'steps.read.first.any.thing'])('%s may have a value', (path) => {
  expect(() => checkPath(shape, path.split('.'))).not.toThrow();
});

test.each([
  ['step.read', "there is no 'step'. Did you mean 'steps'?"],
  ['steps.write.rows', "no earlier step is called 'write'"],
  ['steps.read.empty', "'steps.read' has no 'empty'"],
  ['steps.read.rows.id', "'steps.read.rows' has no 'id'"],
  ['steps.read.rows.size.size', "'steps.read.rows' has no 'size'"],
])('%s can never have a value', (path, words) => {
  expect(() => checkPath(shape, path.split('.'))).toThrow(words);
});
