import type { Mailbox } from './addresses.ts';

const MAX_SUBJECT_LENGTH = 500;

export interface Attachment {
  readonly fileName: string;
  /** Follows from the file name if absent. */
  readonly contentType?: string | undefined;
  readonly bytes: Uint8Array;
}

export interface Mail {
  /** The same for every attempt, so that a mailbox can tell a repeat. */
  readonly id: string;
  readonly from: Mailbox;
  readonly to: readonly Mailbox[];
  readonly subject: string;
  readonly body: string;
  readonly isHtml: boolean;
  readonly attachment?: Attachment | undefined;
}

const oneLine = (text: string): string => text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ').trim();

/** Servers refuse a header line of 1,000 bytes, and one long word cannot be folded. */
function subjectLine(subject: string): string {
  const line = oneLine(subject);
  return (line.length > MAX_SUBJECT_LENGTH ? `${line.slice(0, MAX_SUBJECT_LENGTH - 1)}…` : line).toWellFormed();
}

/** The mail as MIME. */
export async function compose({ id, from, to, subject, body, isHtml, attachment }: Mail): Promise<Buffer> {
  const { default: MailComposer } = await import('nodemailer/lib/mail-composer');
  const { encodeWord } = await import('nodemailer/lib/mime-funcs');
  const line = subjectLine(subject);
  const composer = new MailComposer({
    messageId: `<${id.replace(/[^\w-]/g, '_')}@${from.address.split('@')[1]}>`,
    from,
    to: [...to],
    // nodemailer passes on what looks like an encoded word, which a reader would decode, line breaks and all.
    subject: line.includes('=?') ? encodeWord(line, 'B', 52) : line,
    // Keeps out-of-office replies away.
    headers: { 'Auto-Submitted': 'auto-generated' },
    // An empty body would be left out, and an attachment would take its place.
    [isHtml ? 'html' : 'text']: body.replace(/\r\n?/g, '\n') || '\n',
    attachments: attachment && [
      {
        filename: oneLine(attachment.fileName),
        contentType: attachment.contentType && oneLine(attachment.contentType),
        content: Buffer.from(attachment.bytes),
        contentDisposition: 'attachment',
        // Any other encoding lets line ends be rewritten.
        contentTransferEncoding: 'base64',
      },
    ],
    disableFileAccess: true,
    disableUrlAccess: true,
  });
  return composer.compile().build();
}
