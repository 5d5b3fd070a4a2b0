import { codes } from '../../adapters/errors/codes.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import { MINUTE } from '../../streams/time/units.ts';
import type { Findings } from '../app/findings.ts';
import type { Config } from '../config/config.ts';
import { interval } from '../config/settings.ts';
import type { NotificationChannels } from './channels.ts';

const CHANNEL = 'tesseraql.notifications.alerts.channel';

export interface AlertSettings {
  /** Undefined where alerts are only stored and logged. */
  readonly channel: string | undefined;
  readonly checkIntervalMs: number;
  readonly failureWarnPercent: number;
}

function failureWarnPercent(config: Config): number {
  const key = 'tesseraql.diagnostics.batchFailureWarnPercent';
  const text = config.text(key)?.trim() ?? '10';
  if (/^\d+(?:\.\d+)?$/.test(text)) return Number(text);
  throw config.error(codes.badValue, key, `must be a number such as 10 or 2.5, and is '${config.raw(key)}'`);
}

export function readAlertSettings(config: Config): AlertSettings {
  const channel = config.text(CHANNEL)?.trim() || undefined;
  // A name that the outbox cannot hold would keep failures from being recorded.
  if (channel && !/^\P{Cc}{1,200}$/u.test(channel))
    throw config.error(codes.badChannel, CHANNEL, "must be a channel's name");
  return {
    channel,
    checkIntervalMs: interval(config, 'tesseraql.notifications.alerts.checkInterval', MINUTE),
    failureWarnPercent: failureWarnPercent(config),
  };
}

export function lintAlertsChannel(config: Config, channels: NotificationChannels, findings: Findings): void {
  const { channel } = readAlertSettings(config);
  if (channel === undefined) return;
  if (!channels.names.includes(channel)) {
    const text = `There is no channel '${channel}' under tesseraql.notifications.channels, so alerts cannot be sent.`;
    findings.warning(codes.badChannel, text + suggestion(channel, channels.names), config.placeOf(CHANNEL));
  } else if (channels.typeOf(channel) === 'inbox') {
    const text = `'${channel}' is an inbox, and an alert has no recipient. Name a mail or webhook channel.`;
    findings.error(codes.inboxWithoutRecipient, text, config.placeOf(CHANNEL));
  }
}
