import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { startNode } from '../support/processes.ts';
import { makeCertificate, startHttpReceiver, startSmtpReceiver } from '../support/receivers.ts';

const PROGRAM = `
  import { createRequire } from 'node:module';
  import { loadApp } from './dist/engine/app/app.js';
  import { NotificationChannels } from './dist/engine/notifications/channels.js';

  const { config, folder } = loadApp({ app: process.argv[1] });
  const channels = new NotificationChannels(config, folder);
  const hasParser = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('htmlparser2'));
  const report = { hadParser: hasParser(), kinds: [] };
  for (const channel of channels.names) {
    const notification = { id: 'e-1', app: 'depot', source: 'a.b', channel, payloadJson: '{}' };
    report.kinds.push((await channels.send(notification, new AbortController().signal)).kind);
  }
  await channels.close();
  console.log(JSON.stringify({ ...report, hasParser: hasParser() }));`;

test("a process sends over TLS with Node's trusted certificates, loads the parser late, and ends by itself", async () => {
  const certificate = makeCertificate();
  const { url } = await startHttpReceiver({ certificate });
  const { host, port } = await startSmtpReceiver({ tls: 'starttls', certificate });
  // A timer that was left running would keep the process for longer than the test waits.
  const timeouts = { connectTimeout: '1h', requestTimeout: '1h' };
  const channels = {
    hook: { type: 'webhook', url, ...timeouts },
    mail: { type: 'mail', host, port, from: 'a@corp.test', to: 'b@corp.test', template: 'a.html', ...timeouts },
  };
  const app = await createApp({
    files: { 'a.html': '<p>Hello</p>', 'ca.pem': certificate.cert },
    config: { http: { outbound: { allowedHosts: [host] } }, notifications: { channels } },
  });
  const env = { NODE_EXTRA_CA_CERTS: join(app.folder, 'ca.pem') };
  const { code, stdout, stderr } = await startNode(['--input-type=module', '-e', PROGRAM, app.folder], { env }).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(JSON.parse(stdout)).toEqual({ hadParser: false, kinds: ['sent', 'sent'], hasParser: true });
}, 60_000);
