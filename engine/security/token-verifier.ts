import type { JWTVerifyGetKey, JWTVerifyOptions } from 'jose';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import { fromWireJson } from '../../adapters/values/wire-json.ts';
import type { JwtSettings, KeySet } from './jwt-settings.ts';
import { type Principal, principalOf } from './principal.ts';

type Jose = typeof import('jose');

const BEARER = /^Bearer +([\w-]+\.([\w-]+)\.[\w-]+)$/i;

function remoteKeys({ createRemoteJWKSet, errors }: Jose, keySet: KeySet): JWTVerifyGetKey {
  const keys = createRemoteJWKSet(keySet.url, {
    cacheMaxAge: keySet.cacheTtlMs,
    cooldownDuration: keySet.refreshFloorMs,
    timeoutDuration: keySet.timeoutMs,
  });
  return (header, token) =>
    keys(header, token).catch((cause) => {
      if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys) throw cause;
      // The token may well be good, so its caller should try again and not sign in again.
      const text = `The signing keys could not be fetched from ${keySet.url.host}: ${messageOf(cause.cause ?? cause)}.`;
      throw new DaybookError(codes.keysUnreachable, text, { cause });
    });
}

async function keysOf(jose: Jose, { key }: JwtSettings): Promise<JWTVerifyGetKey> {
  if ('keySet' in key) return remoteKeys(jose, key.keySet);
  if ('publicKey' in key) return () => key.publicKey;
  // Given bytes, jose would import them for each token.
  const secret = await crypto.subtle.importKey(
    'raw',
    new Uint8Array(key.secret),
    { name: 'HMAC', hash: 'SHA-256' },
    false,
    ['verify'],
  );
  return () => secret;
}

function refusal(cause: unknown): DaybookError {
  if (cause instanceof DaybookError) return cause;
  const { claim, reason } = Object(cause);
  const isEndless = claim === 'exp' && reason === 'missing';
  const code = claim === 'aud' ? codes.wrongAudience : isEndless ? codes.noExpiration : codes.badToken;
  return new DaybookError(code, `The token is refused: ${messageOf(cause)}.`, { cause });
}

/** Turns bearer tokens into principals. */
export class TokenVerifier {
  readonly settings: JwtSettings;
  readonly #options: JWTVerifyOptions;
  #loading: Promise<[Jose, JWTVerifyGetKey]> | undefined;

  constructor(settings: JwtSettings) {
    this.settings = settings;
    this.#options = {
      algorithms: [settings.algorithm],
      audience: [...settings.audience],
      issuer: settings.issuer,
      clockTolerance: settings.clockSkewMs / 1000,
      requiredClaims: settings.requiresExpiration ? ['exp'] : [],
    };
  }

  /** `authorization` is the request's header of that name. */
  async authenticate(authorization: string | undefined): Promise<Principal> {
    const [, token, payload = ''] = BEARER.exec(authorization ?? '') ?? [];
    if (!token) throw new DaybookError(codes.badToken, 'The request has no bearer token.');
    this.#loading ??= import('jose').then(async (jose) => [jose, await keysOf(jose, this.settings)]);
    const [{ jwtVerify }, keys] = await this.#loading;
    try {
      await jwtVerify(token, keys, this.#options);
      // Read again, since jose rounds a long number, which may be somebody's id.
      const claims = fromWireJson(Buffer.from(payload, 'base64url').toString()) as ValueMap;
      return principalOf(claims, this.settings.claims);
    } catch (error) {
      throw refusal(error);
    }
  }
}
