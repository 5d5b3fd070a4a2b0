import type pg from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';
import type { ServerSettings } from '../database/port.ts';

const JDBC_NAMES: Readonly<Record<string, string>> = { ApplicationName: 'application_name' };

/** Reads a `postgres://` or `jdbc:postgresql:` URL. Never quotes it in an error: it may hold a password. */
export function clientConfig({
  url,
  username,
  password,
  connectTimeoutMs,
  keepAliveMs,
}: ServerSettings): pg.ClientConfig {
  // `jdbc:postgresql:ledger` is a database on localhost.
  const native = url.replace(/^jdbc:/i, '').replace(/^(\w+):(?!\/\/)/, '$1://localhost/');
  const [address = '', query = ''] = native.split(/\?(.*)/s);
  if (!/^\w+:\/\/[^/#]*(?:\/[^@#]*)?$/.test(address)) {
    throw new Error('the URL is malformed; percent-encode special characters in a password, or set `password` instead');
  }
  const options = new URLSearchParams(
    [...new URLSearchParams(query)].map(([name, value]): [string, string] => [JDBC_NAMES[name] ?? name, value]),
  );
  const schema = options.get('currentSchema');
  if (schema)
    options.set('options', `${options.get('options') ?? ''} -c search_path=${schema.replace(/[\\ ]/g, '\\$&')}`.trim());
  options.delete('uselibpqcompat');

  // `sslmode` means what it means to psql and JDBC.
  const config = toClientConfig(parse(`${address}?${options}`, { useLibpqCompat: true }));
  return {
    application_name: 'daybook',
    ...config,
    ...(username !== undefined && { user: username }),
    ...(password !== undefined && { password }),
    connectionTimeoutMillis: connectTimeoutMs,
    keepAlive: true,
    keepAliveInitialDelayMillis: keepAliveMs,
  };
}

export function allowsPlainText(url: string): boolean {
  return /[?&]sslmode=(?:prefer|allow)(?:&|$)/.test(url);
}
