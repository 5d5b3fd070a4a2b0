import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import { opened, textOf } from '../../adapters/values/structured.ts';
import { type Column, count, Exact, isList, Row, type Value, type ValueMap } from '../../adapters/values/value.ts';
import { calculate, negate } from './arithmetic.ts';
import { areEqual, compare } from './comparison.ts';
import { functions } from './functions.ts';
import type { BinaryOperator, Expression, Path } from './syntax.ts';

export type Evaluator<Scope> = (scope: Scope) => Value;

export const COMPUTED_NAMES: readonly string[] = ['size', 'length', 'empty'];

const INPUT_ROOTS: ReadonlySet<string> = new Set(['params', 'query', 'body', 'path']);

export function isTruthy(value: Value): boolean {
  return value !== null && value !== false;
}

export function noSuchColumn(name: string, columns: readonly Column[]): DaybookError {
  const hint = suggestion(
    name,
    columns.map((column) => column.name),
  );
  return new DaybookError(codes.unresolvedPath, `The row has no column '${name}'.${hint}`);
}

function sizeOf(value: string | Row | readonly Value[] | ValueMap): number {
  if (typeof value === 'string' || isList(value)) return value.length;
  return value instanceof Row ? value.columns.length : Object.keys(value).length;
}

function member(container: Value, name: string): Value {
  const value = opened(container);
  if (value === null || typeof value === 'boolean' || value instanceof Exact) return null;
  // A real column or key wins over a computed name.
  if (value instanceof Row) {
    const cell = value.get(name);
    if (cell !== undefined) return cell;
    if (!COMPUTED_NAMES.includes(name)) throw noSuchColumn(name, value.columns);
  } else if (typeof value !== 'string' && !isList(value) && Object.hasOwn(value, name)) {
    return value[name] ?? null;
  }
  if (!COMPUTED_NAMES.includes(name)) return null;
  return name === 'empty' ? sizeOf(value) === 0 : count(sizeOf(value));
}

export function follow(start: Value, path: Path): Value {
  let value = start;
  for (const name of path) value = member(value, name);
  return value;
}

/** Follows a path from a context's root. A parameter called `size` is null when it is absent, like any other. */
export function lookUp(context: ValueMap, path: Path): Value {
  const [root = '', name] = path;
  const isAbsent = INPUT_ROOTS.has(root) && name !== undefined && !Object.hasOwn(Object(context[root]), name);
  return isAbsent ? null : follow(context, path);
}

const OPERATIONS: Readonly<Record<Exclude<BinaryOperator, '&&' | '||'>, (a: Value, b: Value) => Value>> = {
  '==': areEqual,
  '!=': (a, b) => !areEqual(a, b),
  '<': (a, b) => compare(a, b) < 0,
  '<=': (a, b) => compare(a, b) <= 0,
  '>': (a, b) => compare(a, b) > 0,
  '>=': (a, b) => compare(a, b) >= 0,
  '+': (a, b) => (typeof a === 'string' || typeof b === 'string' ? textOf(a) + textOf(b) : calculate('+', a, b)),
  '-': (a, b) => calculate('-', a, b),
  '*': (a, b) => calculate('*', a, b),
  '/': (a, b) => calculate('/', a, b),
  '%': (a, b) => calculate('%', a, b),
};

/** Turns an expression into a function, once. `reader` says how to get a path's value from a scope. */
export function compile<Scope>(expression: Expression, reader: (path: Path) => Evaluator<Scope>): Evaluator<Scope> {
  if (expression.kind === 'literal') return () => expression.value;
  if (expression.kind === 'path') return reader(expression.path);

  const [a, b = () => null] = expression.operands.map((operand) => compile(operand, reader)) as [
    Evaluator<Scope>,
    Evaluator<Scope>?,
  ];
  if (expression.kind === 'call') {
    const implementation = functions.get(expression.name) as (a: Value, b: Value) => Value;
    return (scope) => implementation(a(scope), b(scope));
  }
  if (expression.kind === 'unary') {
    return expression.operator === '!' ? (scope) => !isTruthy(a(scope)) : (scope) => negate(a(scope));
  }
  if (expression.operator === '&&') return (scope) => isTruthy(a(scope)) && isTruthy(b(scope));
  if (expression.operator === '||') return (scope) => isTruthy(a(scope)) || isTruthy(b(scope));
  const operation = OPERATIONS[expression.operator];
  return (scope) => operation(a(scope), b(scope));
}

const compiled = new WeakMap<Expression, Evaluator<ValueMap>>();

export function evaluate(expression: Expression, context: ValueMap): Value {
  let evaluator = compiled.get(expression);
  if (!evaluator) {
    evaluator = compile<ValueMap>(expression, (path) => (scope) => lookUp(scope, path));
    compiled.set(expression, evaluator);
  }
  return evaluator(context);
}
