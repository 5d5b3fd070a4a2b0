import { parseJson, toJson } from './structured.ts';
import type { Exact, Value } from './value.ts';

export const MAX_JSON_DEPTH = 64;

const ZONED = /^(\d{4}-\d\d-\d\d) ([\d:]{8})(\.\d+)?([+-]\d\d)(:\d\d)?$/;

function isoText({ type, text }: Exact): string {
  if (type === 'timestamp') return text.replace(' ', 'T');
  const [, date, time, fraction = '', hours, minutes = ':00'] = (type === 'timestamptz' && ZONED.exec(text)) || [];
  // Only the whole seconds pass through a Date.
  return date ? `${new Date(`${date}T${time}${hours}${minutes}`).toISOString().slice(0, -5)}${fraction}Z` : text;
}

/** JSON for another program: numbers keep their digits, and times are ISO 8601, in UTC where they have a zone. */
export const toWireJson = (value: Value): string => toJson(value, isoText);

function isTooDeep(text: string): boolean {
  let isInString = false;
  for (let i = 0, depth = 0; i < text.length; i++) {
    const character = text[i];
    if (character === '\\') i += 1;
    else if (character === '"') isInString = !isInString;
    else if (isInString) continue;
    else if (character === '}' || character === ']') depth -= 1;
    else if ((character === '{' || character === '[') && ++depth > MAX_JSON_DEPTH) return true;
  }
  return false;
}

/** Reads another program's JSON. Throws a SyntaxError, also for one that is nested too deeply. */
export function fromWireJson(text: string): Value {
  if (text.length > MAX_JSON_DEPTH && isTooDeep(text))
    throw new SyntaxError(`it is nested more than ${MAX_JSON_DEPTH} levels deep`);
  return parseJson(text);
}
