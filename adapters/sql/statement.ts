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
  const parts = [texts[0] ?? ''];
  const types: ValueType[] = [];
  const cells: Cell[] = [];
  inserts.forEach((insert = null, i) => {
    if (insert !== null && typeof insert === 'object' && 'parts' in insert) {
      parts.push(`${parts.pop()}${insert.parts[0]}`, ...insert.parts.slice(1));
      types.push(...insert.types);
      cells.push(...insert.cells);
    } else {
      const { type, cell } =
        typeof insert === 'number' ? { type: 'bigint' as const, cell: String(insert) } : toParameter(insert);
      parts.push('');
      types.push(type);
      cells.push(cell);
    }
    parts.push(`${parts.pop()}${texts[i + 1] ?? ''}`);
  });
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
