import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Config } from './config.ts';

// A longer timer would fire at once.
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
export const MAX_TIMEOUT_SECONDS = 2_000_000;

export interface Settings {
  readonly appName: string;
  readonly workFolder: string;
  readonly nodeId: string;
  readonly timeoutSeconds: number;
  /** Negative for no limit. */
  readonly maxRows: number;
  readonly onOverflow: 'fail' | 'warn';
  readonly heartbeatIntervalMs: number;
  readonly livenessWindowMs: number;
  /** Undefined to wait without limit. */
  readonly shutdownTimeoutMs: number | undefined;
  readonly areMigrationsEnabled: boolean;
  readonly historyName: string;
}

function appName(config: Config): string {
  const key = 'tesseraql.app.name';
  const name = config.text(key)?.trim();
  if (!name) {
    throw new DaybookError(codes.appNameMissing, `The app has no name. Set ${key} in config/tesseraql.yml.`, {
      place: config.placeOf(key),
    });
  }
  if (/[/.\p{Cc}]|^_|^(?:tql|assets)$/u.test(name) || name.length > 200) {
    throw config.error(
      codes.badAppName,
      key,
      "may not contain '/' or '.', start with '_', be 'tql' or 'assets', or pass 200 characters",
    );
  }
  return name;
}

function heartbeat(config: Config): Pick<Settings, 'heartbeatIntervalMs' | 'livenessWindowMs'> {
  const [intervalKey, windowKey] = ['tesseraql.batch.heartbeat.interval', 'tesseraql.batch.heartbeat.livenessWindow'];
  const heartbeatIntervalMs = config.duration(intervalKey, 30_000);
  const livenessWindowMs = config.duration(windowKey, 300_000);
  if (heartbeatIntervalMs === 0) throw config.error(codes.badDuration, intervalKey, 'must be more than 0');
  if (livenessWindowMs <= heartbeatIntervalMs) {
    throw config.error(
      codes.narrowLivenessWindow,
      windowKey,
      'must be longer than the heartbeat interval, or healthy runs would be reaped',
    );
  }
  return { heartbeatIntervalMs: Math.min(heartbeatIntervalMs, LONGEST_TIMER_MS / 2), livenessWindowMs };
}

export function readSettings(config: Config, appHome: string): Settings {
  const name = appName(config);
  const shutdownTimeoutMs = Math.min(config.duration('tesseraql.shutdown.timeout', 45_000), LONGEST_TIMER_MS);
  return {
    appName: name,
    workFolder: resolve(appHome, config.text('tesseraql.app.work') || 'work'),
    nodeId: (config.text('tesseraql.batch.nodeId') || `${hostname()}-${process.pid}`).slice(0, 200),
    timeoutSeconds: Math.min(config.integer('tesseraql.sql.timeoutSeconds', 30, 0), MAX_TIMEOUT_SECONDS),
    maxRows: config.integer('tesseraql.resultMaterialization.maxRows', 10_000, -Infinity),
    onOverflow: config.choice('tesseraql.resultMaterialization.onOverflow', ['fail', 'warn']),
    ...heartbeat(config),
    shutdownTimeoutMs: config.boolean('tesseraql.shutdown.forceOnTimeout', true) ? shutdownTimeoutMs : undefined,
    areMigrationsEnabled: config.boolean('tesseraql.migrations.enabled', true),
    historyName: config.text('tesseraql.migrations.historyName') || name,
  };
}
