import { expect, test } from 'vitest';
import { postgresSyntax } from '../../adapters/postgres/syntax.ts';
import {
  changesRows,
  controlsTransaction,
  hasTopLevel,
  locksRows,
  tablesEmptied,
  tablesFilled,
  verbOf,
} from '../../adapters/sql/classify.ts';
import { lex } from '../../adapters/sql/lexer.ts';
import { parse } from './support.ts';

const tokens = (text) => [...lex(text, postgresSyntax)];

test.each([
  ['/* update */ SELECT 1', 'select', false],
  ['(select 1) union (select 2)', 'select', false],
  ['with a as (select 1) delete from t', 'delete', true],
  ['with a as (select 1) insert into t select * from a', 'insert', true],
  ['with a as (select 1) select * from t for update', 'select', false],
  ['truncate t', 'truncate', true],
])('the verb of %s is %s', (text, verb, changes) => {
  expect([verbOf(tokens(text)), changesRows(tokens(text))]).toEqual([verb, changes]);
});

test.each([
  ['COMMIT', true],
  ['-- done\nend', true],
  ['start transaction', true],
  ["prepare transaction 'a'", true],
  ['rollback to a', true],
  ['prepare a as select 1', false],
  ["select 'commit'", false],
  ['do $$ begin end $$', false],
])('%j controls the transaction: %s', (text, expected) => {
  expect(controlsTransaction(tokens(text))).toBe(expected);
});

test.each([
  ['for update', true],
  ['for no key update', true],
  ['for share', true],
  ['for key share', true],
  ["where a = 'for update'", false],
])('a query with %s locks rows: %s', (clause, expected) => {
  expect(locksRows(tokens(`select * from t ${clause}`))).toBe(expected);
});

test('an order inside brackets is not the order of the query', () => {
  expect(hasTopLevel(tokens('select rank() over (order by a) from t'), 'order', 'by')).toBe(false);
  expect(hasTopLevel(tokens('select a from t ORDER\nBY a'), 'order', 'by')).toBe(true);
});

test('tables are named without their schema, and folded unless quoted', () => {
  expect(tablesEmptied(tokens('truncate table only s.A, "B"'))).toEqual(['a', 'B']);
  expect(tablesEmptied(tokens('drop table if exists a'))).toEqual(['a']);
  expect(tablesFilled(tokens('insert into s.t values (1) on conflict (id) do update set a = 1'))).toEqual(['t']);
});

test('lint sees the verb of each branch that starts a statement', () => {
  const { statements } = parse('select 1; /*%if params.a */ select 2 /*%else */ commit /*%end*/');
  expect(statements.map(verbOf)).toEqual(['select', 'select', 'commit']);
});
