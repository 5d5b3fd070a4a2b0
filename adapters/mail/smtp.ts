import { connect } from 'node:net';
import type SMTPConnection from 'nodemailer/lib/smtp-connection';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';
import { isLoopback } from '../network/loopback.ts';

const MAX_REPLY_LENGTH = 300;

export interface SmtpServer {
  readonly host: string;
  readonly port: number;
  /** `starttls` upgrades the connection if the server offers to. */
  readonly tls: 'implicit' | 'starttls' | 'none';
  /** PEM certificates to trust in place of Node's. */
  readonly trusted: string | undefined;
  readonly login: { readonly username: string; readonly password: string } | undefined;
  readonly allowsInsecureAuth: boolean;
  /** Until the server has greeted and TLS is set up. */
  readonly connectTimeoutMs: number;
  /** For the whole conversation. */
  readonly requestTimeoutMs: number;
}

export interface Envelope {
  readonly from: string;
  readonly to: readonly string[];
}

/** A recipient that the server refused while it took the mail for others. */
export interface Refusal {
  readonly address: string;
  readonly reply: string;
}

/** A server's words, without the password in any form that it was sent in. */
function quoted(reply: string, { login }: SmtpServer): string {
  const sent = login ? [`\0${login.username}\0${login.password}`, login.password] : [];
  const secrets = [...sent.map((text) => Buffer.from(text).toString('base64')), ...sent];
  return secrets
    .reduce((safe, secret) => safe.replaceAll(secret, '***'), reply)
    .replace(/[\p{Cc}\s]+/gu, ' ')
    .slice(0, MAX_REPLY_LENGTH)
    .trim();
}

async function logIn(connection: SMTPConnection, { host, login, allowsInsecureAuth }: SmtpServer): Promise<void> {
  if (!login) return;
  if (!connection.secure && !isLoopback(host) && !allowsInsecureAuth) {
    throw new DaybookError(
      codes.secretInClear,
      `The connection to ${host} is not encrypted, so the password was not sent. ` +
        'Use STARTTLS or transport: smtps, or set allowInsecureAuth: true on the channel.',
    );
  }
  if (!connection.allowsAuth) return;
  await new Promise((resolve, reject) =>
    connection.login({ user: login.username, pass: login.password }, (error) =>
      error ? reject(error) : resolve(true),
    ),
  );
}

function transmit(connection: SMTPConnection, { from, to }: Envelope, message: Buffer): Promise<Refusal[]> {
  return new Promise((resolve, reject) =>
    connection.send({ from, to: [...to], size: message.length }, message, (error, info) => {
      if (error) return reject(error);
      const refused = info?.rejectedErrors ?? [];
      resolve(refused.map(({ recipient = '', response = '' }) => ({ address: recipient, reply: response })));
    }),
  );
}

/** Hands one message over, on a connection of its own. Rejects with a coded error, or with the signal's reason. */
export async function submit(
  server: SmtpServer,
  envelope: Envelope,
  message: Buffer,
  signal: AbortSignal,
): Promise<Refusal[]> {
  const { default: Connection } = await import('nodemailer/lib/smtp-connection');
  signal.throwIfAborted();
  const { host, port, connectTimeoutMs, requestTimeoutMs } = server;
  // nodemailer's transports take no signal and time only silences, so the socket and the deadlines are kept here.
  const socket = connect({ host, port, autoSelectFamily: true });
  const connection = new Connection({
    connection: socket,
    host,
    port,
    secure: server.tls === 'implicit',
    ignoreTLS: server.tls === 'none',
    tls: server.trusted === undefined ? {} : { ca: server.trusted },
    greetingTimeout: requestTimeoutMs,
    socketCloseTimeout: 0,
  });

  let fail: (reason: unknown) => void = () => {};
  const failure = new Promise<never>((_, reject) => {
    fail = reject;
  });
  const abort = (): void => fail(signal.reason);
  const connecting = setTimeout(fail, connectTimeoutMs, `no connection within ${connectTimeoutMs} ms`);
  const answering = setTimeout(fail, requestTimeoutMs, `no complete answer within ${requestTimeoutMs} ms`);
  signal.addEventListener('abort', abort);
  socket.on('error', fail);
  connection.on('error', fail);

  let isHandedOver = false;
  async function converse(): Promise<Refusal[]> {
    await new Promise((resolve) => socket.once('connect', resolve));
    isHandedOver = true;
    await new Promise((resolve, reject) => connection.connect((error) => (error ? reject(error) : resolve(true))));
    clearTimeout(connecting);
    await logIn(connection, server);
    const refusals = await transmit(connection, envelope, message);
    connection.quit();
    return refusals.map(({ address, reply }) => ({ address, reply: quoted(reply, server) }));
  }

  try {
    return await Promise.race([converse(), failure]);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof DaybookError) throw error;
    const reason = quoted(messageOf(error), server);
    const advice = /certificate/i.test(reason) ? " For a private authority, set the channel's trustStore." : '';
    throw new DaybookError(codes.deliveryRefused, `The mail was not taken by ${host}:${port}: ${reason}.${advice}`);
  } finally {
    clearTimeout(connecting);
    clearTimeout(answering);
    signal.removeEventListener('abort', abort);
    connection.close();
    // nodemailer closes the TLS layer if there is one. Destroying the socket under a handshake can crash Node.
    if (!isHandedOver) socket.destroy();
  }
}
