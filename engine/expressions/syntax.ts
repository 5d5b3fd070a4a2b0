import type { Value } from '../../adapters/values/value.ts';

export type Path = readonly string[];

export type BinaryOperator = '||' | '&&' | '==' | '!=' | '<' | '<=' | '>' | '>=' | '+' | '-' | '*' | '/' | '%';

export type Expression =
  | { readonly kind: 'literal'; readonly value: Value }
  | { readonly kind: 'path'; readonly path: Path }
  | { readonly kind: 'unary'; readonly operator: '!' | '-'; readonly operands: readonly Expression[] }
  | { readonly kind: 'binary'; readonly operator: BinaryOperator; readonly operands: readonly Expression[] }
  | { readonly kind: 'call'; readonly name: string; readonly operands: readonly Expression[] };

export function pathsOf(expression: Expression): Path[] {
  if (expression.kind === 'path') return [expression.path];
  return expression.kind === 'literal' ? [] : expression.operands.flatMap(pathsOf);
}

export function withPaths(expression: Expression, replace: (path: Path) => Path): Expression {
  if (expression.kind === 'literal') return expression;
  if (expression.kind === 'path') return { kind: 'path', path: replace(expression.path) };
  return { ...expression, operands: expression.operands.map((operand) => withPaths(operand, replace)) };
}
