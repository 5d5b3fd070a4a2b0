import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Attachment } from '../../adapters/mail/compose.ts';
import { parseJson } from '../../adapters/values/structured.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import type { Findings } from '../app/findings.ts';
import { isMapping } from '../app/yaml-document.ts';

/** No timeout of a channel is longer. With the time that rendering may take, a send ends within two minutes. */
export const LONGEST_SEND_MS = 100_000;

export interface Notification {
  id: string;
  app: string;
  source: string;
  channel: string;
  tenant?: string;
  recipient?: string;
  payloadJson: string;
  /** For a mail channel. */
  attachment?: Attachment;
}

export interface InboxMessage {
  title: string;
  body: string | undefined;
}

export type SendResult =
  | { kind: 'sent' }
  /** For the caller to store together with its acknowledgement. */
  | { kind: 'inbox'; message: InboxMessage }
  /** Nothing was tried, because the host's breaker is open. */
  | { kind: 'deferred'; retryAfterMs: number; error: DaybookError }
  /** Permanent only if the notification itself is at fault, so that not even a deploy can heal it. */
  | { kind: 'failed'; error: DaybookError; isPermanent: boolean };

export interface Channel {
  lint(findings: Findings): void;
  send(notification: Notification, signal: AbortSignal): Promise<SendResult>;
}

function readObject(json: string, parse: (text: string) => unknown): unknown {
  let payload: unknown;
  try {
    payload = parse(json);
  } catch {
    // The parser's message would quote the payload.
    throw new DaybookError(codes.badNotification, 'The payload is not JSON, or is nested too deeply to read.');
  }
  if (isMapping(payload) && json.trimStart().startsWith('{')) return payload;
  throw new DaybookError(codes.badNotification, 'The payload is not a JSON object.');
}

export function payloadOf({ payloadJson }: Notification): ValueMap {
  return readObject(payloadJson, parseJson) as ValueMap;
}

/** The payload's own text without the spaces that a database adds, so no number or key is rewritten. */
export function compactPayload({ payloadJson }: Notification): string {
  readObject(payloadJson, JSON.parse);
  let isInString = false;
  return payloadJson.replace(/\\.|"|[ \t\r\n]+/g, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' ? token : '';
  });
}
