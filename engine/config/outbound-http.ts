import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { OutboundPolicy } from '../../adapters/http/gateway.ts';
import type { Credential } from '../../adapters/http/request.ts';
import type { Config } from './config.ts';
import { Section } from './section.ts';

const CREDENTIAL_KEYS = { bearer: ['token'], basic: ['username', 'password'], header: ['header', 'value'] } as const;
type CredentialType = keyof typeof CREDENTIAL_KEYS;

export const outboundSection = (config: Config): Section =>
  new Section(config, ['tesseraql', 'http', 'outbound'], codes.badCredential);

export const credentialNames = (config: Config): string[] => config.keys(outboundSection(config).key('credentials'));

export const readAllowedHosts = (config: Config): string[] =>
  config.list(outboundSection(config).key('allowedHosts')) ?? [];

export function readOutboundLimits(config: Config): Omit<OutboundPolicy, 'allowedHosts'> {
  const outbound = outboundSection(config);
  const breaker = outbound.at('circuitBreaker');
  const maxResponseBytes = config.integer(outbound.key('maxResponseBytes'), 10 * 2 ** 20, -1);
  return {
    connectTimeoutMs: outbound.timeout('connectTimeout', 5000),
    requestTimeoutMs: outbound.timeout('requestTimeout', 30_000),
    maxResponseBytes: maxResponseBytes < 0 ? Infinity : maxResponseBytes,
    breaker: {
      failureThreshold: config.integer(breaker.key('failureThreshold'), 5, 1),
      openMs: breaker.timeout('openDuration', 30_000),
    },
  };
}

export function readOutboundPolicy(config: Config): OutboundPolicy {
  return { allowedHosts: readAllowedHosts(config), ...readOutboundLimits(config) };
}

/** What a credential declares, read without its secret. */
export function declaredCredential(
  config: Config,
  name: string,
): { section: Section; type: CredentialType; allowsInsecureAuth: boolean } {
  const names = credentialNames(config);
  if (!names.includes(name)) {
    throw new DaybookError(
      codes.unknownCredential,
      `There is no credential '${name}' under tesseraql.http.outbound.credentials.${suggestion(name, names)}`,
    );
  }
  const section = outboundSection(config).at('credentials', name);
  const type = section.oneOf('type', ['bearer', 'basic', 'header']);
  for (const key of CREDENTIAL_KEYS[type]) section.requireWritten(key);
  return { section, type, allowsInsecureAuth: config.boolean(section.key('allowInsecureAuth'), false) };
}

export function readCredential(config: Config, name: string): Credential {
  const { section, type, allowsInsecureAuth } = declaredCredential(config, name);
  const carried = (header: string, value: string): Credential => ({ name, header, value, allowsInsecureAuth });
  if (type === 'bearer') return carried('Authorization', `Bearer ${section.required('token')}`);
  if (type === 'header') return carried(section.required('header'), section.required('value'));
  const username = section.required('username');
  if (username.includes(':')) throw section.error('username', 'cannot have a colon in it');
  // Some services take a key as the user name, with an empty password.
  const pair = `${username}:${config.text(section.key('password'))}`;
  return carried('Authorization', `Basic ${Buffer.from(pair).toString('base64')}`);
}
