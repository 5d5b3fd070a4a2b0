import { compareText, naturalOrder } from '../../adapters/values/ordering.ts';
import { opened } from '../../adapters/values/structured.ts';
import { Exact, isList, isNumber, Row, type Value } from '../../adapters/values/value.ts';
import { describeValue, expressionError } from './arithmetic.ts';

/** Undefined for values that have no order between them. */
function order(a: Value, b: Value): number | undefined {
  if (typeof a === 'string' && typeof b === 'string') return compareText(a, b);
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b);
  if (!(a instanceof Exact && b instanceof Exact) || !(a.type === b.type || (isNumber(a) && isNumber(b))))
    return undefined;
  if (a.type === 'interval') return a.text === b.text ? 0 : undefined;
  return (naturalOrder(a.type) ?? compareText)(a.text, b.text);
}

export function compare(a: Value, b: Value): number {
  const result = order(opened(a), opened(b));
  if (result === undefined)
    throw expressionError(`There is no order between ${describeValue(a)} and ${describeValue(b)}.`);
  return result;
}

export function areEqual(left: Value, right: Value): boolean {
  if (left === null || right === null) return left === right;
  const [a, b] = [opened(left), opened(right)];
  if (a === null || b === null || typeof a !== 'object' || typeof b !== 'object') return a === b;
  if (a instanceof Exact || b instanceof Exact) return order(a, b) === 0;
  if (isList(a) !== isList(b)) return false;
  const [members, others] = [a, b].map(
    (value) => new Map<string, Value>(Object.entries(value instanceof Row ? value.toMap() : value)),
  );
  return (
    members?.size === others?.size &&
    [...(members ?? [])].every(([name, member]) => others?.has(name) && areEqual(member, others.get(name) ?? null))
  );
}
