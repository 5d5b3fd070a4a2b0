import { nameAt } from '../../sql/classify.ts';
import { depthChange, identifierOf, isSignificant, keywordOf, lex, type Token } from '../../sql/lexer.ts';
import { postgresSyntax } from '../syntax.ts';

export const ROWS_ALIAS = 'tql_rows';

/** A statement of a form that could handle many rows at once. Whether it may depends on its table too. */
export interface Candidate {
  readonly verb: 'insert' | 'update' | 'delete';
  /** The table's name as it was written. */
  readonly table: string;
  readonly assignedColumns: readonly string[];
  readonly functions: readonly string[];
  /** For an update or delete: the `column = bind` conditions that pick the rows. */
  readonly matches: readonly { readonly column: string; readonly bind: number }[];
  /** For an upsert: the binds that make up the conflict key. */
  readonly conflictBinds: readonly number[];
  /** Binds that cannot see the rows, and so must be equal for all that are folded together. */
  readonly sharedBinds: readonly number[];
  /** The statement for many rows, given the subquery that yields them. */
  rewrite(rows: string): string;
}

interface Word {
  readonly token: Token;
  readonly keyword: string;
  /** How many brackets enclose it; a bracket does not enclose itself. */
  readonly depth: number;
  /** The index of the bind that it is, from 0. */
  readonly bind: number | undefined;
  /** What separated it from the word before. */
  readonly gap: string;
}

function wordsOf(text: string): Word[] {
  const words: Word[] = [];
  let depth = 0;
  let gap = '';
  for (const token of lex(text, postgresSyntax)) {
    if (!isSignificant(token)) {
      gap += token.text;
      continue;
    }
    const change = depthChange(token);
    const bind = token.kind === 'symbol' && /^\$\d/.test(token.text) ? Number(token.text.slice(1)) - 1 : undefined;
    words.push({ token, keyword: keywordOf(token), depth: depth + Math.min(change, 0), bind, gap });
    depth += change;
    gap = '';
  }
  return words;
}

const find = (words: readonly Word[], keyword: string): number =>
  words.findIndex((word) => word.depth === 0 && word.keyword === keyword);
const mentions = (words: readonly Word[], ...keywords: string[]): boolean =>
  words.some(({ keyword }) => keywords.includes(keyword));
const bindsIn = (words: readonly Word[]): number[] => words.flatMap(({ bind }) => (bind === undefined ? [] : [bind]));
const written = (words: readonly Word[]): string => words.map(({ gap, token }) => gap + token.text).join('');
const perRow = (words: readonly Word[]): string =>
  words.map(({ gap, token, bind }) => gap + (bind === undefined ? token.text : `${ROWS_ALIAS}.tql_${bind}`)).join('');

function split(words: readonly Word[], separator: string): Word[][] {
  const depth = Math.min(...words.map((word) => word.depth));
  const groups: Word[][] = [[]];
  for (const word of words) {
    if (word.depth === depth && word.keyword === separator) groups.push([]);
    else groups.at(-1)?.push(word);
  }
  return groups;
}

/** The words inside the bracket that opens at `open`. */
function inside(words: readonly Word[], open: number): Word[] | undefined {
  if (words[open]?.keyword !== '(') return undefined;
  const rest = words.slice(open + 1);
  return rest.slice(0, find(rest, ')'));
}

/** The columns of `a = …, b = …`, unless an assignment has a rarer form. */
function assignedIn(words: readonly Word[]): string[] | undefined {
  const columns = split(words, ',').map(([name, equals]) =>
    equals?.keyword === '=' ? identifierOf(name?.token) : undefined,
  );
  return columns.every((column) => column !== undefined) ? columns : undefined;
}

