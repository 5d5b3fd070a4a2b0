import { setTimeout as sleep } from 'node:timers/promises';
import type { Transport } from '../../adapters/transports/transports.ts';
import type { Clock } from '../../streams/clock.ts';
import type { ConsumerWorker } from '../consumers/worker.ts';
import type { Services } from '../runs/services.ts';

const LONGEST_GATHERING_MS = 20;

/** Relays a batch of events, tells the workers, and answers with how soon there will be more to do. */
export async function relayEvents(
  { store }: Services,
  transport: Transport,
  clock: Clock,
  streams: readonly string[],
  workers: readonly ConsumerWorker[],
): Promise<number | undefined> {
  const startedAt = performance.now();
  const { moved, hasMore, heads, nextReleaseMs = Infinity } = await transport.relay(streams);
  for (const worker of workers) worker.hear(heads);
  // A long backlog is relayed no more than half of the time, or it would run far ahead at its consumers' expense.
  if (hasMore && workers.some(({ isWorking }) => isWorking)) await sleep(performance.now() - startedAt);
  const isReleaseDue = nextReleaseMs < clock.now();
  if (isReleaseDue) await store.events.release();
  if (hasMore || isReleaseDue) return 0;
  // Letting events gather saves most of the commits where they come fast. It also keeps the signal of an event that
  // has just been moved from taking the processor from its consumers.
  if (moved > 0) await sleep(Math.min(moved + 1, LONGEST_GATHERING_MS));
  return nextReleaseMs - clock.now() + 1;
}
