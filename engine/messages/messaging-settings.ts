import { codes } from '../../adapters/errors/codes.ts';
import { TRANSPORTS, type TransportName } from '../../adapters/transports/transports.ts';
import { SECOND } from '../../streams/time/units.ts';
import { isMapping } from '../app/yaml-document.ts';
import type { Config } from '../config/config.ts';
import { interval } from '../config/settings.ts';

const CHANNELS = ['tesseraql', 'messaging', 'channels'];

export interface RetryPolicy {
  readonly maxAttempts: number;
  /** The first wait. Each further one is twice as long. */
  readonly backoffMs: number;
}

export interface MessagingSettings extends RetryPolicy {
  readonly channels: ReadonlyMap<string, TransportName>;
  readonly backstopMs: number;
  readonly dispatchMs: number;
}

function transportOf(config: Config, name: string): TransportName {
  const key = [...CHANNELS, name];
  if (!isMapping(config.raw(key)))
    throw config.error(codes.badMessagingChannel, key, 'must be a map, such as { transport: pg-notify }');
  const stranger = config.keys(key).find((inner) => inner !== 'transport');
  if (stranger !== undefined)
    throw config.error(codes.badMessagingChannel, [...key, stranger], "is no setting. A channel has only 'transport'");
  const written = config.text([...key, 'transport'])?.trim() ?? TRANSPORTS[0];
  const transport = TRANSPORTS.find((known) => known === written.toLowerCase());
  if (transport) return transport;
  throw config.error(codes.badMessagingChannel, [...key, 'transport'], `must be ${TRANSPORTS.join(' or ')}`);
}

/** The two spellings are one setting, so the later file's counts. */
function maxAttempts(config: Config): number {
  const [short, long] = ['tesseraql.outbox.maxAttempts', 'tesseraql.outbox.dispatch.maxAttempts'];
  return config.integer(config.layerOf(long) > config.layerOf(short) ? long : short, 10, 1);
}

export function readMessagingSettings(config: Config): MessagingSettings {
  const backstopMs = interval(config, 'tesseraql.messaging.backstop', 10 * SECOND);
  return {
    channels: new Map(config.keys(CHANNELS).map((name) => [name, transportOf(config, name)])),
    backstopMs,
    dispatchMs: interval(config, 'tesseraql.outbox.dispatch.fixedDelay', backstopMs),
    maxAttempts: maxAttempts(config),
    backoffMs: interval(config, 'tesseraql.outbox.backoff', 2 * SECOND),
  };
}
