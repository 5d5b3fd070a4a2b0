import { onTestFinished } from 'vitest';
import { Findings } from '../../engine/app/findings.ts';
import { NotificationChannels } from '../../engine/notifications/channels.ts';
import { load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';

/** An app with the one channel `out`. `variables` is its environment, which a test may change. */
export async function openChannel(settings, { outbound, files, variables = {} } = {}) {
  const http = { outbound: { allowedHosts: ['127.0.0.1'], ...outbound } };
  const app = await createApp({ files, config: { http, notifications: { channels: { out: settings } } } });
  const { config, folder } = load(app, { variables });
  const channels = new NotificationChannels(config, folder);
  onTestFinished(() => channels.close());
  return {
    app,
    channels,
    variables,
    /** `payload` is an object, or JSON text. */
    send(payload = {}, { signal = new AbortController().signal, ...rest } = {}) {
      const payloadJson = typeof payload === 'string' ? payload : JSON.stringify(payload);
      const notification = { id: 'e-1', app: 'depot', source: 'stock.recount.tell', channel: 'out', payloadJson };
      return channels.send({ ...notification, ...rest }, signal);
    },
    lint() {
      const findings = new Findings();
      channels.lint(findings);
      return findings.all.map(({ severity, problem }) => `${severity} ${problem.message}`);
    },
  };
}

export const SENT = { kind: 'sent' };

/** A result as `<kind> <message>`, where a permanent failure's kind is 'dead'. */
export const outcome = ({ kind, error, isPermanent }) => `${isPermanent ? 'dead' : kind} ${error?.message}`;
