import type { Site } from '../app/site.ts';
import { checkPath, type Shape } from './context-shape.ts';
import { parseExpression } from './parse-expression.ts';
import { type Expression, pathsOf } from './syntax.ts';

/** Parses a document's expression, and finds fault with any path that `context` can never have. */
export function loadExpression(source: string, context: Shape, site: Site): Expression | undefined {
  const expression = site.attempt(() => parseExpression(source));
  for (const path of expression ? pathsOf(expression) : []) site.attempt(() => checkPath(context, path));
  return expression;
}
