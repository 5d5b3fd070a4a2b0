import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import { MINUTE, SECOND } from '../../streams/time/units.ts';
import type { Config } from '../config/config.ts';
import { Section } from '../config/section.ts';

const WEBHOOKS = ['tesseraql', 'connectors', 'webhooks'];

/** The names of headers are in lower case. */
export interface WebhookProvider {
  readonly name: string;
  readonly secret: string;
  readonly signatureHeader: string;
  readonly timestampHeader: string;
  readonly idHeader: string | undefined;
  readonly toleranceMs: number;
}

export interface SignedDelivery {
  readonly provider: string;
  readonly signature: string;
  /** The sender's own, which the signature does not cover. */
  readonly id: string | undefined;
  /** From then on, its timestamp is refused. */
  readonly expiresMs: number;
}

export function readWebhookProvider(config: Config, name: string): WebhookProvider {
  const names = config.keys(WEBHOOKS);
  if (!names.includes(name)) {
    const text = `There is no '${name}' under ${WEBHOOKS.join('.')}.${suggestion(name, names)}`;
    throw new DaybookError(codes.unknownWebhookProvider, text);
  }
  const entry = new Section(config, [...WEBHOOKS, name], codes.unknownWebhookProvider);
  const settings = {
    name,
    signatureHeader: entry.optional('signatureHeader')?.toLowerCase() ?? 'x-tesseraql-signature',
    timestampHeader: entry.optional('timestampHeader')?.toLowerCase() ?? 'x-tesseraql-timestamp',
    idHeader: entry.optional('idHeader')?.toLowerCase(),
    toleranceMs: entry.timeout('tolerance', 5 * MINUTE),
  };
  entry.required('secret');
  return { ...settings, secret: config.text(entry.key('secret')) as string };
}

export function verifySignature(
  provider: WebhookProvider,
  headers: IncomingHttpHeaders,
  body: Uint8Array,
  nowMs: number,
): SignedDelivery {
  const timestamp = String(headers[provider.timestampHeader] ?? '');
  const signature = `sha256=${createHmac('sha256', provider.secret).update(`${timestamp}.`).update(body).digest('hex')}`;
  const given = Buffer.from(String(headers[provider.signatureHeader] ?? ''));
  if (!timestamp || given.length !== signature.length || !timingSafeEqual(given, Buffer.from(signature)))
    throw new DaybookError(codes.badSignature, "The webhook's signature is absent or wrong.");
  const sentMs = Number(timestamp) * SECOND;
  if (!/^\d+$/.test(timestamp) || Math.abs(nowMs - sentMs) > provider.toleranceMs)
    throw new DaybookError(codes.staleWebhook, "The webhook's timestamp is not near the present.");
  const id = provider.idHeader && String(headers[provider.idHeader] ?? '');
  return { provider: provider.name, signature, id: id || undefined, expiresMs: sentMs + provider.toleranceMs };
}
