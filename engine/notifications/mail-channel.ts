import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { MAX_RECIPIENTS, type Mailbox, parseMailboxes } from '../../adapters/mail/addresses.ts';
import { compose, type Mail } from '../../adapters/mail/compose.ts';
import { submit } from '../../adapters/mail/smtp.ts';
import { isList, type Value } from '../../adapters/values/value.ts';
import type { Findings } from '../app/findings.ts';
import { attemptIfSet } from '../config/lint-outbound-http.ts';
import type { Section } from '../config/section.ts';
import { Template } from '../templates/template.ts';
import { lintTemplate, templateSetting, variablesOf } from './channel-templates.ts';
import {
  ADDRESS_SYNTAX,
  readHost,
  readLogin,
  readMaxAttachmentBytes,
  readRecipients,
  readSender,
  readSmtpServer,
  readTimeouts,
  readTransport,
} from './mail-settings.ts';
import type { Channel, Notification, SendResult } from './notification.ts';

const MAX_PARTLY_SENT = 1000;

function payloadRecipients(to: Value): Mailbox[] {
  const lists = (isList(to) ? to : [to]).map((text) => (typeof text === 'string' ? parseMailboxes(text) : undefined));
  const mailboxes = lists.flatMap((list) => list ?? []);
  if (!lists.includes(undefined) && mailboxes.length > 0 && mailboxes.length <= MAX_RECIPIENTS) return mailboxes;
  throw new DaybookError(
    codes.badNotification,
    `The payload's 'to' must be 1 to ${MAX_RECIPIENTS} addresses, ${ADDRESS_SYNTAX}.`,
  );
}

export class MailChannel implements Channel {
  readonly #section: Section;
  readonly #folder: AppFolder;
  readonly #subject: () => Template | undefined;
  /** By notification, who has it already, so that retrying for one refused address does not pester the others. */
  readonly #reached = new Map<string, readonly string[]>();
  #compiled: { path: string; template: Template } | undefined;

  constructor(section: Section, folder: AppFolder) {
    this.#section = section;
    this.#folder = folder;
    this.#subject = templateSetting(section, 'subject');
  }

  lint(findings: Findings): void {
    const section = this.#section;
    for (const read of [readHost, readTransport, readLogin, readTimeouts, readSender, readMaxAttachmentBytes])
      attemptIfSet<unknown>(findings, () => read(section));
    if (attemptIfSet(findings, () => readRecipients(section))?.length === 0)
      findings.add('warning', section.error('to', "is not set, so every payload needs a 'to'", codes.badMail));
    for (const template of [this.#subject, () => this.#body()]) lintTemplate(template, findings);
  }

  async send(notification: Notification, signal: AbortSignal): Promise<SendResult> {
    const { id } = notification;
    const mail = this.#write(notification);
    const server = readSmtpServer(this.#section, this.#folder);
    const reached = this.#reached.get(id) ?? [];
    const to = [...new Set(mail.to.map(({ address }) => address))].filter((address) => !reached.includes(address));
    const envelope = { from: mail.from.address, to };
    const refusals =
      to.length === 0
        ? []
        : await submit(server, envelope, await compose(mail), signal).catch((error: unknown) => {
            if (reached.length === 0 || !(error instanceof DaybookError)) throw error;
            throw new DaybookError(error.code, `${error.text} All but ${to.join(', ')} have it already.`);
          });
    this.#reached.delete(id);
    const [first] = refusals;
    if (!first) return { kind: 'sent' };

    const refused = refusals.map(({ address }) => address);
    this.#reached.set(id, [...reached, ...to.filter((address) => !refused.includes(address))]);
    const [oldest = id] = this.#reached.keys();
    if (this.#reached.size > MAX_PARTLY_SENT) this.#reached.delete(oldest);
    throw new DaybookError(
      codes.deliveryRefused,
      `${server.host} refused ${refused.join(', ')} (${first.reply}). The other recipients have the mail.`,
    );
  }

  #write(notification: Notification): Mail {
    const section = this.#section;
    const { id, source, attachment } = notification;
    const variables = variablesOf(notification);
    const given = Object.hasOwn(variables.payload, 'to') ? (variables.payload.to ?? null) : null;
    const to = given === null ? readRecipients(section) : payloadRecipients(given);
    if (to.length === 0) throw section.error('to', "is not set, and the payload has no 'to'", codes.badMail);
    const maxBytes = readMaxAttachmentBytes(section);
    if (attachment && attachment.bytes.length > maxBytes) {
      const problem = `is ${maxBytes}, and the attachment has ${attachment.bytes.length} bytes`;
      throw section.error('maxAttachmentBytes', problem, codes.badMail);
    }
    const template = this.#body();
    const subject = this.#subject()?.render(variables).trim() || source;
    const body = template.render(variables);
    return { id, from: readSender(section), to, subject, body, isHtml: template.isHtml, attachment };
  }

  #body(): Template {
    const path = this.#section.required('template');
    if (this.#compiled?.path === path) return this.#compiled.template;
    const template = Template.load(this.#folder, path);
    if (!template)
      throw this.#section.error('template', `names '${path}', which is not a file inside the app`, codes.badMail);
    this.#compiled = { path, template };
    return template;
  }
}
