import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { DAY, HOUR, MINUTE } from '../../streams/time/units.ts';
import { canonicalZone } from '../../streams/time/zones.ts';
import type { Config } from './config.ts';

// A longer timer would fire at once.
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
export const MAX_TIMEOUT_SECONDS = 2_000_000;

export interface MessageRetention {
  readonly sweepMs: number;
  readonly eventsMs: number;
  readonly outboxMs: number;
  readonly inboxMs: number;
  /** Undefined where they are kept for good. */
  readonly consumedKeysMs: number | undefined;
}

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
  /** Undefined for the process's own. */
  readonly timezone: string | undefined;
  readonly reaperIntervalMs: number;
  readonly slaSweepIntervalMs: number;
  /** Undefined where history is kept for good. */
  readonly retention: { readonly sweepMs: number; readonly jobsMs: number } | undefined;
  readonly messageRetention: MessageRetention;
  readonly readinessTtlMs: number;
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

export function interval(config: Config, key: string, fallback: number): number {
  const ms = config.duration(key, fallback);
  if (ms === 0) throw config.error(codes.badDuration, key, 'must be more than 0');
  return Math.min(ms, LONGEST_TIMER_MS);
}

export const ZONE_SYNTAX = 'a time zone such as Asia/Tokyo or UTC';

function timezone(config: Config): string | undefined {
  const key = 'tesseraql.batch.timezone';
  const name = config.text(key)?.trim() || undefined;
  if (name === undefined || canonicalZone(name)) return name;
  throw config.error(codes.badValue, key, `must be ${ZONE_SYNTAX}, and is '${config.raw(key)}'`);
}

/** How long something under `tesseraql.retention` is kept. Undefined if that is not set. */
function keptFor(config: Config, name: string): number | undefined {
  const key = `tesseraql.retention.${name}`;
  const text = config.text(key)?.trim();
  // A bare number is seconds, and whoever writes 90 here means days. What is removed does not come back.
  if (/^[1-9]\d{0,3}$/.test(text ?? ''))
    throw config.error(codes.badDuration, key, 'needs a unit, such as 90d: without one it is seconds');
  return text === undefined ? undefined : config.duration(key, 0);
}

function retention(config: Config): Pick<Settings, 'retention' | 'messageRetention'> {
  const [sweepKey, inboxKey] = ['tesseraql.retention.sweep', 'tesseraql.inbox.retentionDays'];
  const sweepMs = interval(config, sweepKey, HOUR);
  const [jobsMs, eventsMs, outboxMs, consumedKeysMs] = ['jobs', 'events', 'outbox', 'consumedKeys'].map((name) =>
    keptFor(config, name),
  );
  // Whoever sets the sweep beside a time for messages has not asked for the history of jobs to go.
  const isSweepForJobs =
    config.text(sweepKey) !== undefined &&
    (eventsMs ?? outboxMs ?? consumedKeysMs ?? config.text(inboxKey)) === undefined;
  return {
    retention: jobsMs !== undefined || isSweepForJobs ? { sweepMs, jobsMs: jobsMs ?? 90 * DAY } : undefined,
    messageRetention: {
      sweepMs,
      eventsMs: eventsMs ?? 30 * DAY,
      outboxMs: outboxMs ?? 30 * DAY,
      inboxMs: config.integer(inboxKey, 90, 1) * DAY,
      consumedKeysMs,
    },
  };
}

function heartbeat(config: Config): Pick<Settings, 'heartbeatIntervalMs' | 'livenessWindowMs'> {
  const [intervalKey, windowKey] = ['tesseraql.batch.heartbeat.interval', 'tesseraql.batch.heartbeat.livenessWindow'];
  const heartbeatIntervalMs = interval(config, intervalKey, 30_000);
  const livenessWindowMs = config.duration(windowKey, 300_000);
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
    timezone: timezone(config),
    reaperIntervalMs: interval(config, 'tesseraql.batch.reaperInterval', MINUTE),
    slaSweepIntervalMs: interval(config, 'tesseraql.batch.slaSweepInterval', MINUTE),
    ...retention(config),
    readinessTtlMs: config.duration('tesseraql.diagnostics.readinessTtl', 1000),
  };
}
