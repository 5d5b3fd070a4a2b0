import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { type AppOptions, loadApp } from '../app/app.ts';
import { DURATION_SYNTAX, parseDuration } from '../config/duration.ts';

export interface TokenRequest {
  readonly subject: string;
  readonly permissions?: readonly string[] | undefined;
  readonly roles?: readonly string[] | undefined;
  readonly tenant?: string | undefined;
  readonly claims?: Readonly<Record<string, string>> | undefined;
  /** A duration such as `1h`. */
  readonly lifetime: string;
}

/** Signs a token that the app accepts, with its HS256 secret. */
export async function mintToken(
  options: AppOptions,
  request: TokenRequest,
): Promise<{ token: string; expiresAt: string }> {
  const { key, claims: names, audience, issuer } = loadApp(options).security.tokens().settings;
  if (!('secret' in key))
    throw new DaybookError(codes.keyOfOtherAlgorithm, 'The app checks RS256 tokens, which only their issuer can sign.');
  const iat = Math.floor(Date.now() / 1000);
  const exp = iat + Math.ceil((parseDuration(request.lifetime) ?? 0) / 1000);
  const expiresAt = new Date(exp * 1000).toJSON();
  if (exp === iat || !expiresAt) throw new DaybookError(codes.badDuration, `The lifetime must be ${DURATION_SYNTAX}.`);

  const own = {
    sub: request.subject,
    aud: audience[0],
    iss: issuer,
    iat,
    exp,
    [names.permissions]: request.permissions,
    [names.roles]: request.roles,
    [names.tenant]: request.tenant,
  };
  const given = Object.entries(own).filter(([, value]) => value !== undefined);
  const taken = [...given.map(([name]) => name), 'nbf'].find((name) => Object.hasOwn(request.claims ?? {}, name));
  if (taken) throw new DaybookError(codes.badValue, `The claim '${taken}' follows from the other options.`);
  const { SignJWT } = await import('jose');
  const unsigned = new SignJWT({ ...Object.fromEntries(given), ...request.claims });
  return { token: await unsigned.setProtectedHeader({ alg: 'HS256', typ: 'JWT' }).sign(key.secret), expiresAt };
}
