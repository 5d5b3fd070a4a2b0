import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { compareNumbers } from '../../adapters/values/ordering.ts';
import { opened, textOf } from '../../adapters/values/structured.ts';
import { Exact, isList, isNumber, Row, type Value } from '../../adapters/values/value.ts';
import { calculate, negate } from '../expressions/arithmetic.ts';
import { areEqual, compare } from '../expressions/comparison.ts';
import { follow } from '../expressions/evaluate.ts';
import type { Budget } from './budget.ts';
import { joined, type Piece } from './html-safety.ts';
import type { Expression, FragmentReference } from './syntax.ts';

/** A text that the template wrote or put together. It remembers which stretches are data, however it is passed on. */
class Composed {
  readonly pieces: readonly Piece[];

  constructor(pieces: readonly Piece[]) {
    this.pieces = pieces;
  }
}

/** A fragment with its arguments evaluated. Data can never be one. */
export class FragmentCall {
  readonly reference: FragmentReference;
  readonly positional: readonly Result[];
  readonly named: readonly (readonly [string, Result])[];

  constructor(reference: FragmentReference, resultOf: (argument: Expression) => Result) {
    this.reference = reference;
    this.positional = reference.positional.map(resultOf);
    this.named = reference.named.map(({ name, value }) => [name, resultOf(value)]);
  }
}

export type Result = Value | Composed | FragmentCall;

export interface Scope {
  readonly names: ReadonlyMap<string, Result>;
  readonly outer?: Scope;
}

function lookUp(scope: Scope, name: string): Result | undefined {
  for (let at: Scope | undefined = scope; at; at = at.outer) if (at.names.has(name)) return at.names.get(name);
  return undefined;
}

export function valueFrom(result: Result): Value {
  if (result instanceof FragmentCall)
    throw new DaybookError(codes.renderFailed, 'A fragment is used as a value. Place it with th:replace or th:insert.');
  return result instanceof Composed ? joined(result.pieces) : result;
}

export function piecesOf(result: Result): readonly Piece[] {
  if (result instanceof Composed) return result.pieces;
  return result === null ? [] : [{ text: textOf(valueFrom(result)), isData: true }];
}

/** Thymeleaf's rule, by which an empty text or list is true. */
export function isTrue(result: Result): boolean {
  if (result instanceof FragmentCall) return true;
  const value = valueFrom(result);
  if (typeof value === 'string') return !/^(?:false|off|no)$/i.test(value.trim());
  return isNumber(value) ? compareNumbers(value.text, '0') !== 0 : value !== null && value !== false;
}

function member(container: Value, key: Value): Value {
  const value = opened(container);
  if (key === null || value === null || typeof value === 'boolean' || value instanceof Exact) return null;
  const name = textOf(key);
  if (isList(value) && /^\d+$/.test(name)) return value[Number(name)] ?? null;
  if (typeof value === 'string' || isList(value) || value instanceof Row) return follow(value, [name]);
  // A map has no computed names, so that an absent `payload.size` is not the number of its entries.
  return Object.hasOwn(value, name) ? (value[name] ?? null) : null;
}

function join(results: readonly Result[], budget: Budget): Composed {
  const pieces: Piece[] = [];
  let length = 0;
  for (const piece of results.flatMap(piecesOf)) {
    length += piece.text.length;
    budget.spend();
    budget.requireFits(length);
    const last = pieces.at(-1);
    if (last && !last.isData && !piece.isData) pieces[pieces.length - 1] = { ...last, text: last.text + piece.text };
    else if (piece.text) pieces.push(piece);
  }
  return new Composed(pieces);
}

function operate(expression: Expression & { kind: 'binary' }, scope: Scope, budget: Budget): Result {
  const { operator } = expression;
  const left = evaluate(expression.left, scope, budget);
  if (operator === '&&') return isTrue(left) && isTrue(evaluate(expression.right, scope, budget));
  if (operator === '||') return isTrue(left) || isTrue(evaluate(expression.right, scope, budget));
  const right = evaluate(expression.right, scope, budget);
  if (operator === '+' && [left, right].some((side) => side instanceof Composed || typeof side === 'string'))
    return join([left, right], budget);
  if ((operator === '==' || operator === '!=') && (left === null || right === null))
    return (left === right) === (operator === '==');

  const [a, b] = [valueFrom(left), valueFrom(right)];
  if (operator === '==' || operator === '!=') return areEqual(a, b) === (operator === '==');
  if (operator !== '<' && operator !== '<=' && operator !== '>' && operator !== '>=') return calculate(operator, a, b);
  if (a === null || b === null) return false;
  const order = compare(a, b);
  return order === 0 ? operator.endsWith('=') : order < 0 === operator.startsWith('<');
}

export function evaluate(expression: Expression, scope: Scope, budget: Budget): Result {
  budget.spend();
  const resultOf = (inner: Expression): Result => evaluate(inner, scope, budget);
  switch (expression.kind) {
    case 'constant':
      return expression.value;
    case 'text':
      return new Composed([{ text: expression.text, isData: false }]);
    case 'variable':
      return lookUp(scope, expression.name) ?? null;
    case 'member': {
      const { of, key } = expression;
      if (of.kind === 'variable' && lookUp(scope, of.name) === undefined)
        throw new DaybookError(codes.unknownTemplateVariable, `There is no variable '${of.name}'.`);
      return member(valueFrom(resultOf(of)), valueFrom(resultOf(key)));
    }
    case 'join':
      return join(expression.parts.map(resultOf), budget);
    case 'unary': {
      const operand = resultOf(expression.operand);
      return expression.operator === '!' ? !isTrue(operand) : negate(valueFrom(operand));
    }
    case 'binary':
      return operate(expression, scope, budget);
    case 'choice':
      return resultOf(isTrue(resultOf(expression.test)) ? expression.yes : expression.no);
    case 'default':
      return resultOf(expression.value) ?? resultOf(expression.fallback);
    case 'fragment':
      return new FragmentCall(expression, resultOf);
  }
}
