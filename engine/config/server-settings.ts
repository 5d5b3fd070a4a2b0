import { codes } from '../../adapters/errors/codes.ts';
import type { Config } from './config.ts';

export interface ServerSettings {
  readonly address: string;
  readonly port: number;
  /** Empty, or a path with a slash at its start only. */
  readonly basePath: string;
}

export function readServerSettings(config: Config): ServerSettings {
  const port = config.integer('server.port', 8080, 0);
  if (port > 65_535) throw config.error(codes.badValue, 'server.port', 'must be at most 65535');
  const baseKey = 'tesseraql.http.basePath';
  const basePath = (config.text(baseKey) ?? '').trim().replace(/^\/*/, '/').replace(/\/+$/, '');
  if (!/^[\w./~-]*$/.test(basePath)) throw config.error(codes.badValue, baseKey, 'must be a plain path such as /batch');
  return { address: config.text('server.address')?.trim() || '127.0.0.1', port, basePath };
}
