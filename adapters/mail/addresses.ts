import { domainToASCII } from 'node:url';

export interface Mailbox {
  readonly name: string;
  readonly address: string;
}

export const MAX_RECIPIENTS = 100;
const MAX_LIST_LENGTH = 40_000;
const MAX_ADDRESS_LENGTH = 254;
const MAX_NAME_LENGTH = 200;

// Stricter than mail parsers, which find an address in almost anything: no groups, comments, routes or quoted local parts.
const ADDRESS = String.raw`[\p{L}\p{M}\p{N}#$&'*+/=?^_{|}~.-]+@[\p{L}\p{M}\p{N}_.-]+`;
const NAME = String.raw`"(?<quoted>[^"\\]*)" *|(?<plain>[^"\\<>@,;:]*)`;
const MAILBOX = new RegExp(`(?:(?<bare>${ADDRESS})|(?:${NAME})<(?<enclosed>${ADDRESS})>) *(?:,[, ]*|$)`, 'guy');

/** Reads `a@x, Name <b@x>, "Last, First" <c@x>`. Undefined unless all of the text is such a list. */
export function parseMailboxes(text: string): Mailbox[] | undefined {
  const list = text.trim();
  if (list.length > MAX_LIST_LENGTH || /[\p{Cc}\p{Zl}\p{Zp}]/u.test(list)) return undefined;
  const mailboxes: Mailbox[] = [];
  let read = 0;
  for (const { 0: whole, groups = {} } of list.matchAll(MAILBOX)) {
    const [local, domain = ''] = (groups.bare ?? groups.enclosed ?? '').split('@');
    const address = `${local}@${domainToASCII(domain)}`;
    const name = (groups.quoted ?? groups.plain ?? '').trim();
    if (address.endsWith('@') || address.length > MAX_ADDRESS_LENGTH || name.length > MAX_NAME_LENGTH) return undefined;
    mailboxes.push({ name, address });
    read += whole.length;
  }
  return read === list.length ? mailboxes : undefined;
}
