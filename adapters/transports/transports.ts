import type { Listener } from '../database/port.ts';
import type { Survey } from '../store/messages/event-log.ts';
import type { Store } from '../store/store.ts';

/** The first is the default. */
export const TRANSPORTS = ['pg-notify', 'db-poll'] as const;

export type TransportName = (typeof TRANSPORTS)[number];

export interface Push {
  /** Returns what stops it. */
  listen(listener: Listener): Promise<() => Promise<void>>;
  /** Sends a token to all listeners, by the way that wake-ups come. */
  probe(token: string): Promise<void>;
}

/**
 * What lies between the outbox, which publishers write, and the log, which consumers read. Order, deduplication and
 * retries are not its business, so a broker needs only to carry events from the one to the other.
 */
export interface Transport {
  /** Carries a batch of committed events, and says how far these streams then reach in the log. */
  relay(streams: readonly string[]): Promise<Survey>;
  /** Absent where it can only be polled. */
  readonly push?: Push | undefined;
}

export function openTransport(name: TransportName, { events, outbox, records: { database } }: Store): Transport {
  const signals = name === 'pg-notify' ? database.driver.signals : undefined;
  return {
    relay: (streams) => events.relay(streams),
    push: signals && {
      listen: (listener) => signals.listen(outbox.schema, listener),
      probe: async (token) => void (await database.commit([signals.probe(token)])),
    },
  };
}
