import { codes } from '../../adapters/errors/codes.ts';
import { SECOND } from '../../streams/time/units.ts';
import type { Config } from './config.ts';
import { interval } from './settings.ts';

export interface ServerSettings {
  readonly address: string;
  readonly port: number;
  /** Empty, or a path with a slash at its start only. */
  readonly basePath: string;
}

export function readBasePath(config: Config): string {
  const key = 'tesseraql.http.basePath';
  const basePath = (config.text(key) ?? '').trim().replace(/^\/*/, '/').replace(/\/+$/, '');
  if (!/^[\w./~-]*$/.test(basePath)) throw config.error(codes.badValue, key, 'must be a plain path such as /batch');
  return basePath;
}

export function readServerSettings(config: Config): ServerSettings {
  const port = config.integer('server.port', 8080, 0);
  if (port > 65_535) throw config.error(codes.badValue, 'server.port', 'must be at most 65535');
  return { address: config.text('server.address')?.trim() || '127.0.0.1', port, basePath: readBasePath(config) };
}

export interface RequestLimits {
  /** For each datasource: those that are running, and those that wait for a connection. */
  readonly maxPending: number;
  readonly maxWaitMs: number;
}

export function readRequestLimits(config: Config): RequestLimits {
  return {
    maxPending: config.integer('tesseraql.http.maxPendingRequests', 500, 1),
    maxWaitMs: interval(config, 'tesseraql.http.maxWait', 10 * SECOND),
  };
}
