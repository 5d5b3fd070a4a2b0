import { type Cell, type Column, Exact, isList, Row, type Value, type ValueMap, type ValueType } from './value.ts';

// JSON in which every array starts with a tag, so that no user's data can be mistaken for one.
type Stored =
  | null
  | boolean
  | string
  | readonly ['list', readonly Stored[]]
  | readonly ['row', readonly Column[], readonly Cell[]]
  | readonly ['rows', readonly Column[], readonly (readonly Cell[])[]]
  | readonly ['exact', ValueType, string]
  | readonly ['map', readonly (readonly [string, Stored])[]];

function store(value: Value): Stored {
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof Exact) return ['exact', value.type, value.text];
  if (value instanceof Row) return ['row', value.columns, value.cells];
  if (!isList(value)) return ['map', Object.entries(value).map(([name, member]) => [name, store(member)] as const)];
  const [first] = value;
  if (
    first instanceof Row &&
    value.every((item): item is Row => item instanceof Row && item.columns === first.columns)
  ) {
    return ['rows', first.columns, value.map((row) => row.cells)];
  }
  return ['list', value.map(store)];
}

function restore(stored: Stored): Value {
  if (stored === null || typeof stored !== 'object') return stored;
  switch (stored[0]) {
    case 'exact':
      return new Exact(stored[1], stored[2]);
    case 'row':
      return new Row(stored[1], stored[2]);
    case 'rows':
      return stored[2].map((cells) => new Row(stored[1], cells));
    case 'list':
      return stored[1].map(restore);
    case 'map':
      return Object.fromEntries(stored[1].map(([name, member]) => [name, restore(member)]));
  }
}

/** Parameters and step results as text that keeps their types. */
export function toStoredForm(values: ValueMap): string {
  return JSON.stringify(store(values));
}

export function fromStoredForm(text: string): ValueMap {
  return restore(JSON.parse(text)) as ValueMap;
}
