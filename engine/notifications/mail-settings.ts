import { resolve } from 'node:path';
import { codes } from '../../adapters/errors/codes.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { readText } from '../../adapters/files/read-text.ts';
import { MAX_RECIPIENTS, type Mailbox, parseMailboxes } from '../../adapters/mail/addresses.ts';
import type { SmtpServer } from '../../adapters/mail/smtp.ts';
import type { Section } from '../config/section.ts';
import { LONGEST_SEND_MS } from './notification.ts';

export const ADDRESS_SYNTAX = 'such as ann@example.com or Ann <ann@example.com>';

export function readHost(section: Section): string {
  const host = section.required('host');
  if (/[\s/@]|^[^:]*:\d*$/.test(host)) throw section.error('host', 'must be a host alone, without scheme or port');
  return host;
}

export function readTransport(section: Section): Pick<SmtpServer, 'port' | 'tls'> {
  const { config } = section;
  const isImplicit =
    section.optional('transport') !== undefined &&
    section.oneOf('transport', ['smtp', 'smtps'], codes.badMail) === 'smtps';
  const port = config.integer(section.key('port'), isImplicit ? 465 : 25, 1);
  if (port > 65_535) throw section.error('port', 'must be at most 65535', codes.badValue);
  const upgrade = config.boolean(section.key('startTls'), true) ? 'starttls' : 'none';
  return { port, tls: isImplicit ? 'implicit' : upgrade };
}

export function readLogin(section: Section): Pick<SmtpServer, 'login' | 'allowsInsecureAuth'> {
  const allowsInsecureAuth = section.config.boolean(section.key('allowInsecureAuth'), false);
  const [username, password] = [section.optional('username'), section.config.text(section.key('password'))];
  if (username && password) return { login: { username, password }, allowsInsecureAuth };
  if (!username && !password) return { login: undefined, allowsInsecureAuth };
  throw section.error(username ? 'password' : 'username', 'is not set, and a login needs both username and password');
}

export function readTimeouts(section: Section): Pick<SmtpServer, 'connectTimeoutMs' | 'requestTimeoutMs'> {
  return {
    connectTimeoutMs: section.timeout('connectTimeout', 20_000),
    requestTimeoutMs: Math.min(section.timeout('requestTimeout', 60_000), LONGEST_SEND_MS),
  };
}

function readTrustStore(section: Section, folder: AppFolder): string | undefined {
  const path = section.optional('trustStore');
  const pem = path && readText(resolve(folder.home, path), path, 1);
  if (pem === undefined || pem.includes('-----BEGIN CERTIFICATE-----')) return pem;
  throw section.error('trustStore', 'must name a file of PEM certificates', codes.badMail);
}

export function readSmtpServer(section: Section, folder: AppFolder): SmtpServer {
  return {
    host: readHost(section),
    ...readTransport(section),
    ...readLogin(section),
    ...readTimeouts(section),
    trusted: readTrustStore(section, folder),
  };
}

export function readSender(section: Section): Mailbox {
  const [from, another] = parseMailboxes(section.required('from')) ?? [];
  if (!from || another) throw section.error('from', `must be one address, ${ADDRESS_SYNTAX}`, codes.badMail);
  return from;
}

export function readRecipients(section: Section): Mailbox[] {
  const key = section.key('to');
  const { config } = section;
  // A single text is not split here, since a quoted name may have a comma in it.
  const texts = Array.isArray(config.raw(key)) ? config.list(key) : [config.text(key)];
  const mailboxes = parseMailboxes(texts?.filter(Boolean).join(',') ?? '');
  if (mailboxes && mailboxes.length <= MAX_RECIPIENTS) return mailboxes;
  const problem = `must be up to ${MAX_RECIPIENTS} addresses, ${ADDRESS_SYNTAX}, with commas between them`;
  throw section.error('to', problem, codes.badMail);
}

export function readMaxAttachmentBytes(section: Section): number {
  return section.config.integer(section.key('maxAttachmentBytes'), 10 * 2 ** 20, 0);
}
