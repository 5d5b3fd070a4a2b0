import type pg from 'pg';
import type { Signals } from '../database/port.ts';
import { sql } from '../sql/statement.ts';
import { SIGNAL_CHANNEL } from './relay.ts';

const PROBE_CHANNEL = 'tql_probe';

/** `withConfig` tries its argument with the settings that the server accepts. */
export function postgresSignals(withConfig: <T>(open: (config: pg.ClientConfig) => Promise<T>) => Promise<T>): Signals {
  return {
    listen: (schema, { onSignal, onLost }) =>
      withConfig(async (config) => {
        const { default: createSubscriber } = (await import('pg-listen')).default;
        // Its own retries would go on after it is closed, and its check waits forever on a stalled socket.
        const subscriber = createSubscriber(
          { ...config, query_timeout: config.connectionTimeoutMillis },
          { retryLimit: 1, paranoidChecking: false, parse: String },
        );
        const close = async (): Promise<void> => void (await subscriber.close());
        subscriber.events.on('error', onLost);
        subscriber.notifications.on(SIGNAL_CHANNEL, (of) => of === schema && onSignal(undefined));
        subscriber.notifications.on(PROBE_CHANNEL, onSignal);
        try {
          await subscriber.connect();
          await Promise.all([SIGNAL_CHANNEL, PROBE_CHANNEL].map((channel) => subscriber.listenTo(channel)));
        } catch (error) {
          void close();
          throw error;
        }
        return async () => {
          // With a query under way, the driver drops the socket instead of waiting for a goodbye that may never come.
          subscriber.unlistenAll().catch(() => {});
          await close();
        };
      }),
    probe: (token) => sql`select pg_notify(${PROBE_CHANNEL}, ${token})`,
  };
}
