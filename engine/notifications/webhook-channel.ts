import { createHmac } from 'node:crypto';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { BreakerOpen, HttpFailure, type HttpGateway } from '../../adapters/http/gateway.ts';
import { attemptIfSet, lintCall } from '../config/lint-outbound-http.ts';
import { readCredential, readOutboundPolicy } from '../config/outbound-http.ts';
import type { Section } from '../config/section.ts';
import { type Channel, compactPayload, LONGEST_SEND_MS, type Notification } from './notification.ts';

function bodyOf(notification: Notification): Buffer {
  const { source, id: eventId, app } = notification;
  const head = JSON.stringify({ source, eventId, app }).slice(0, -1);
  return Buffer.from(`${head},"payload":${compactPayload(notification)}}`);
}

function headersFor(body: Buffer, secret: string | undefined): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = secret && createHmac('sha256', secret).update(`${timestamp}.`).update(body).digest('hex');
  return {
    'Content-Type': 'application/json; charset=utf-8',
    'X-TesseraQL-Timestamp': timestamp,
    ...(signature && { 'X-TesseraQL-Signature': `sha256=${signature}` }),
  };
}

export function webhookChannel(section: Section, gateway: HttpGateway): Channel {
  const { config } = section;
  const timeout = (name: string, fallback: number): number =>
    Math.min(section.timeout(name, fallback), LONGEST_SEND_MS);

  function readSecret(): string | undefined {
    const secret = config.text(section.key('secret'));
    // A variable that was left empty must not turn signing off.
    if (secret === '') throw section.error('secret', 'is empty. Give it a value, or remove it to send unsigned');
    return secret;
  }

  return {
    lint(findings) {
      const url = attemptIfSet(findings, () => section.required('url'));
      const credential = attemptIfSet(findings, () => section.optional('credential'));
      lintCall(config, { url, credential }, (key) => section.placeOf(key), findings);
      attemptIfSet(findings, readSecret);
      for (const name of ['connectTimeout', 'requestTimeout']) attemptIfSet(findings, () => timeout(name, 1));
    },

    async send(notification, signal) {
      const body = bodyOf(notification);
      const policy = readOutboundPolicy(config);
      const credential = section.optional('credential');
      const request = {
        method: 'POST',
        url: section.required('url'),
        headers: headersFor(body, readSecret()),
        body,
        credential: credential === undefined ? undefined : readCredential(config, credential),
        connectTimeoutMs: timeout('connectTimeout', policy.connectTimeoutMs),
        requestTimeoutMs: timeout('requestTimeout', policy.requestTimeoutMs),
        ignoresResponseBody: true,
      };
      try {
        await gateway.call(request, policy, signal);
        return { kind: 'sent' };
      } catch (error) {
        if (error instanceof BreakerOpen) return { kind: 'deferred', retryAfterMs: error.retryAfterMs, error };
        throw error instanceof HttpFailure ? new DaybookError(codes.deliveryRefused, error.text) : error;
      }
    },
  };
}
