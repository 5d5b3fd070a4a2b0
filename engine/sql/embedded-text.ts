import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { textOf } from '../../adapters/values/structured.ts';
import type { Value } from '../../adapters/values/value.ts';

const MAX_LENGTH = 1000;
const NEVER_SAFE = /['\\;\p{Cc}]|--|\/\*|\*\//u;
const SORT_KEY = /^ ?[\p{L}\p{N}_]+(?:\.[\p{L}\p{N}_]+)*(?: (?:asc|desc))?(?: nulls (?:first|last))?$/iu;
const NUMBER_OR_DATE = /^(?:-?\d+(?:\.\d+)?|\d{4}-\d\d-\d\d)$/;

function isPlain(text: string): boolean {
  if (text.length > MAX_LENGTH) return false;
  return text === '' || NUMBER_OR_DATE.test(text) || text.split(',').every((key) => SORT_KEY.test(key));
}

/**
 * A value as SQL text. One that an author listed under `enum` may be nearly anything. Any other has to be a name, a
 * number, a date or a sort order, which keeps out `1 or 1=1`.
 */
export function embeddedText(value: Value, isListed: boolean): string {
  const text = value === null ? '' : textOf(value);
  if (NEVER_SAFE.test(text) || !(isListed || isPlain(text))) {
    throw new DaybookError(
      codes.unsafeEmbeddedValue,
      `${JSON.stringify(text.slice(0, 80))} may not become SQL text. Embed only names, numbers and sort orders; bind anything else.`,
    );
  }
  return text;
}

/** Joins the pieces of embedded text so that a minus sign never meets another, which would start a remark. */
export function joinEmbedded(pieces: readonly string[]): string {
  // The file's SQL before the first piece may end in one.
  let mayFollowMinus = true;
  let text = '';
  for (const piece of pieces.filter(Boolean)) {
    text += mayFollowMinus && piece.startsWith('-') ? ` ${piece}` : piece;
    mayFollowMinus = piece.endsWith('-');
  }
  return text;
}
