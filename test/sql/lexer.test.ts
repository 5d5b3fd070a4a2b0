import { expect, test } from 'vitest';
import { postgresSyntax } from '../../adapters/postgres/syntax.ts';
import { lex } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import { errorOf } from './support.ts';

const tokensOf = (text) => [...lex(text, postgresSyntax, 'q.sql')];
const split = (text) =>
  [...splitStatements(tokensOf(text))].map((tokens) =>
    tokens
      .map((token) => token.text)
      .join('')
      .trim(),
  );

test.each([
  ['string', "'it''s /* no */ -- text; '"],
  ['string', "'C:\\'"],
  ['string', "E'it\\'s '' /* no */'"],
  ['string', "$$ it's /* no $$"],
  ['string', '$body$ $$ $other$ $body$'],
  ['quoted', '"it\'s ""so"" /*"'],
  ['remark', "-- it's /* no"],
  ['comment', "/* it's -- no */"],
  ['comment', '/* a /* b */ c */'],
  ['word', 'price$usd$'],
  ['word', '残高'],
  ['number', '1.5e-3'],
  ['number', '.5'],
  ['number', '1_000'],
  ['number', '0x1F'],
  ['symbol', '$12'],
])('one %s is all of %s', (kind, text) => {
  expect(tokensOf(text)).toEqual([{ kind, text, line: 1, column: 1 }]);
});

test('a remark ends at a carriage return, as it does on the server', () => {
  expect(split('select 1 -- a\r; commit')).toEqual(['select 1 -- a', 'commit']);
});

test('a token knows its line and column after others of several lines', () => {
  expect(tokensOf("'a\nb' /*\n\n*/  x").at(-1)).toEqual({ kind: 'word', text: 'x', line: 4, column: 5 });
});

test.each(["'a", "'a''", "E'a\\'", '"a', '$$a$', '$a$ $b$', '/* a', '/*/'])('%s is reported where it opens', (text) => {
  expect(errorOf(() => tokensOf(`select\n  ${text}`))).toMatchObject({
    code: 'TQL-SQL-2102',
    place: { file: 'q.sql', line: 2, column: 3 },
  });
});

test('a name of millions of letters is refused with its place', () => {
  expect(errorOf(() => tokensOf(`select\n${'残'.repeat(2 ** 24)}`))).toMatchObject({
    code: 'TQL-SQL-2102',
    place: { line: 2 },
  });
});

test.each([
  ['a final semicolon is dropped', 'select 1;', ['select 1']],
  ['empty statements are dropped', ';select 1;; -- done\n/* all */', ['select 1']],
  ['quotes hide a semicolon', `select ';', ";", $$;$$; select 2`, [`select ';', ";", $$;$$`, 'select 2']],
  [
    "a rule's actions stay together",
    'create rule r as on insert to t do (select 1; select 2); select 3',
    ['create rule r as on insert to t do (select 1; select 2)', 'select 3'],
  ],
  [
    'an atomic body stays together',
    'create function f() begin atomic select case when a then 1 end; select 2; end; select 3',
    ['create function f() begin atomic select case when a then 1 end; select 2; end', 'select 3'],
  ],
  ['a transaction is not a body', 'begin; select 1; end', ['begin', 'select 1', 'end']],
])('in splitting statements, %s', (_, text, statements) => {
  expect(split(text)).toEqual(statements);
});