function matchesIn(condition: readonly Word[]): Candidate['matches'] {
  const isConjunction = !mentions(
    condition.filter(({ depth }) => depth === 0),
    'or',
    'between',
    'case',
  );
  return (isConjunction ? split(condition, 'and') : []).flatMap((term) => {
    const { name, end } = nameAt(
      term.map(({ token }) => token),
      0,
    );
    const bind = term[end + 1]?.bind;
    const isMatch = name !== undefined && term[end]?.keyword === '=' && bind !== undefined && term.length === end + 2;
    return isMatch ? [{ column: name, bind }] : [];
  });
}

type Form = Omit<Candidate, 'verb' | 'table' | 'functions'> & { readonly expressions: readonly Word[] };

function readInsert(words: readonly Word[]): Form | undefined {
  const valuesAt = find(words, 'values');
  const values = inside(words, valuesAt + 1);
  if (valuesAt < 0 || !values || mentions(values, 'default')) return undefined;
  const head = words.slice(0, valuesAt);
  const conflict = words.slice(valuesAt + values.length + 3);
  if (bindsIn(head).length > 0 || (conflict.length > 0 && conflict[0]?.keyword !== 'on')) return undefined;

  const setAt = find(conflict, 'set');
  const action = setAt < 0 ? [] : conflict.slice(setAt + 1);
  const whereAt = find(action, 'where');
  const assignedColumns = setAt < 0 ? [] : assignedIn(whereAt < 0 ? action : action.slice(0, whereAt));
  if (!assignedColumns) return undefined;

  const namesIn = (list: readonly Word[] = []): unknown[] =>
    split(list, ',').map(([name]) => identifierOf(name?.token));
  const columns = namesIn(inside(head, find(head, '(')));
  const keyColumns = setAt < 0 ? [] : namesIn(inside(conflict, 2));
  return {
    assignedColumns,
    expressions: [...values, ...action],
    matches: [],
    conflictBinds: split(values, ',').flatMap((value, i) =>
      columns[i] && keyColumns.includes(columns[i]) ? bindsIn(value) : [],
    ),
    sharedBinds: bindsIn(conflict),
    rewrite: (rows) => `${written(head)} select ${perRow(values)} from ${rows} ${written(conflict)}`,
  };
}

function readKeyed(words: readonly Word[], verb: 'update' | 'delete'): Form | undefined {
  const whereAt = find(words, 'where');
  const head = words.slice(0, whereAt);
  const condition = words.slice(whereAt + 1);
  const joiner = verb === 'update' ? 'from' : 'using';
  if (whereAt < 0 || find(head, joiner) >= 0) return undefined;
  const assignments = verb === 'update' ? head.slice(find(head, 'set') + 1) : [];
  const assignedColumns = verb === 'update' ? assignedIn(assignments) : [];
  return (
    assignedColumns && {
      assignedColumns,
      expressions: [...assignments, ...condition],
      matches: matchesIn(condition),
      conflictBinds: [],
      sharedBinds: [],
      rewrite: (rows) => `${perRow(head)} ${joiner} ${rows} where ${perRow(condition)}`,
    }
  );
}

export function readCandidate(text: string): Candidate | undefined {
  const words = wordsOf(text);
  const verb = words[0]?.keyword;
  if ((verb !== 'insert' && verb !== 'update' && verb !== 'delete') || mentions(words, 'returning', 'only'))
    return undefined;
  const form = verb === 'insert' ? readInsert(words) : readKeyed(words, verb);
  // A subquery sees the earlier rows of the slice only when each row is a statement of its own.
  if (!form || mentions(form.expressions, 'select', 'table', 'values', 'with')) return undefined;

  const tableAt = verb === 'update' ? 1 : 2;
  const { end } = nameAt(
    words.map(({ token }) => token),
    tableAt,
  );
  return {
    ...form,
    verb,
    table: words
      .slice(tableAt, end)
      .map(({ token }) => token.text)
      .join(''),
    functions: form.expressions.flatMap(({ token }, i) =>
      form.expressions[i + 1]?.keyword === '(' ? (identifierOf(token) ?? []) : [],
    ),
  };
}
