import { keywordOf, type Token } from '../../adapters/sql/lexer.ts';
import { IDENTIFIER, parseExpression } from '../expressions/parse-expression.ts';
import { type Expression, type Path, pathsOf } from '../expressions/syntax.ts';
import type { Dummy } from './dummies.ts';

// Binds and remarks are both block comments. Taking a bind for a remark would run the dummy in silence, so a
// comment that stands where a value goes, and reads like one, is a bind, even if its name is unknown.

export interface CommentSite {
  readonly content: string;
  /** The SQL token before it in the same statement. Embedded text counts, as a comment. */
  readonly previous: Token | undefined;
  readonly dummy: Dummy['kind'];
  /** Whether a path leads to something of the file's. `row` and `batch` alone do not: they are everyday words. */
  isValue(path: Path): boolean;
}

/** `doubtful` is a remark that stands exactly where a bind would. */
export type Reading = Expression | 'remark' | 'doubtful';

const VALUE_FOLLOWS =
  /^(?:[-+*/%=<>(,|[~&^#@?:]|select|distinct|where|having|on|and|or|not|case|when|then|else|between|like|ilike|in|limit|offset|by|values|returning|zone)$/;
const COMPARISON = /^(?:[=<>]|like|ilike|between|in)$/;
const PATH = new RegExp(String.raw`(${IDENTIFIER})(?:\.(${IDENTIFIER}))?`, 'gu');
const LEADING_NAME = new RegExp(String.raw`^[-!(\s]*(${IDENTIFIER})(\(|\.\S|\.?\s*$|\s*[-+*/%=!<>&|?[])?`, 'u');

function tryToParse(content: string): Expression | undefined {
  try {
    return parseExpression(content);
  } catch {
    return undefined;
  }
}

/** Whether a comment that does not parse is an expression with a mistake in it, rather than prose. */
function isMeantAsCode({ content, isValue }: CommentSite, hasValue: boolean): boolean {
  const [, name = '', after] = LEADING_NAME.exec(content) ?? [];
  if (after !== undefined && isValue(after.startsWith('.') ? [name, ''] : [name])) return true;
  if (!hasValue) return false;
  if (/^(?:\(|\.\S)/.test(after ?? '')) return true;
  for (const [, root = '', member] of content.matchAll(PATH)) {
    if (member !== undefined && isValue([root, member])) return true;
  }
  return false;
}

export function readComment(site: CommentSite): Reading {
  const { content, previous, dummy, isValue } = site;
  if (!previous) return 'remark';
  const before = keywordOf(previous);
  const isValueSite = previous.kind === 'comment' || VALUE_FOLLOWS.test(before);
  const hasValue =
    dummy === 'literal' ||
    (dummy === 'signed' && (isValueSite || before === 'from')) ||
    (dummy === 'list' && before === 'in');

  const expression = tryToParse(content);
  if (!expression) {
    if ((hasValue || isValueSite) && isMeantAsCode(site, hasValue)) return parseExpression(content);
    const startsWithValue = isValue([LEADING_NAME.exec(content)?.[1] ?? '']);
    return hasValue && (COMPARISON.test(before) || startsWithValue) ? 'doubtful' : 'remark';
  }
  if (hasValue) return expression;

  const paths = pathsOf(expression);
  if (paths.some(isValue)) return isValueSite || dummy !== 'none' ? expression : 'remark';
  const isDotted = paths.some((path) => path.length > 1);
  const readsLikeBind = (paths.length > 0 && COMPARISON.test(before)) || (isDotted && dummy !== 'none');
  return isValueSite && readsLikeBind ? expression : 'remark';
}
