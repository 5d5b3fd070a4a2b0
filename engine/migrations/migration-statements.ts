import { controlsTransaction, hasTopLevel, verbOf } from '../../adapters/sql/classify.ts';
import { lex, type Token } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import type { Migration } from './find-migrations.ts';

/** Read afresh each time and never held whole, since a file of seed data has millions of tokens. */
export function statementsOf({ text, syntax, file }: Migration): Iterable<Token[]> {
  return splitStatements(lex(text, syntax, file));
}

function usesSavepoint(statement: readonly Token[]): boolean {
  return ['savepoint', 'release'].includes(verbOf(statement)) || hasTopLevel(statement, 'to');
}

/** Whether the file begins or ends transactions. Reads to its end, and so fails for a quote that is never closed. */
export function managesTransactions(migration: Migration): boolean {
  let manages = false;
  for (const statement of statementsOf(migration))
    manages ||= controlsTransaction(statement) && !usesSavepoint(statement);
  return manages;
}
