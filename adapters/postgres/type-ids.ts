import type { ScalarType, ValueType } from '../values/value.ts';

// The object ids of PostgreSQL's built-in types and their arrays, which are the same in every database.
const BUILT_IN: Readonly<Record<ScalarType, readonly [scalar: number, array: number]>> = {
  text: [25, 1009],
  boolean: [16, 1000],
  smallint: [21, 1005],
  integer: [23, 1007],
  bigint: [20, 1016],
  decimal: [1700, 1231],
  real: [700, 1021],
  double: [701, 1022],
  date: [1082, 1182],
  time: [1083, 1183],
  timetz: [1266, 1270],
  timestamp: [1114, 1115],
  timestamptz: [1184, 1185],
  interval: [1186, 1187],
  bytes: [17, 1001],
  uuid: [2950, 2951],
  json: [114, 199],
  jsonb: [3802, 3807],
};

export const UNTYPED = 0;
export const TEXT = BUILT_IN.text[0];
export const INTEGER = BUILT_IN.integer[0];
export const BIGINT = BUILT_IN.bigint[0];
export const VARCHAR = 1043;
const VARCHAR_ARRAY = 1015;
const CHAR_ARRAY = 1014;

const pairs = Object.entries(BUILT_IN).flatMap(([type, [scalar, array]]) => [
  [type as ValueType, scalar] as const,
  [`${type}[]` as ValueType, array] as const,
]);
const idsByType = new Map(pairs);
const typesById = new Map<number, ValueType>([
  ...pairs.map(([type, id]) => [id, type] as const),
  [VARCHAR_ARRAY, 'text[]'],
  [CHAR_ARRAY, 'text[]'],
]);

export function typeOfId(id: number): ValueType {
  return typesById.get(id) ?? 'text';
}

/** Text goes untyped, like a quoted literal, so that it can land in an enum, uuid or date column. */
export function idOfType(type: ValueType): number {
  return type === 'text' || type === 'text[]' ? UNTYPED : (idsByType.get(type) ?? UNTYPED);
}
