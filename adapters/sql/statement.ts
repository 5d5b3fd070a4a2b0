import { toParameter } from '../values/structured.ts';
import type { Cell, Exact, ValueType } from '../values/value.ts';

/** A statement without its values: the text before, between and after its binds, and their types. */
export interface StatementShape {
  readonly parts: readonly string[];
  readonly types: readonly ValueType[];
}

export interface Statement extends StatementShape {
  readonly cells: readonly Cell[];
  /** A guard must change exactly one row. Otherwise it fails, and so does its transaction. */
  readonly isGuard?: boolean;
  /** It runs often with the same text, so a connection may keep it prepared. */
  readonly isFrequent?: boolean;
}

type Insert = Statement | Exact | string | number | boolean | null | undefined;

function concatenate(texts: readonly string[], inserts: readonly Insert[]): Statement {
  const parts: string[] = [];
  const types: ValueType[] = [];
  const cells: Cell[] = [];
  let text = texts[0] ?? '';
  const bind = (type: ValueType, cell: Cell): void => {
    parts.push(text);
    types.push(type);
    cells.push(cell);
    text = '';
  };
  inserts.forEach((insert = null, i) => {
    if (typeof insert === 'number') bind('bigint', String(insert));
    else if (insert !== null && typeof insert === 'object' && 'parts' in insert) {
      insert.parts.forEach((part, at) => {
        if (at > 0) bind(insert.types[at - 1] as ValueType, insert.cells[at - 1] ?? null);
        text += part;
      });
    } else {
      const { type, cell } = toParameter(insert);
      bind(type, cell);
    }
    text += texts[i + 1] ?? '';
  });
  parts.push(text);
  return { parts, types, cells };
}

/** Daybook's own SQL. A nested statement is spliced in; anything else becomes a bind. */
export function sql(texts: TemplateStringsArray, ...inserts: Insert[]): Statement {
  return concatenate(texts, inserts);
}

export function raw(text: string): Statement {
  return { parts: [text], types: [], cells: [] };
}

export function joined(inserts: readonly Insert[], separator = ', '): Statement {
  return concatenate(['', ...inserts.slice(1).map(() => separator)], inserts);
}

export function guard(statement: Statement): Statement {
  return { ...statement, isGuard: true };
}

export function frequent<S extends Statement>(statement: S): S {
  return { ...statement, isFrequent: true };
}

export function insertInto(table: string, row: Readonly<Record<string, Insert>>): Statement {
  return sql`insert into ${raw(table)} (${raw(Object.keys(row).join(', '))}) values (${joined(Object.values(row))})`;
}
