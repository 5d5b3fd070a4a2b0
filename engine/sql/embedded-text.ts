import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { textOf } from '../../adapters/values/structured.ts';
import type { Value } from '../../adapters/values/value.ts';

const NEVER_SAFE = /['\\;\p{Cc}]|--|\/\*|\*\//u;
const SORT_KEY = /^ ?[\p{L}\p{N}_]+(?:\.[\p{L}\p{N}_]+)*(?: (?:asc|desc))?(?: nulls (?:first|last))?$/iu;
const ISO_DATE = /^\d{4}-\d\d-\d\d$/;

/**
 * A value as SQL text. One that an author listed under `enum` may be nearly anything. Any other has to be a name, a
 * number, a date or a sort order, which keeps out `1 or 1=1`.
 */
export function embeddedText(value: Value, isListed: boolean): string {
  const text = value === null ? '' : textOf(value);
  const isPlain = text === '' || ISO_DATE.test(text) || text.split(',').every((key) => SORT_KEY.test(key));
  if (NEVER_SAFE.test(text) || !(isListed || isPlain)) {
    throw new DaybookError(
      codes.unsafeEmbeddedValue,
      `${JSON.stringify(text.slice(0, 80))} may not become SQL text. Embed only names, numbers and sort orders; bind anything else.`,
    );
  }
  return text;
}
