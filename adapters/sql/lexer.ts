import { codes } from '../errors/codes.ts';
import { DaybookError, type Place } from '../errors/daybook-error.ts';

export type TokenKind = 'space' | 'remark' | 'comment' | 'string' | 'quoted' | 'word' | 'number' | 'symbol' | 'bind';

export interface Token {
  /** A `remark` runs to the end of its line, a `comment` is a block, and `quoted` is a quoted identifier. */
  readonly kind: TokenKind;
  readonly text: string;
  readonly line: number;
  readonly column: number;
}

/** How one database quotes. All three expressions are sticky. */
export interface SqlSyntax {
  readonly string: RegExp;
  readonly quotedIdentifier: RegExp;
  /** Matches where either of the two begins, so that one left open can be reported. */
  readonly opening: RegExp;
  readonly nestedComments: boolean;
}

const PLAIN_TOKENS: readonly (readonly [TokenKind, RegExp])[] = [
  ['space', /\s+/y],
  ['remark', /--[^\r\n]*/y],
  ['word', /[\p{L}_][\p{L}\p{M}\p{N}_$]*/uy],
  ['number', /0[box][\da-f_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:e[+-]?\d+)?/iy],
  ['symbol', /\$\d+|./suy],
];

function matchAt(pattern: RegExp, text: string, offset: number): number | undefined {
  pattern.lastIndex = offset;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

function endOfComment(text: string, offset: number, nested: boolean): number | undefined {
  const marks = nested ? /\/\*|\*\//g : /\*\//g;
  marks.lastIndex = offset + 2;
  for (let depth = 1, mark = marks.exec(text); mark; mark = marks.exec(text)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return undefined;
}

/** The kind of the token at `offset` and where it ends; a comment or quote that is never closed has no end. */
function scan(text: string, offset: number, syntax: SqlSyntax): [TokenKind, number | undefined] {
  if (text.startsWith('/*', offset)) return ['comment', endOfComment(text, offset, syntax.nestedComments)];
  if (matchAt(syntax.opening, text, offset) !== undefined) {
    const end = matchAt(syntax.quotedIdentifier, text, offset);
    return end === undefined ? ['string', matchAt(syntax.string, text, offset)] : ['quoted', end];
  }
  for (const [kind, pattern] of PLAIN_TOKENS) {
    const end = matchAt(pattern, text, offset);
    if (end !== undefined) return [kind, end];
  }
  return ['symbol', text.length];
}

/** A name of millions of letters exhausts the stack of a regular expression. */
function scanSafely(text: string, offset: number, syntax: SqlSyntax): [TokenKind, number | undefined] {
  try {
    return scan(text, offset, syntax);
  } catch (error) {
    if (error instanceof RangeError) return ['word', undefined];
    throw error;
  }
}

const UNFINISHED: Readonly<Partial<Record<TokenKind, string>>> = {
  comment: 'The comment that starts here is never closed.',
  word: 'The text that starts here is too long to read as one piece.',
};

/** Cuts SQL into tokens whose texts, joined, are the SQL again. */
export function* lex(text: string, syntax: SqlSyntax, file = ''): Generator<Token> {
  let line = 1;
  let lineStart = 0;
  for (let offset = 0; offset < text.length; ) {
    const column = offset - lineStart + 1;
    const [kind, end] = scanSafely(text, offset, syntax);
    if (end === undefined) {
      const problem = UNFINISHED[kind] ?? 'The quoted text that starts here is never closed.';
      const place: Place = { file, line, column };
      throw new DaybookError(codes.templateSyntax, problem, { place });
    }
    const token: Token = { kind, text: text.slice(offset, end), line, column };
    yield token;
    for (let i = token.text.indexOf('\n'); i >= 0; i = token.text.indexOf('\n', i + 1)) {
      line += 1;
      lineStart = offset + i + 1;
    }
    offset = end;
  }
}

export function isSignificant({ kind }: Token): boolean {
  return kind !== 'space' && kind !== 'remark' && kind !== 'comment';
}

/** A word in lower case or a symbol as it is; empty for anything else, so that `'commit'` is no keyword. */
export function keywordOf(token: Token | undefined): string {
  if (token?.kind === 'word') return token.text.toLowerCase();
  return token?.kind === 'symbol' ? token.text : '';
}

/** The name that an identifier stands for, with unquoted ones in lower case. */
export function identifierOf(token: Token | undefined): string | undefined {
  if (token?.kind === 'word') return token.text.toLowerCase();
  return token?.kind === 'quoted' ? token.text.slice(1, -1).replaceAll('""', '"') : undefined;
}

/** How a token changes the depth of brackets. */
export function depthChange(token: Token): number {
  if (token.kind !== 'symbol') return 0;
  if (token.text === '(' || token.text === '[') return 1;
  return token.text === ')' || token.text === ']' ? -1 : 0;
}

/** The significant tokens outside all brackets. */
export function topLevel(tokens: readonly Token[]): Token[] {
  let depth = 0;
  return tokens.filter((token) => {
    const change = depthChange(token);
    depth += change;
    return depth === 0 && change === 0 && isSignificant(token);
  });
}
