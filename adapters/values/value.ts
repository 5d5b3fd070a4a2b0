/**
 * A value as text, in the one spelling that every adapter reads and writes. That spelling is PostgreSQL's:
 * ISO dates, `t` and `f`, `\x` and hex for bytes, `{a,b}` for arrays.
 */
export type Cell = string | null;

type NumberType = 'smallint' | 'integer' | 'bigint' | 'decimal' | 'real' | 'double';

export type ScalarType =
  | 'text'
  | 'boolean'
  | NumberType
  | 'date'
  | 'time'
  | 'timetz'
  | 'timestamp'
  | 'timestamptz'
  | 'interval'
  | 'bytes'
  | 'uuid'
  | 'json'
  | 'jsonb';

/** Types that only one database knows, such as enums, travel as `text`; the receiving column gives them meaning. */
export type ValueType = ScalarType | `${ScalarType}[]`;

export interface Column {
  readonly name: string;
  readonly type: ValueType;
}

export interface RowBatch {
  readonly columns: readonly Column[];
  readonly rows: readonly (readonly Cell[])[];
}

/** A number, date or other value that JavaScript's own types would round. */
export class Exact {
  readonly type: ValueType;
  readonly text: string;

  constructor(type: ValueType, text: string) {
    this.type = type;
    this.text = text;
  }
}

/** One result row. Unlike a map, it knows which names it can have, so a misspelt column can be an error. */
export class Row {
  readonly columns: readonly Column[];
  readonly cells: readonly Cell[];

  constructor(columns: readonly Column[], cells: readonly Cell[]) {
    this.columns = columns;
    this.cells = cells;
  }

  get(name: string): Value | undefined {
    const index = columnIndex(this.columns, name);
    const column = this.columns[index];
    return column && fromCell(column.type, this.cells[index] ?? null);
  }

  toMap(): ValueMap {
    return Object.fromEntries(this.columns.map(({ name, type }, i) => [name, fromCell(type, this.cells[i] ?? null)]));
  }
}

export interface ValueMap {
  readonly [name: string]: Value;
}

export type Value = null | boolean | string | Exact | Row | readonly Value[] | ValueMap;

/** Of two columns with one label, the later wins. */
export function columnIndex(columns: readonly Column[], name: string): number {
  return columns.findLastIndex((column) => column.name === name);
}

export function fromCell(type: ValueType, cell: Cell): Value {
  if (cell === null || type === 'text') return cell;
  return type === 'boolean' ? cell === 't' : new Exact(type, cell);
}

export function isList(value: Value): value is readonly Value[] {
  return Array.isArray(value);
}

export function isMap(value: Value): value is ValueMap {
  return (
    typeof value === 'object' && value !== null && !isList(value) && !(value instanceof Exact || value instanceof Row)
  );
}

export function isWholeType(type: ValueType): boolean {
  return type === 'bigint' || type === 'integer' || type === 'smallint';
}

export function isNumberType(type: ValueType): boolean {
  return isWholeType(type) || type === 'decimal' || type === 'double' || type === 'real';
}

export function isNumber(value: Value): value is Exact & { readonly type: NumberType } {
  return value instanceof Exact && isNumberType(value.type);
}

/** A number from its digits: a 64-bit integer where it is one, else a decimal. */
export function numberOf(digits: string): Exact {
  if (/^[1-9]\d{0,17}$/.test(digits)) return new Exact('bigint', digits);
  const whole = /^-?\d{1,19}$/.test(digits) ? BigInt(digits) : undefined;
  return whole !== undefined && BigInt.asIntN(64, whole) === whole
    ? new Exact('bigint', String(whole))
    : new Exact('decimal', digits);
}

export function count(n: number): Exact {
  return new Exact('bigint', String(n));
}
