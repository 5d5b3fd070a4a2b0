import { expect, test, vi } from 'vitest';
import { startHttpReceiver, startSmtpReceiver } from '../support/receivers.ts';
import { openChannel, outcome, SENT } from './open-channels.ts';

// The receivers pass for other machines.
vi.mock('../../adapters/network/loopback.ts', () => ({ isLoopback: () => false }));

async function sendMail({ host, port, cert = '' }, settings) {
  const channel = { type: 'mail', host, port, from: 'a@corp.test', to: 'b@corp.test', template: 'a.txt' };
  const files = { 'a.txt': 'Hello', 'ca.pem': cert };
  return (await openChannel({ ...channel, username: 'a', password: 'hunter2', ...settings }, { files })).send();
}

test('a mail password goes to another machine in clear only if the channel says so', async () => {
  const server = await startSmtpReceiver({ password: 'hunter2' });
  expect(outcome(await sendMail(server))).toMatch(/^failed TQL-SEC-7030.*allowInsecureAuth/);
  expect([server.logins, server.mails]).toEqual([[], []]);
  expect(await sendMail(server, { allowInsecureAuth: true })).toEqual(SENT);
});

test('a mail password goes to another machine over STARTTLS, and turning that off does not expose it', async () => {
  const server = await startSmtpReceiver({ tls: 'starttls', password: 'hunter2' });
  expect(outcome(await sendMail(server, { startTls: false }))).toMatch(/^failed TQL-SEC-7030/);
  expect(await sendMail(server, { trustStore: 'ca.pem' })).toEqual(SENT);
  expect(server.logins).toMatchObject([{ isEncrypted: true }]);
});

test('a credential goes to another machine over plain HTTP only if it says so', async () => {
  const server = await startHttpReceiver();
  const open = (allowInsecureAuth) =>
    openChannel(
      { type: 'webhook', url: server.url, credential: 'a' },
      { outbound: { credentials: { a: { type: 'bearer', token: 'hunter2', allowInsecureAuth } } } },
    );
  const careful = await open(false);
  expect(careful.lint()).toEqual([expect.stringMatching(/^error TQL-SEC-7030/)]);
  expect(outcome(await careful.send())).toMatch(/^failed TQL-SEC-7030/);
  expect(server.connections()).toBe(0);
  expect(await (await open(true)).send()).toEqual(SENT);
});
