import { setTimeout as sleep } from 'node:timers/promises';
import type { Transport } from '../../adapters/transports/transports.ts';
import type { Clock } from '../../streams/clock.ts';
import type { ConsumerWorker } from '../consumers/worker.ts';
import type { Services } from '../runs/services.ts';

const [SHORTEST_GATHERING_MS, LONGEST_GATHERING_MS] = [2, 20];

/** Returns what relays a batch of events and tells the workers. It answers with how soon there will be more to do. */
export function eventRelay(
  { app, store }: Services,
  transport: Transport,
  clock: Clock,
  workers: readonly ConsumerWorker[],
): () => Promise<number | undefined> {
  const streams = [...new Set(app.routes.consumers.flatMap(({ consume }) => consume.streams))];
  let gatheringMs = 0;

  return async () => {
    const startedAt = performance.now();
    const { moved, hasMore, heads, nextReleaseMs = Infinity } = await transport.relay(streams);
    for (const worker of workers) worker.hear(heads);
    // A long backlog is relayed no more than half of the time, or it would run far ahead at its consumers' expense.
    if (hasMore && workers.some(({ isWorking }) => isWorking)) await sleep(performance.now() - startedAt);
    const isReleaseDue = nextReleaseMs < clock.now();
    if (isReleaseDue) await store.events.release();
    if (hasMore || isReleaseDue) return 0;

    // While each relay finds several events, it waits longer for more, which saves most of the commits. Even after one,
    // it keeps that event's own signal from taking the processor from its consumers.
    gatheringMs = moved > 1 ? Math.min(2 * gatheringMs + moved, LONGEST_GATHERING_MS) : moved * SHORTEST_GATHERING_MS;
    if (gatheringMs > 0) await sleep(gatheringMs);
    return nextReleaseMs - clock.now() + 1;
  };
}
