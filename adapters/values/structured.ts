import { parse as parseLossless } from 'lossless-json';
import { parse as parseArrayText } from 'postgres-array';
import {
  type Cell,
  Exact,
  fromCell,
  isList,
  isNumber,
  numberOf,
  Row,
  type ScalarType,
  type Value,
  type ValueType,
} from './value.ts';

export function parseJson(text: string): Value {
  return parseLossless(text, null, { parseNumber: numberOf, onDuplicateKey: ({ newValue }) => newValue }) as Value;
}

const isJson = (value: Exact): boolean => value.type === 'json' || value.type === 'jsonb';

/** Turns a JSON document or a database array into lists and maps. Until then it stays the text that it came as. */
export function opened(value: Value): Value {
  if (!(value instanceof Exact)) return value;
  if (isJson(value)) return parseJson(value.text);
  if (!value.type.endsWith('[]')) return value;
  const elementType = value.type.slice(0, -2) as ScalarType;
  return parseArrayText(value.text, (cell) => fromCell(elementType, cell));
}

/** `spell` gives the text of a value that JSON has no type for. */
export function toJson(value: Value, spell = ({ text }: Exact): string => text): string {
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  if (isList(value)) return `[${value.map((item) => toJson(item, spell)).join(',')}]`;
  if (value instanceof Exact) {
    if (isJson(value) || (isNumber(value) && /\d$/.test(value.text))) return value.text;
    return value.type.endsWith('[]') ? toJson(opened(value), spell) : JSON.stringify(spell(value));
  }
  const entries = Object.entries(value instanceof Row ? value.toMap() : value);
  return `{${entries.map(([name, member]) => `${JSON.stringify(name)}:${toJson(member, spell)}`).join(',')}}`;
}

/** How a value reads in a message, a joined string or embedded SQL text. */
export function textOf(value: Value): string {
  if (typeof value === 'string') return value;
  return value instanceof Exact ? value.text : toJson(value);
}

const NEEDS_QUOTES = /["\\,{}\s]|^$|^null$/i;

export function quotedElement(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}

export function arrayElement(cell: Cell): string {
  if (cell === null) return 'NULL';
  return NEEDS_QUOTES.test(cell) ? quotedElement(cell) : cell;
}

export function arrayText(cells: readonly Cell[]): string {
  return `{${cells.map(arrayElement).join(',')}}`;
}

export interface Parameter {
  readonly type: ValueType;
  readonly cell: Cell;
}

/** A value as one bind. A list of scalars becomes an array; any other structure becomes JSON text. */
export function toParameter(value: Value): Parameter {
  if (value === null || typeof value === 'string') return { type: 'text', cell: value };
  if (typeof value === 'boolean') return { type: 'boolean', cell: value ? 't' : 'f' };
  if (value instanceof Exact) return { type: value.type, cell: value.text };
  if (!isList(value) || !value.every((item) => item === null || typeof item !== 'object' || item instanceof Exact)) {
    return { type: 'text', cell: toJson(value) };
  }
  const items = value.map(toParameter);
  const [only, another] = new Set(items.filter(({ cell }) => cell !== null).map(({ type }) => type));
  const isUniform = only !== undefined && another === undefined && only !== 'text' && !only.endsWith('[]');
  return {
    type: isUniform ? (`${only}[]` as ValueType) : 'text[]',
    cell: arrayText(items.map(({ cell }) => cell)),
  };
}
