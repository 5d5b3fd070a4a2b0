import { createPublicKey, type KeyObject } from 'node:crypto';
import { codes } from '../../adapters/errors/codes.ts';
import { isLoopback } from '../../adapters/network/loopback.ts';
import { MINUTE, SECOND } from '../../streams/time/units.ts';
import type { Config } from '../config/config.ts';
import { Section } from '../config/section.ts';

const SHORTEST_RSA_BITS = 2048;

export interface KeySet {
  readonly url: URL;
  readonly cacheTtlMs: number;
  readonly refreshFloorMs: number;
  readonly timeoutMs: number;
}

type Key = { readonly secret: Buffer } | { readonly publicKey: KeyObject } | { readonly keySet: KeySet };

export interface JwtSettings {
  readonly algorithm: 'HS256' | 'RS256';
  readonly key: Key;
  readonly audience: readonly string[];
  readonly issuer: string | undefined;
  readonly clockSkewMs: number;
  readonly requiresExpiration: boolean;
  /** The claim that holds each part of a principal. */
  readonly claims: Readonly<Record<'permissions' | 'roles' | 'groups' | 'login' | 'name' | 'tenant', string>>;
}

function readPublicKey(jwt: Section): KeyObject {
  const text = jwt.required('publicKey');
  try {
    const key = createPublicKey(text.startsWith('{') ? { key: JSON.parse(text), format: 'jwk' } : text);
    const bits = key.asymmetricKeyDetails?.modulusLength ?? 0;
    if (key.asymmetricKeyType === 'rsa' && bits >= SHORTEST_RSA_BITS) return key;
  } catch {
    // OpenSSL's own words would not help.
  }
  const problem = `must be an RSA key of at least ${SHORTEST_RSA_BITS} bits, as PEM or as a JWK`;
  throw jwt.error('publicKey', problem, codes.keyOfOtherAlgorithm);
}

function readKeySet(jwt: Section): KeySet {
  const text = jwt.required('jwksUri');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !(url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url.hostname))))
    throw jwt.error('jwksUri', 'must be an https URL, since whoever can change its answer can sign tokens');
  const jwks = jwt.at('jwks');
  return {
    url,
    cacheTtlMs: jwks.timeout('cacheTtl', 10 * MINUTE),
    refreshFloorMs: jwt.config.duration(jwks.key('refreshFloor'), MINUTE),
    timeoutMs: jwks.timeout('requestTimeout', 5 * SECOND),
  };
}

function readKey(jwt: Section, algorithm: JwtSettings['algorithm']): Key {
  const [own, others] =
    algorithm === 'HS256' ? [['secret'], ['publicKey', 'jwksUri']] : [['publicKey', 'jwksUri'], ['secret']];
  const stray = others.find((name) => jwt.optional(name));
  if (stray) throw jwt.error(stray, `does not suit the algorithm ${algorithm}`, codes.keyOfOtherAlgorithm);
  const [given, another] = own.filter((name) => jwt.optional(name));
  if (another) throw jwt.error(another, `and ${given} exclude each other`, codes.twoJwtKeys);
  if (!given) throw jwt.config.error(codes.noJwtKey, jwt.key(), `needs ${own.join(' or ')} for ${algorithm}`);
  if (given === 'secret') return { secret: Buffer.from(jwt.config.text(jwt.key('secret')) ?? '') };
  return given === 'publicKey' ? { publicKey: readPublicKey(jwt) } : { keySet: readKeySet(jwt) };
}

export function readJwtSettings(config: Config): JwtSettings {
  const jwt = new Section(config, ['tesseraql', 'security', 'jwt'], codes.noJwtKey);
  if (config.keys(jwt.key()).length === 0)
    throw config.error(codes.jwtNotConfigured, jwt.key(), 'is not set. Give it a secret and an audience');
  const algorithm = jwt.optional('algorithm')?.toUpperCase() ?? 'HS256';
  if (algorithm !== 'HS256' && algorithm !== 'RS256')
    throw jwt.error('algorithm', 'must be HS256 or RS256', codes.badJwtAlgorithm);
  const audience = config.list(jwt.key('audience'))?.filter(Boolean) ?? [];
  if (audience.length === 0)
    throw jwt.error('audience', "is not set, so another service's tokens would pass", codes.noAudience);
  return {
    algorithm,
    audience,
    issuer: jwt.optional('issuer'),
    clockSkewMs: config.duration(jwt.key('clockSkew'), 0),
    requiresExpiration: config.boolean(jwt.key('requireExpiration'), true),
    claims: {
      permissions: jwt.optional('permissionsClaim') ?? 'permissions',
      roles: jwt.optional('rolesClaim') ?? 'roles',
      groups: jwt.optional('groupsClaim') ?? 'groups',
      login: jwt.optional('loginClaim') ?? 'preferred_username',
      name: jwt.optional('nameClaim') ?? 'name',
      tenant: jwt.optional('tenantClaim') ?? 'tenant_id',
    },
    // Last, so that lint checks the rest where the secret is not at hand.
    key: readKey(jwt, algorithm),
  };
}
