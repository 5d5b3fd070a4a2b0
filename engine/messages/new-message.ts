import { v7 as timeOrderedId } from 'uuid';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { MAX_KEY_LENGTH, MAX_PAYLOAD_BYTES } from '../../adapters/store/messages/limits.ts';
import { opened, textOf } from '../../adapters/values/structured.ts';
import { Exact, type Value, type ValueMap } from '../../adapters/values/value.ts';
import { toWireJson } from '../../adapters/values/wire-json.ts';
import { midnightOf } from '../../streams/time/dates.ts';
import { instantReaching } from '../../streams/time/wall-clock.ts';
import { describeValue } from '../expressions/arithmetic.ts';
import { readIsoDate } from '../inputs/business-date.ts';

// The parts of a message, checked before it reaches the outbox.

const MOMENT =
  /^(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?) ?(Z|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)?)?$/i;

/** Ids that rise with time keep their index small and warm. */
export const newMessageId = (): string => timeOrderedId();

/** A key, recipient or the like as text. Undefined for null. */
export function keyText(given: Value, what: string): string | undefined {
  const value = opened(given);
  if (value === null) return undefined;
  const text = textOf(value);
  const isSingle = typeof value !== 'object' || value instanceof Exact;
  if (isSingle && text.length <= MAX_KEY_LENGTH && text.isWellFormed() && !text.includes('\0')) return text;
  throw new DaybookError(
    codes.badMessage,
    `The ${what} must be one value of at most ${MAX_KEY_LENGTH} characters, without NUL, and is ${describeValue(value)}.`,
  );
}

export function payloadText(payload: ValueMap): string {
  const json = toWireJson(payload);
  const bytes = Buffer.byteLength(json);
  if (bytes <= MAX_PAYLOAD_BYTES) return json;
  throw new DaybookError(
    codes.badMessage,
    `The payload has ${bytes} bytes, and the limit is ${MAX_PAYLOAD_BYTES}. Send a reference to the data instead.`,
  );
}

/** A date, or a time with no offset, is taken to be in `zone`. Undefined for null. */
export function instantText(given: Value, zone: string): string | undefined {
  const value = opened(given);
  if (value === null) return undefined;
  const [text, date = '', time = '00:00', offset] = MOMENT.exec(textOf(value).trim()) ?? [];
  if (!readIsoDate(date)) {
    const problem = `deliverAt must be a date or a time such as 2027-01-31T09:00:00Z, and is ${describeValue(value)}.`;
    throw new DaybookError(codes.badSchedule, problem);
  }
  if (offset) return text;
  return new Date(instantReaching(midnightOf(date) + Date.parse(`1970-01-01T${time}Z`), zone)).toISOString();
}
