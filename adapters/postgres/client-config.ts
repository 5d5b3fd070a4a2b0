import type pg from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';
import type { ServerSettings } from '../database/port.ts';
import { nearMiss } from '../errors/suggest.ts';

const JDBC_NAMES: ReadonlyMap<string, string> = new Map([['ApplicationName', 'application_name']]);
// pg would take any other parameter as an option of its own, and some of those change how values are read.
const PASSED_ON =
  'host port user password options application_name ssl sslmode sslcert sslkey sslrootcert sslnegotiation'.split(' ');
// Ignoring a misspelling of these would use the wrong schema, or no encryption.
const CRITICAL = ['currentSchema', 'sslmode'];
const SSL_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'];
const SSL_SYNONYMS: Readonly<Record<string, string>> = { allow: 'prefer', 'no-verify': 'require' };

/** Fails for a URL in which a part of the password could pass for a host or a database, and so reach a message. */
function splitUrl(url: string): { address: string; query: URLSearchParams } {
  // `jdbc:postgresql:ledger` is a database on localhost.
  const native = url.replace(/^jdbc:/i, '').replace(/^(\w+):(?!\/\/)\/?/, '$1://localhost/');
  const [address = '', text = ''] = native.split(/\?(.*)/s);
  const query = new URLSearchParams(text);
  const [, server] = /^\w+:\/\/(?:[^/#]*@)?([^/#@=]*)(?:\/[^@#=]*)?$/.exec(address) ?? [];
  if (server?.includes(',')) throw new Error('the URL names several hosts, and Daybook connects to one');
  const isServer = server !== undefined && /^(?:\[[^\]]*\]|[^:]*)(?::\d{0,5})?$/.test(server);
  if (!isServer || [...query.keys()].some((name) => name.includes('@')) || /[;?]password=/.test(text)) {
    throw new Error(
      'the URL is malformed; write host:port/database?name=value&name=value, and percent-encode special characters ' +
        'in a password or set `password` instead',
    );
  }
  // Given a space or a stray `%`, the parser would encode the whole URL a second time.
  return { address: address.replace(/ |%(?![\da-f]{2})/gi, encodeURIComponent), query };
}

/** As psql and JDBC mean it. JDBC's default is `prefer`, and pg's is no encryption. */
function sslModeOf(url: string, query: URLSearchParams): string | undefined {
  const given = query.get('sslmode')?.toLowerCase();
  if (given === undefined) return /^jdbc:/i.test(url) && !query.has('ssl') ? 'prefer' : undefined;
  const mode = SSL_SYNONYMS[given] ?? given;
  if (!SSL_MODES.includes(mode)) throw new Error(`sslmode in the URL must be one of ${SSL_MODES.join(', ')}`);
  return mode;
}

function driverParameters(url: string, query: URLSearchParams): URLSearchParams {
  const parameters = new URLSearchParams();
  for (const [written, value] of query) {
    const name = JDBC_NAMES.get(written) ?? written;
    const meant = nearMiss(name, CRITICAL);
    if (PASSED_ON.includes(name)) parameters.set(name, value);
    else if (meant && meant !== name) throw new Error(`the URL has a parameter '${name}'; write '${meant}'`);
  }
  const schema = query.get('currentSchema')?.replace(/[\\ ]/g, '\\$&');
  if (schema) parameters.set('options', `${parameters.get('options') ?? ''} -c search_path=${schema}`.trim());
  const sslMode = sslModeOf(url, query);
  if (sslMode) parameters.set('sslmode', sslMode);
  return parameters;
}

/** Reads a `postgres://` or `jdbc:postgresql:` URL. Never quotes it in an error: it may hold a password. */
export function clientConfig({
  url,
  username,
  password,
  connectTimeoutMs,
  keepAliveMs,
}: ServerSettings): pg.ClientConfig {
  const { address, query } = splitUrl(url);
  return {
    application_name: 'daybook',
    ...toClientConfig(parse(`${address}?${driverParameters(url, query)}`, { useLibpqCompat: true })),
    ...(username && { user: username }),
    ...(password && { password }),
    connectionTimeoutMillis: connectTimeoutMs,
    keepAlive: true,
    keepAliveInitialDelayMillis: keepAliveMs,
  };
}

export function allowsPlainText(url: string): boolean {
  return sslModeOf(url, splitUrl(url).query) === 'prefer';
}
