import type { DatabaseFailure } from '../../adapters/database/failure.ts';
import type { RowShape } from '../../adapters/database/port.ts';
import type { Place } from '../../adapters/errors/daybook-error.ts';
import { isSignificant, type Token } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import type { Statement, StatementShape } from '../../adapters/sql/statement.ts';
import type { Cell, ValueType } from '../../adapters/values/value.ts';

/** A statement as the database gets it, with the tokens that lead back to its file. */
export interface SourcedShape extends StatementShape {
  readonly tokens: readonly Token[];
}

export interface RenderedShape extends RowShape {
  readonly statements: readonly SourcedShape[];
}

export interface Rendered {
  readonly shape: RenderedShape;
  readonly cells: readonly Cell[];
}

export function shapeOfStatement(
  tokens: readonly Token[],
  types: readonly ValueType[] = [],
  firstBind = 0,
): SourcedShape {
  const parts = [''];
  for (const { kind, text } of tokens) {
    if (kind === 'bind') parts.push('');
    else parts[parts.length - 1] += text;
  }
  return { tokens, parts, types: types.slice(firstBind, firstBind + parts.length - 1) };
}

export function shapeOfTokens(tokens: readonly Token[], types: readonly ValueType[]): RenderedShape {
  let firstBind = 0;
  const statements = Array.from(splitStatements(tokens), (statement) => {
    const shape = shapeOfStatement(statement, types, firstBind);
    firstBind += shape.types.length;
    return shape;
  });
  return { statements };
}

export function statementsOf({ shape, cells }: Rendered): (Statement & SourcedShape)[] {
  let firstBind = 0;
  return shape.statements.map((statement) => {
    firstBind += statement.types.length;
    return { ...statement, cells: cells.slice(firstBind - statement.types.length, firstBind) };
  });
}

/** The line that a database's failure points at, or else the first line of the statement that failed. */
export function placeOfFailure(file: string, statements: readonly SourcedShape[], failure: DatabaseFailure): Place {
  const tokens = statements[failure.statement ?? 0]?.tokens ?? [];
  let remaining = failure.offset ?? -1;
  const token = tokens.find((candidate) => {
    remaining -= candidate.text.length;
    return remaining < 0 && isSignificant(candidate);
  });
  if (!token) return { file, line: tokens.findLast(isSignificant)?.line };
  // The body of a function is one token of many lines.
  const passed = token.text.slice(0, Math.max(0, token.text.length + remaining));
  return { file, line: token.line + passed.split('\n').length - 1 };
}
