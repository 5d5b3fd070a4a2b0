import { setTimeout as sleep } from 'node:timers/promises';
import type { Positions } from '../../adapters/store/messages/event-log.ts';
import type { Transport } from '../../adapters/transports/transports.ts';
import type { Clock } from '../../streams/clock.ts';
import type { Services } from '../runs/services.ts';

const LONGEST_GATHERING_MS = 20;

/** Relays a batch of events, tells of the streams' heads, and answers with how soon there will be more to do. */
export async function relayEvents(
  { store }: Services,
  transport: Transport,
  clock: Clock,
  streams: readonly string[],
  onHeads: (heads: Positions) => void,
): Promise<number | undefined> {
  const { moved, hasMore, heads, nextReleaseMs = Infinity } = await transport.relay(streams);
  onHeads(heads);
  const isReleaseDue = nextReleaseMs < clock.now();
  if (isReleaseDue) await store.events.release();
  if (hasMore || isReleaseDue) return 0;
  // Where events come faster than they are relayed, letting some gather saves most of the commits.
  if (moved > 1) await sleep(Math.min(moved, LONGEST_GATHERING_MS));
  return nextReleaseMs - clock.now() + 1;
}
