import { Exact, isList, numberOf, Row, type Value } from './value.ts';

const MAX_DEPTH = 100;

/** Converts what a host program passed. Throws a TypeError, worded to follow a name, for what cannot be exact. */
export function fromHost(value: unknown, depth = 0): Value {
  if (depth > MAX_DEPTH) throw new TypeError(`is nested more than ${MAX_DEPTH} levels deep`);
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean' || value instanceof Exact) return value;
  if (typeof value === 'bigint') return numberOf(String(value));
  if (typeof value === 'string') {
    if (!value.isWellFormed()) throw new TypeError('holds half of a surrogate pair, which is not text');
    return value;
  }
  if (typeof value === 'number') {
    if (!Number.isFinite(value)) throw new TypeError(`is ${value}`);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new TypeError('is too large for a JavaScript number to hold exactly; pass a bigint or a string');
    }
    return numberOf(String(value));
  }
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new TypeError('is an invalid Date');
    return new Exact('timestamptz', value.toISOString().replace('T', ' ').replace('Z', '+00'));
  }
  if (value instanceof Uint8Array) return new Exact('bytes', `\\x${Buffer.from(value).toString('hex')}`);
  if (Array.isArray(value)) return Array.from(value, (item) => fromHost(item, depth + 1));
  if (Object.prototype.toString.call(value) !== '[object Object]') throw new TypeError('is not plain data');
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, fromHost(member, depth + 1)]));
}

export type PlainValue = null | boolean | string | readonly PlainValue[] | { readonly [name: string]: PlainValue };

/** Plain data for hosts and `--json`. Numbers and dates become their exact text. */
export function toHost(value: Value): PlainValue {
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof Exact) return value.text;
  if (isList(value)) return value.map(toHost);
  const entries = Object.entries(value instanceof Row ? value.toMap() : value);
  return Object.fromEntries(entries.map(([name, member]) => [name, toHost(member)]));
}
