import { depthChange, keywordOf, type Token } from '../../adapters/sql/lexer.ts';

/** What follows a comment, and would be dropped if that is a bind. `end` is the index after it. */
export interface Dummy {
  readonly kind: 'literal' | 'signed' | 'list' | 'name' | 'none';
  readonly end: number;
}

const LITERAL_WORDS = /^(?:null|true|false|current_(?:date|time|timestamp)|localtime(?:stamp)?|sysdate|now)$/;
const LITERAL_PREFIXES = /^(?:date|time|timestamp|timestamptz|interval|uuid|jsonb?|numeric|decimal|n|x|b)$/;
const ZONE_WORDS = /^(?:with|without|time|zone)$/;
// A comment before one of these is a remark on what precedes it, or a bind whose dummy was left out.
const CLAUSE_WORDS =
  /^(?:select|insert|update|delete|merge|with|from|where|and|or|group|order|having|limit|union|join|on|set|values|as|is|in|then|when|else|end|returning)$/;

export function skipSpace(tokens: readonly Token[], from: number): number {
  let at = from;
  while (tokens[at]?.kind === 'space') at += 1;
  return at;
}

/** The index after the bracket that closes the one at `open`; undefined if none does. */
function endOfGroup(tokens: readonly Token[], open: number): number | undefined {
  let depth = 0;
  for (let at = open; at < tokens.length; at++) {
    depth += depthChange(tokens[at] as Token);
    if (depth === 0) return at + 1;
  }
  return undefined;
}

function afterWord(tokens: readonly Token[], at: number): Dummy {
  const word = keywordOf(tokens[at]);
  if (LITERAL_PREFIXES.test(word)) {
    let next = skipSpace(tokens, at + 1);
    while (ZONE_WORDS.test(keywordOf(tokens[next]))) next = skipSpace(tokens, next + 1);
    if (tokens[next]?.kind === 'string') return { kind: 'literal', end: next + 1 };
  }
  if (CLAUSE_WORDS.test(word)) return { kind: 'none', end: at };
  const bracket = keywordOf(tokens[at + 1]);
  const end = (bracket === '(' || bracket === '[' ? endOfGroup(tokens, at + 1) : undefined) ?? at + 1;
  return { kind: LITERAL_WORDS.test(word) || word === 'array' ? 'literal' : 'name', end };
}

/** Reads the dummy that starts at `from`. Undefined for a bracket that is never closed. */
export function readDummy(tokens: readonly Token[], from: number): Dummy | undefined {
  const at = skipSpace(tokens, from);
  const token = tokens[at];
  if (token?.kind === 'string' || token?.kind === 'number') return { kind: 'literal', end: at + 1 };
  if (token?.kind === 'quoted') return { kind: 'name', end: at + 1 };
  if (token?.kind === 'word') return afterWord(tokens, at);
  if (/^[+-]$/.test(keywordOf(token)) && tokens[at + 1]?.kind === 'number') return { kind: 'signed', end: at + 2 };
  if (keywordOf(token) !== '(') return { kind: 'none', end: from };
  const end = endOfGroup(tokens, at);
  return end === undefined ? undefined : { kind: 'list', end };
}
