import { codes } from '../errors/codes.ts';
import { DaybookError } from '../errors/daybook-error.ts';
import { isHostAllowed } from '../network/allow-list.ts';
import { isLoopback } from '../network/loopback.ts';

/** A secret, as the header that carries it. */
export interface Credential {
  readonly name: string;
  readonly header: string;
  readonly value: string;
  readonly allowsInsecureAuth: boolean;
}

export interface HttpRequest {
  readonly method?: string | undefined;
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: string | Uint8Array | undefined;
  readonly credential?: Credential | undefined;
  /** The one status that counts as success. Without it, any 2xx does. */
  readonly expectStatus?: number | undefined;
  readonly connectTimeoutMs?: number | undefined;
  readonly requestTimeoutMs?: number | undefined;
  /** The status alone decides, and the response's body is given as empty. */
  readonly ignoresResponseBody?: boolean | undefined;
}

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
// These would send the call to another site than the allowed one, or break its framing.
const OWN_HEADERS = ['host', 'content-length', 'transfer-encoding', 'connection', 'upgrade', 'expect'];

const unusable = (text: string): DaybookError => new DaybookError(codes.badHttpRequest, text);

/** Messages name a URL's host and no more, since many services put a token in the path or query. */
export function parseUrl(text: string): URL {
  const url = /^https?:\/\//i.test(text.trim()) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url) throw unusable('The URL must be absolute, and start with http:// or https://.');
  if (url.username || url.password) throw unusable('The URL has a user or password in it. Use a credential instead.');
  return url;
}

export function requireAllowedHost({ hostname }: URL, allowedHosts: readonly string[]): void {
  if (isHostAllowed(hostname, allowedHosts)) return;
  throw new DaybookError(
    codes.hostDenied,
    `The host ${hostname} is not allowed. Add it to tesseraql.http.outbound.allowedHosts.`,
  );
}

export function requireSafePassage(url: URL, credential: Pick<Credential, 'name' | 'allowsInsecureAuth'>): void {
  if (url.protocol === 'https:' || isLoopback(url.hostname) || credential.allowsInsecureAuth) return;
  throw new DaybookError(
    codes.secretInClear,
    `The credential '${credential.name}' would go to ${url.hostname} unencrypted. ` +
      'Use https, or set allowInsecureAuth: true on the credential.',
  );
}

export function methodOf({ method = 'GET' }: HttpRequest): string {
  if (TOKEN.test(method) && method.toUpperCase() !== 'CONNECT') return method.toUpperCase();
  throw unusable(`${JSON.stringify(method)} is not a method that can be sent.`);
}

/** Of two headers whose names differ only in case the later is sent, so the credential's comes last. */
export function headersOf({ headers, credential, body }: HttpRequest): Record<string, string> {
  const given = Object.entries(headers ?? {});
  if (credential) given.push([credential.header, credential.value]);
  for (const [name, value] of given) {
    if (!TOKEN.test(name)) throw unusable("A header's name is empty, or has a space, a colon or the like in it.");
    if (OWN_HEADERS.includes(name.toLowerCase())) throw unusable(`The header ${name} cannot be set.`);
    if (!HEADER_VALUE.test(value)) throw unusable(`The header ${name} has a line break or a character beyond Latin-1.`);
  }
  // Node works out no length for the body of a GET or DELETE.
  if (body !== undefined) given.push(['Content-Length', String(Buffer.byteLength(body))]);
  const distinct = new Map([['User-Agent', 'Daybook'] as const, ...given].map((pair) => [pair[0].toLowerCase(), pair]));
  return Object.fromEntries(distinct.values());
}
