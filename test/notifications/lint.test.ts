import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lint } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';
import { openChannel } from './open-channels.ts';

const MAIL = { type: 'mail', host: 'smtp.corp.test', from: 'a@corp.test', to: 'b@corp.test', template: 'ok.txt' };
const HOOK = { type: 'webhook', url: 'https://hooks.corp.test/a' };
const files = {
  'ok.txt': '[(${payload.a})]',
  'typo.txt': 'Hello\n[(${paylod.a})]',
  'part.html': '\n\n<p th:replace="~{tql/email/hc-email :: hcButon(1, 2)}"></p>',
};

const findingsOf = async (settings, outbound) =>
  (await openChannel(settings, { files, outbound: { allowedHosts: ['*.corp.test'], ...outbound } })).lint();

test('sound channels have no findings, also where their placeholders have no value yet', async () => {
  const credentials = { a: { type: 'bearer', token: '${secret.env.TOKEN}' } };
  for (const settings of [
    MAIL,
    HOOK,
    { type: 'inbox', userOptOut: true },
    { ...MAIL, host: '${HOST}', port: '${PORT}', to: '${TO}', username: 'a', password: '${secret.env.PASSWORD}' },
    { ...HOOK, url: '${URL}', secret: '${secret.env.KEY}', credential: 'a' },
  ])
    expect(await findingsOf(settings, { credentials })).toEqual([]);
  expect(await findingsOf(HOOK, { allowedHosts: '${HOSTS}' })).toEqual([]);
});

test.each([
  [{ type: 'sms' }, /^error TQL-YAML-1102.*out.type must be one of mail, webhook, inbox/],
  [{ ...MAIL, host: null }, /^error TQL-YAML-1102.*out.host is not set.*tesseraql.yml:\d+/],
  [{ ...MAIL, host: 'smtp.corp.test:587' }, /^error TQL-YAML-1102.*without scheme or port/],
  [{ ...MAIL, username: 'a' }, /^error TQL-YAML-1102.*out.password is not set/],
  [{ ...MAIL, transport: 'tls' }, /^error TQL-BATCH-5304.*smtp, smtps/],
  [{ ...MAIL, port: 70_000 }, /^error TQL-YAML-7001.*65535/],
  [{ ...MAIL, from: 'depot' }, /^error TQL-BATCH-5304.*out.from must be one address/],
  [{ ...MAIL, to: 'a@corp.test; b@corp.test' }, /^error TQL-BATCH-5304.*commas/],
  [{ ...MAIL, to: null }, /^warning TQL-BATCH-5304.*out.to is not set/],
  [{ ...MAIL, template: 'gone.txt' }, /^error TQL-BATCH-5304.*'gone.txt'/],
  [{ ...MAIL, template: 'typo.txt' }, /^warning TQL-TPL-2003.*Did you mean 'payload'.*\[typo.txt:2\]/],
  [{ ...MAIL, template: 'part.html' }, /^error TQL-TPL-2002.*Did you mean 'hcButton'.*\[part.html:3\]/],
  [{ ...MAIL, subject: '[(${event.name})]' }, /^warning TQL-TPL-2003.*'event.name'/],
  [{ ...MAIL, subject: ['(${payload.a})'] }, /^error TQL-YAML-7001.*put it in quotes/],
  [{ type: 'inbox', body: '[(${payload.a)]' }, /^error TQL-TPL-7001.*tesseraql.yml:\d+/],
  [{ type: 'webhook' }, /^error TQL-YAML-1102.*out.url is not set/],
  [{ ...HOOK, url: 'hooks.corp.test/a' }, /^error TQL-SEC-4071/],
  [{ ...HOOK, url: 'https://other.test' }, /^error TQL-SEC-4070.*other.test/],
  [{ ...HOOK, credential: 'a' }, /^warning TQL-SEC-4072.*'a'/],
  [{ ...HOOK, requestTimeout: '0s' }, /^error TQL-YAML-1301/],
])('the channel %j is reported', async (settings, expected) => {
  expect(await findingsOf(settings)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  [{ credentials: { a: { type: 'oauth' } } }, /^error TQL-YAML-1109.*bearer, basic, header/],
  [{ credentials: { a: { type: 'basic', username: 'a' } } }, /^error TQL-YAML-1109.*a.password is not set/],
  [{ allowedHosts: ['*.corp.test', 'https://a.test'] }, /^warning TQL-SEC-4070: Entry 2/],
  [{ circuitBreaker: { failureThreshold: 0 } }, /^error TQL-YAML-7001/],
])('the outbound settings %j are reported', async (outbound, expected) => {
  expect(await findingsOf(HOOK, outbound)).toEqual([expect.stringMatching(expected)]);
});

test('a template outside the app is refused, by path or by link', async () => {
  const other = await createApp({ files });
  const outside = join(other.folder, 'ok.txt');
  for (const template of [outside, join('..', other.folder.split('/').at(-1), 'ok.txt'), 'link.txt']) {
    const channel = await openChannel({ ...MAIL, template });
    symlinkSync(outside, join(channel.app.folder, 'link.txt'));
    expect(channel.lint()).toEqual([expect.stringMatching(/^error TQL-BATCH-5304.*not a file inside the app/)]);
  }
});

test("a misspelt secret is an error, since the channel's webhooks would go unsigned", async () => {
  const app = await createApp({ config: { notifications: { channels: { out: { ...HOOK, secert: 'x' } } } } });
  expect(lint(app)).toEqual([expect.stringMatching(/^error TQL-YAML-1043.*'secret'/)]);
});
