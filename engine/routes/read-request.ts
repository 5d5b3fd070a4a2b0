import type { IncomingHttpHeaders } from 'node:http';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { isList, isMap, type Value } from '../../adapters/values/value.ts';
import { fromWireJson } from '../../adapters/values/wire-json.ts';
import type { Request } from './bind-request.ts';
import type { Endpoint } from './route.ts';

export const MAX_BODY_BYTES = 1024 * 1024;

const JSON_TYPE = /^application\/(?:[\w.+-]+\+)?json *(?:;|$)/i;
const UTF8 = new TextDecoder('utf-8', { fatal: true });

// Clients and proxies send these unasked, and an absent input called `priority` must not take a browser's.
const PROTOCOL_HEADERS: ReadonlySet<string> = new Set(
  'accept authorization baggage connection cookie date expect forwarded from host origin pragma priority range referer te upgrade via'.split(
    ' ',
  ),
);

/** An HTTP request as it arrived. */
export interface HttpRequest {
  /** The values of the path's parameters, decoded and in order. */
  readonly parameters: readonly string[];
  /** What follows the `?`. */
  readonly query: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Uint8Array;
}

function malformed(part: string, problem: string): DaybookError {
  const message = `The ${part} cannot be read: ${problem.slice(0, 200).toWellFormed()}.`;
  return new DaybookError(codes.malformedRequest, message, {
    details: { fields: [{ field: '', code: 'malformed', message }] },
  });
}

function decoded<T>(part: string, decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    throw malformed(part, error instanceof SyntaxError ? messageOf(error) : 'it is not UTF-8');
  }
}

/** What a database would refuse or change, or what would mislead a JavaScript reader of a payload. */
function flawIn(value: Value): string | undefined {
  if (typeof value === 'string') {
    if (value.includes('\0')) return 'holds a NUL character';
    return value.isWellFormed() ? undefined : 'holds half of a surrogate pair';
  }
  if (isMap(value) && Object.hasOwn(value, '__proto__')) return "has a key '__proto__'";
  for (const inner of isMap(value) ? Object.entries(value) : isList(value) ? value : []) {
    const flaw = flawIn(inner);
    if (flaw) return flaw;
  }
  return undefined;
}

export function refuseFlaws(part: string, value: Value): void {
  const flaw = flawIn(value);
  if (flaw) throw malformed(part, `it ${flaw}`);
}

function bodyOf({ http }: Endpoint, { body, headers }: HttpRequest): Value {
  if (body.length === 0) return {};
  // A page of any site can make a browser post the other types. It cannot sign them.
  if (!http.provider && !JSON_TYPE.test(headers['content-type'] ?? ''))
    throw new DaybookError(codes.notJson, 'The body must be sent as application/json.');
  const text = decoded('body', () => UTF8.decode(body));
  const value = decoded('body', () => fromWireJson(text));
  if (text.includes('\\u') || text.includes('__proto__')) refuseFlaws('body', value);
  return value;
}

function queryOf(query: string): URLSearchParams {
  // URLSearchParams would put U+FFFD in place of bad bytes.
  decoded('query string', () => decodeURIComponent(query));
  return new URLSearchParams(query);
}

export function headerText(headers: IncomingHttpHeaders, name: string): string | undefined {
  if (!Object.hasOwn(headers, name)) return undefined;
  // Node gives a character for each byte.
  return decoded(`header ${name}`, () => UTF8.decode(Buffer.from(String(headers[name]), 'latin1')));
}

/** Decodes the parts in which inputs may be. */
export function readRequest(route: Endpoint, request: HttpRequest): Pick<Request, 'body' | 'path' | 'elsewhere'> {
  const path = Object.fromEntries(route.http.parameters.map((name, i) => [name, request.parameters[i] ?? null]));
  refuseFlaws('path', request.parameters);
  const query = request.query ? queryOf(request.query) : undefined;
  const elsewhere = (name: string): Value | undefined => {
    const values = query?.getAll(name) ?? [];
    const [first] = values;
    if (first === undefined)
      return PROTOCOL_HEADERS.has(name.toLowerCase()) ? undefined : headerText(request.headers, name.toLowerCase());
    const isOneItem = route.inputs.get(name)?.type === 'array' && first !== '' && !first.startsWith('[');
    return values.length > 1 || isOneItem ? values : first;
  };
  return { body: bodyOf(route, request), path, elsewhere };
}
