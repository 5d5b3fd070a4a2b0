// Mail and HTTP servers on loopback, each gone when its test ends.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';

const HOST = '127.0.0.1';

/** A new self-signed `{ key, cert }` in PEM. */
export function makeCertificate(names = `IP:${HOST}`) {
  const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=receiver -keyout -';
  const pem = execFileSync('openssl', [...command.split(' '), '-addext', `subjectAltName=${names}`], { stdio: 'pipe' });
  const [key, cert] = pem.toString().split(/(?=-----BEGIN CERTIFICATE)/);
  return { key, cert };
}

/** `close` must end TLS connections from the top: destroying the socket under a handshake crashes Node. */
async function listen(server, close) {
  let connections = 0;
  server.on('connection', () => {
    connections += 1;
  });
  await once(server.listen(0, HOST), 'listening');
  onTestFinished(close);
  const openConnections = promisify(server.getConnections.bind(server));
  return { host: HOST, port: server.address().port, connections: () => connections, openConnections };
}

/** A server that does with each connection what `serve` does: by default, reads and says nothing. */
export function startTcpReceiver(serve = (socket) => socket.resume()) {
  const sockets = [];
  const server = createTcpServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    serve(socket);
  });
  return listen(server, () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
}

/**
 * Keeps each request in `requests` as `{ method, url, headers, body }`. It answers with its `status`, which a test may
 * change, unless there is a `respond(response, request)`. With a `certificate` it speaks HTTPS.
 */
export async function startHttpReceiver({ status = 200, respond, certificate } = {}) {
  const receiver = { status, respond, requests: [] };
  async function serve(incoming, response) {
    const { method, url, headers } = incoming;
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return;
    const request = { method, url, headers, body: bytes.toString() };
    receiver.requests.push(request);
    if (receiver.respond) receiver.respond(response, request);
    else response.writeHead(receiver.status).end();
  }
  const server = certificate ? createHttpsServer(certificate, serve) : createHttpServer(serve);
  const listening = await listen(server, () => server.close().closeAllConnections());
  return Object.assign(receiver, listening, { url: `http${certificate ? 's' : ''}://${HOST}:${listening.port}` });
}

/**
 * Keeps each mail in `mails`: what postal-mime reads of it (`subject`, `text`, `html`, `headers`, `attachments`, …),
 * and `raw`, `sender`, `recipients` and `isEncrypted`. Attempts to log in are in `logins`.
 * - `tls`: 'starttls' or 'implicit'; the receiver's `cert` is then the one to trust.
 * - `password`: demands a login with it.
 * - `refuse(address)`: a reply code with which to refuse a recipient. A test may change it.
 * - `options`: for smtp-server.
 */
export async function startSmtpReceiver({
  tls,
  certificate = tls && makeCertificate(),
  password,
  refuse,
  options,
} = {}) {
  const receiver = { mails: [], logins: [], refuse, cert: certificate?.cert };
  const smtp = new SMTPServer({
    ...certificate,
    secure: tls === 'implicit',
    disabledCommands: tls ? [] : ['STARTTLS'],
    closeTimeout: 1,
    disableReverseLookup: true,
    authOptional: password === undefined,
    allowInsecureAuth: true,
    onAuth(given, session, done) {
      receiver.logins.push({ username: given.username, password: given.password, isEncrypted: session.secure });
      if (given.password === password) done(null, { user: given.username });
      else done(new Error(`Wrong password ${given.password}`));
    },
    onRcptTo({ address }, _, done) {
      const responseCode = receiver.refuse?.(address);
      done(responseCode ? Object.assign(new Error('Mailbox unavailable'), { responseCode }) : undefined);
    },
    async onData(stream, { envelope, secure }, done) {
      const [sender, ...recipients] = [envelope.mailFrom, ...envelope.rcptTo].map(({ address }) => address);
      const raw = await buffer(stream);
      const parsed = await PostalMime.parse(raw);
      receiver.mails.push({ ...parsed, raw: raw.toString(), sender, recipients, isEncrypted: secure });
      done();
    },
    ...options,
  });
  // A client that rejects the certificate is reported here.
  smtp.on('error', () => {});
  return Object.assign(receiver, await listen(smtp.server, () => smtp.close()));
}
