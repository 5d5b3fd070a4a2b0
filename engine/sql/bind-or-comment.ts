import { keywordOf, type Token } from '../../adapters/sql/lexer.ts';
import { functions } from '../expressions/functions.ts';
import { IDENTIFIER, parseExpression } from '../expressions/parse-expression.ts';
import { type Expression, pathsOf } from '../expressions/syntax.ts';
import type { Dummy } from './dummies.ts';

// Binds and remarks are both block comments. Taking a bind for a remark would run the dummy in silence, so a
// comment that stands where a value goes, and reads like one, is a bind, even if its name is unknown.

export interface CommentSite {
  readonly content: string;
  /** The SQL token before it in the same statement. A directive counts, as a comment. */
  readonly previous: Token | undefined;
  readonly dummy: Dummy['kind'];
  isKnown(name: string): boolean;
}

/** `doubtful` is a remark that stands exactly where a bind would. */
export type Reading = Expression | 'remark' | 'doubtful';

const VALUE_FOLLOWS =
  /^(?:[-+*/%=<>(,|[]|select|where|and|or|not|when|then|else|between|like|ilike|in|limit|offset|by|values)$/;
const COMPARISON = /^(?:[=<>]|like|ilike|between|in)$/;
const LEADING_NAME = new RegExp(String.raw`^[!(\s]*(${IDENTIFIER})(\(|\.\S|\.?\s*$|\s*[-+*/%=!<>&|])`, 'u');

function tryToParse(content: string): Expression | undefined {
  try {
    return parseExpression(content);
  } catch {
    return undefined;
  }
}

export function readComment({ content, previous, dummy, isKnown }: CommentSite): Reading {
  if (!previous) return 'remark';
  const before = keywordOf(previous);
  const isValueSite = previous.kind === 'comment' || VALUE_FOLLOWS.test(before);
  const hasValue = dummy === 'literal' || (dummy === 'signed' && isValueSite) || (dummy === 'list' && before === 'in');

  const expression = tryToParse(content);
  if (!expression) {
    const [, name = '', after] = LEADING_NAME.exec(content) ?? [];
    const isCode =
      after === '(' ? functions.has(name) || hasValue : isKnown(name) || (hasValue && after?.startsWith('.'));
    if (isCode && (hasValue || isValueSite)) return parseExpression(content);
    return hasValue && COMPARISON.test(before) ? 'doubtful' : 'remark';
  }
  if (hasValue) return expression;

  const paths = pathsOf(expression);
  const namesKnown = paths.some(([root = '']) => isKnown(root));
  const isDotted = paths.some((path) => path.length > 1);
  if (isValueSite)
    return namesKnown || (paths.length > 0 && COMPARISON.test(before)) || (isDotted && dummy !== 'none')
      ? expression
      : 'remark';
  return namesKnown && isDotted && dummy !== 'none' ? expression : 'remark';
}
