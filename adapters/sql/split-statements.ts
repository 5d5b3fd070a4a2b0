import { depthChange, isSignificant, keywordOf, type Token } from './lexer.ts';

/** Groups tokens into statements, without their `;`. Those that hold only comments are dropped. */
export function* splitStatements(tokens: Iterable<Token>): Generator<Token[]> {
  let statement: Token[] = [];
  let depth = 0;
  // Inside a function's `begin atomic … end`, where `;` does not end the statement.
  let bodyDepth = 0;
  let previous = '';
  for (const token of tokens) {
    const keyword = keywordOf(token);
    if (keyword === ';' && depth <= 0 && bodyDepth === 0) {
      if (statement.some(isSignificant)) yield statement;
      statement = [];
      depth = 0;
      continue;
    }
    statement.push(token);
    if (!isSignificant(token)) continue;
    depth += depthChange(token);
    if ((keyword === 'atomic' && previous === 'begin') || (keyword === 'case' && bodyDepth > 0)) bodyDepth += 1;
    if (keyword === 'end' && bodyDepth > 0) bodyDepth -= 1;
    previous = keyword;
  }
  if (statement.some(isSignificant)) yield statement;
}
