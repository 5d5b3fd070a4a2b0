import { identifierOf, isSignificant, keywordOf, type Token, topLevel } from './lexer.ts';

// What a statement does, as far as its words tell. Each function takes the tokens of one statement.

const WRITING_VERBS: ReadonlySet<string> = new Set(['insert', 'update', 'delete', 'merge']);
const ROW_LIMITS: ReadonlySet<string> = new Set(['limit', 'offset', 'fetch']);

function keywords(tokens: readonly Token[]): string[] {
  return tokens.filter(isSignificant).map(keywordOf);
}

/** The verb of the statement proper, after any `with` clause. */
export function verbOf(tokens: readonly Token[]): string {
  const first = keywords(tokens).find((word) => word !== '(') ?? '';
  if (first !== 'with') return first;
  return keywords(topLevel(tokens)).find((word) => word === 'select' || WRITING_VERBS.has(word)) ?? 'select';
}

export function changesRows(tokens: readonly Token[]): boolean {
  return WRITING_VERBS.has(verbOf(tokens)) || verbOf(tokens) === 'truncate';
}

export function hasTopLevel(tokens: readonly Token[], ...phrase: string[]): boolean {
  const words = keywords(topLevel(tokens));
  return words.some((_, start) => phrase.every((word, i) => words[start + i] === word));
}

/** The word that starts the `limit`, `offset` or `fetch` clause of an ordered query, if it has one. */
export function rowLimitOf(tokens: readonly Token[]): Token | undefined {
  const outer = topLevel(tokens);
  const words = outer.map(keywordOf);
  // Before the `order by`, or after a dot, these words may be names of columns.
  const by = words.findLastIndex((word, i) => word === 'by' && words[i - 1] === 'order');
  if (by < 0) return undefined;
  return outer.find((_, i) => i > by && words[i - 1] !== '.' && ROW_LIMITS.has(words[i] ?? ''));
}

export function controlsTransaction(tokens: readonly Token[]): boolean {
  const [first = '', second] = keywords(tokens.filter(isSignificant).slice(0, 2));
  if (first === 'start' || first === 'prepare') return second === 'transaction';
  return ['begin', 'commit', 'end', 'rollback', 'abort', 'savepoint', 'release'].includes(first);
}

export function locksRows(tokens: readonly Token[]): boolean {
  const words = keywords(tokens);
  return words.some((word, i) => word === 'for' && ['update', 'share', 'no', 'key'].includes(words[i + 1] ?? ''));
}

/** The last part of the dotted name that starts at `start`, and the index after it. */
export function nameAt(tokens: readonly Token[], start: number): { name: string | undefined; end: number } {
  let last = start;
  while (keywordOf(tokens[last + 1]) === '.') last += 2;
  return { name: identifierOf(tokens[last]), end: last + 1 };
}

const NOISE_BEFORE_NAME: ReadonlySet<string> = new Set(['table', 'only', 'if', 'exists']);

function tablesAfter(tokens: readonly Token[], introduces: (word: string, next: string) => number): string[] {
  const significant = tokens.filter(isSignificant);
  const words = significant.map(keywordOf);
  const tables: string[] = [];
  words.forEach((word, i) => {
    const length = introduces(word, words[i + 1] ?? '');
    for (let at = i + length; length > 0; ) {
      while (NOISE_BEFORE_NAME.has(words[at] ?? '')) at += 1;
      const { name, end } = nameAt(significant, at);
      if (name !== undefined) tables.push(name);
      if (words[end] !== ',') break;
      at = end + 1;
    }
  });
  return tables;
}

export function tablesFilled(tokens: readonly Token[]): string[] {
  return tablesAfter(tokens, (word, next) => {
    if (word === 'update') return next === 'set' ? 0 : 1;
    return (word === 'insert' || word === 'merge') && next === 'into' ? 2 : 0;
  });
}

export function tablesEmptied(tokens: readonly Token[]): string[] {
  return tablesAfter(tokens, (word, next) => {
    if (word === 'truncate') return 1;
    return (word === 'delete' && next === 'from') || (word === 'drop' && next === 'table') ? 2 : 0;
  });
}
