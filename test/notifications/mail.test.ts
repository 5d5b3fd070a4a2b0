import { randomBytes } from 'node:crypto';
import { inspect } from 'node:util';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Section } from '../../engine/config/section.ts';
import { readTransport } from '../../engine/notifications/mail-settings.ts';
import { load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';
import { makeCertificate, startSmtpReceiver, startTcpReceiver } from '../support/receivers.ts';
import { openChannel, outcome, SENT } from './open-channels.ts';

const FILES = {
  'mail/note.txt': '[(${payload.note})]',
  'mail/note.html': '<p th:utext="${payload.note}"></p><p>[(${payload.note})]</p>',
};

async function openMail(server, settings) {
  const { host, port, cert } = server;
  const channel = { type: 'mail', host, port, from: 'Dépôt <depot@corp.test>', to: 'ann@corp.test' };
  return openChannel(
    { ...channel, template: 'mail/note.txt', ...(cert && { trustStore: 'ca.pem' }), ...settings },
    { files: { ...FILES, ...(cert && { 'ca.pem': cert }) } },
  );
}

afterEach(() => vi.useRealTimers());

test('a mail arrives in UTF-8 with its subject and body rendered, and numbers exact', async () => {
  const server = await startSmtpReceiver();
  const { send } = await openMail(server, {
    to: 'ann@corp.test, "Ito, Ken" <ken@corp.test>',
    subject: '棚卸 [(${payload.sum})] for [(${event.app})][(${payload.gone})]',
  });
  expect(await send('{"sum": 9007199254740993.10, "gone": null, "note": "東京 & <co>"}')).toEqual(SENT);
  expect(server.mails).toMatchObject([
    {
      sender: 'depot@corp.test',
      recipients: ['ann@corp.test', 'ken@corp.test'],
      from: { name: 'Dépôt' },
      to: [{ address: 'ann@corp.test' }, { name: 'Ito, Ken' }],
      subject: '棚卸 9007199254740993.10 for depot',
      text: '東京 & <co>',
      messageId: '<e-1@corp.test>',
    },
  ]);
  expect(server.mails[0].raw).toContain('Content-Type: text/plain; charset=utf-8');
  await expect.poll(server.openConnections).toBe(0);
});

test('a mail without a subject has its source, and its template is read once', async () => {
  const server = await startSmtpReceiver();
  const { app, send } = await openMail(server);
  await send({ note: 'one' });
  app.write({ 'mail/note.txt': 'changed' });
  await send({ note: 'two' });
  expect(server.mails[1]).toMatchObject({ subject: 'stock.recount.tell', text: 'two\n' });
});

describe('payload text', () => {
  test('adds no markup to an HTML mail', async () => {
    const server = await startSmtpReceiver();
    await (await openMail(server, { template: 'mail/note.html' })).send({ note: '<img src=x>' });
    expect(server.mails[0].html.trim()).toBe('<p>&lt;img src=x&gt;</p><p>&lt;img src=x&gt;</p>');
    expect(server.mails[0].raw).toContain('Content-Type: text/html; charset=utf-8');
  });

  test.each(['\r\n', '\n', '\r', '\u2028', '\u0085'])('adds no header through a subject with %j', async (gap) => {
    const server = await startSmtpReceiver();
    const { send } = await openMail(server, { subject: '[(${payload.note})]' });
    await send({ note: `Hi${gap}Bcc: eve@corp.test${gap}${gap}Pay up` });
    expect(server.mails).toMatchObject([{ subject: 'Hi Bcc: eve@corp.test Pay up', recipients: ['ann@corp.test'] }]);
    expect(server.mails[0].raw.split('\r\n\r\n')[0]).not.toMatch(/^Bcc/m);
  });

  test('that looks like an encoded word stays text in a subject', async () => {
    const server = await startSmtpReceiver();
    const note = '=?utf-8?q?Hi=0D=0ABcc:_eve?=';
    await (await openMail(server, { subject: '[(${payload.note})]' })).send({ note });
    expect(server.mails[0].subject).toBe(note);
  });

  test('cannot end the message and start another', async () => {
    const server = await startSmtpReceiver();
    const lines = ['a', '.', 'MAIL FROM:<eve@corp.test>', 'RCPT TO:<eve@corp.test>', 'DATA', 'b', '.', 'c'];
    const { send } = await openMail(server);
    for (const gap of ['\r\n', '\n', '\r']) await send({ note: lines.join(gap) });
    expect(server.mails.map(({ text }) => text)).toEqual(Array(3).fill(`${lines.join('\n')}\n`));
    expect(server.mails.filter(({ raw }) => /[^\r]\n|\r[^\n]/.test(raw))).toEqual([]);
  });

  test('makes no line too long for a mail server', async () => {
    const server = await startSmtpReceiver();
    await (await openMail(server, { subject: '[(${payload.note})]' })).send({ note: 'x'.repeat(5000) });
    expect(server.mails[0]).toMatchObject({ subject: `${'x'.repeat(499)}…`, text: `${'x'.repeat(5000)}\n` });
    expect(server.mails[0].raw).not.toMatch(/.{999}/);
  });
});

describe("a payload's to", () => {
  test.each([
    ['bo@corp.test', ['bo@corp.test']],
    [" Bo <bo@corp.test>, o'neil+x@corp.test ", ['bo@corp.test', "o'neil+x@corp.test"]],
    [
      ['bo@corp.test', 'cy@corp.test', 'bo@corp.test'],
      ['bo@corp.test', 'cy@corp.test'],
    ],
    ['"eve@corp.test, x" <bo@corp.test>', ['bo@corp.test']],
    [null, ['ann@corp.test']],
  ])('of %j sends to %j', async (to, recipients) => {
    const server = await startSmtpReceiver();
    expect(await (await openMail(server)).send({ to })).toEqual(SENT);
    expect(server.mails[0].recipients).toEqual(recipients);
    expect([...new Set(server.mails[0].to.map(({ address }) => address))]).toEqual(recipients);
  });

  test('that is anything but plain addresses fails for good, unsent', async () => {
    const server = await startSmtpReceiver();
    const { send } = await openMail(server);
    for (const to of [
      'bo@corp.test\r\nBcc: eve@corp.test',
      'bo@corp.test eve@corp.test',
      'bo@corp.test <eve@corp.test>',
      'bo@corp.test(eve@corp.test)',
      'all: bo@corp.test, eve@corp.test;',
      'bo@corp.test> NOTIFY=SUCCESS',
      '"eve@corp.test"@corp.test',
      'eve%other.test@corp.test',
      'bo',
      '',
      ' '.repeat(30_000).padEnd(39_000, 'a'),
      [],
      7,
      { address: 'eve@corp.test' },
      Array.from({ length: 101 }, (_, i) => `u${i}@corp.test`),
    ])
      expect(outcome(await send({ to })), JSON.stringify(to)).toMatch(/^dead TQL-BATCH-5302/);
    expect(server.connections()).toBe(0);
  });

  test('is needed where the channel has none, and is not found through __proto__', async () => {
    const { send } = await openMail(await startSmtpReceiver(), { to: null });
    expect(outcome(await send('{"__proto__": {"to": "eve@corp.test"}}'))).toMatch(/^failed TQL-BATCH-5304/);
  });
});

test('an attachment follows the body byte for byte, up to the limit', async () => {
  const server = await startSmtpReceiver();
  const { send } = await openMail(server, { maxAttachmentBytes: 1000 });
  const bytes = Buffer.concat([Buffer.from('a\nb\r\n'), randomBytes(995)]);
  expect(await send({}, { attachment: { fileName: '請求"\r\nX-Evil: 1.csv', bytes } })).toEqual(SENT);
  const [{ raw, attachments }] = server.mails;
  expect(raw).toMatch(/multipart\/mixed.*text\/plain.*text\/csv/s);
  expect(raw).not.toMatch(/^X-Evil/m);
  expect(attachments.map(({ filename, content }) => [filename, Buffer.from(content)])).toEqual([
    ['請求" X-Evil: 1.csv', bytes],
  ]);
  const tooLarge = await send({}, { attachment: { fileName: 'a.csv', bytes: Buffer.alloc(1001) } });
  expect(outcome(tooLarge)).toMatch(/^failed TQL-BATCH-5304.*is 1000, and the attachment has 1001 bytes/);
});

describe('TLS', () => {
  const login = { username: 'depot', password: 'hunter2' };

  test.each([
    ['starttls', 'smtp'],
    ['implicit', 'smtps'],
  ])('of the kind %s is set up before the password is sent', async (tls, transport) => {
    const server = await startSmtpReceiver({ tls, password: 'hunter2' });
    expect(await (await openMail(server, { transport, ...login })).send()).toEqual(SENT);
    expect(server.logins).toEqual([{ ...login, isEncrypted: true }]);
    expect(server.mails).toMatchObject([{ isEncrypted: true }]);
    await expect.poll(server.openConnections).toBe(0);
  });

  test.each([
    ['starttls', 'smtp'],
    ['implicit', 'smtps'],
  ])(
    "of the kind %s refuses an unknown certificate and another host's, and does not fall back",
    async (tls, transport) => {
      const server = await startSmtpReceiver({ tls, certificate: makeCertificate('DNS:other.test') });
      const untrusting = await openMail(server, { transport, trustStore: null, ...login });
      expect(outcome(await untrusting.send())).toMatch(/^failed TQL-BATCH-5303.*self.signed.*trustStore/);
      expect(outcome(await (await openMail(server, { transport, ...login })).send())).toMatch(/does not match/);
      expect([server.logins, server.mails]).toEqual([[], []]);
    },
  );

  test.each([
    ['starttls', 'smtp'],
    ['implicit', 'smtps'],
  ])('of the kind %s can be interrupted at any moment, and leaves no connection', async (tls, transport) => {
    const server = await startSmtpReceiver({ tls });
    const { send } = await openMail(server, { transport });
    const results = await Promise.all(
      Array.from({ length: 80 }, (_, i) => send({}, { signal: AbortSignal.timeout(i * 5) })),
    );
    expect(results.map(outcome).filter((result) => !/^sent|interrupted/.test(result))).toEqual([]);
    expect(await send()).toEqual(SENT);
    await expect.poll(server.openConnections, { timeout: 10_000 }).toBe(0);
  });

  test('is left out where the channel says so', async () => {
    const server = await startSmtpReceiver({ tls: 'starttls' });
    await (await openMail(server, { startTls: false, trustStore: null })).send();
    expect(server.mails).toMatchObject([{ isEncrypted: false }]);
  });

  test('from the start has the port 465, and plain SMTP 25', async () => {
    const { config } = load(await createApp({ rootConfig: { a: { transport: 'smtps' }, b: {} } }));
    expect(['a', 'b'].map((key) => readTransport(new Section(config, [key])).port)).toEqual([465, 25]);
  });
});

test('a password that the server repeats is kept out of the error', async () => {
  const server = await startSmtpReceiver({ password: 'right' });
  const result = await (await openMail(server, { username: 'depot', password: 'hunter2' })).send();
  expect(outcome(result)).toMatch(/^failed TQL-BATCH-5303.*535 Wrong password \*\*\*/);
  expect(inspect(result, { depth: null })).not.toContain('hunter2');
});

test('a refused recipient fails the attempt by name, and the retry goes to that one alone', async () => {
  const server = await startSmtpReceiver({ refuse: (address) => address.startsWith('bo') && 450 });
  const { send } = await openMail(server, { to: ['ann@corp.test', 'bo@corp.test'] });
  expect(outcome(await send())).toMatch(/^failed TQL-BATCH-5303.*refused bo@corp.test \(450/);
  expect(outcome(await send())).toMatch(
    /^failed TQL-BATCH-5303.*450 Mailbox unavailable. All but bo@corp.test have it/,
  );
  server.refuse = undefined;
  expect(await send()).toEqual(SENT);
  expect(server.mails.map(({ recipients }) => recipients)).toEqual([['ann@corp.test'], ['bo@corp.test']]);
});

describe('a server that stalls', () => {
  function dripAfterGreeting(socket) {
    socket.resume().write('220 ready\r\n');
    const timer = setInterval(() => socket.write('250-wait\r\n'), 10);
    socket.on('close', () => clearInterval(timer));
  }

  test.each([
    ['in silence', 'smtp', undefined],
    ['in the TLS handshake', 'smtps', undefined],
    ['with an endless reply', 'smtp', dripAfterGreeting],
  ])('%s meets the connect timeout, and loses the connection', async (_, transport, serve) => {
    const server = await startTcpReceiver(serve);
    const { send } = await openMail(server, { transport, connectTimeout: '200ms' });
    expect(outcome(await send())).toMatch(/^failed TQL-BATCH-5303.*no connection within 200 ms/);
    await expect.poll(server.openConnections).toBe(0);
  });

  test('after the message is given up within two minutes, whatever the timeouts', async () => {
    const server = await startSmtpReceiver({ options: { onData: () => vi.advanceTimersByTime(119_000) } });
    const { send } = await openMail(server, { connectTimeout: '1h', requestTimeout: '1h' });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    expect(outcome(await send())).toMatch(/^failed TQL-BATCH-5303.*no complete answer/);
  });

  test('is left at once when the send is interrupted', async () => {
    const controller = new AbortController();
    const server = await startSmtpReceiver({ tls: 'starttls', options: { onRcptTo: () => controller.abort() } });
    const { send } = await openMail(server);
    expect(outcome(await send({}, { signal: controller.signal }))).toMatch(/^failed .*interrupted/);
    await expect.poll(server.openConnections).toBe(0);
  });
});

test.each([
  ['hangs up', (socket) => socket.destroy(), /closed|ECONNRESET/],
  ['is busy', (socket) => socket.end('421 Try later\r\n'), /421 Try later/],
  ['is no mail server', (socket) => socket.end('HTTP/1.1 400 Bad Request\r\n'), /Invalid greeting/],
])('a server that %s fails the attempt in its own words', async (_, serve, words) => {
  const result = outcome(await (await openMail(await startTcpReceiver(serve))).send());
  expect(result).toMatch(/^failed TQL-BATCH-5303/);
  expect(result).toMatch(words);
});
