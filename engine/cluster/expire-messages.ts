import { FORGOTTEN } from '../../adapters/store/messages/consumer-edits.ts';
import type { Cursor } from '../../adapters/store/messages/cursors.ts';
import type { Services } from '../runs/services.ts';
import { inBatches } from './tidy.ts';

/** Who reads a stream, and how far all of them have come. A forgotten consumer counts only where no other is left. */
function readersOf(cursors: readonly Cursor[], stream: string): { ids: string[]; floor: number } {
  const all = cursors.filter(({ positions }) => Object.hasOwn(positions, stream));
  const positionsOf = (some: readonly Cursor[]): number[] => some.map(({ positions }) => positions[stream] as number);
  const live = positionsOf(all.filter(({ app }) => app !== FORGOTTEN));
  return {
    ids: all.map(({ id }) => id),
    floor: live.length > 0 ? Math.min(...live) : Math.max(0, ...positionsOf(all)),
  };
}

async function expireStream(
  services: Services,
  known: readonly Cursor[],
  stream: string,
  cutoffMs: number,
): Promise<void> {
  const { cursors, messageRetention, records } = services.store;
  const { ids, floor } = readersOf(known, stream);
  let after = 0;
  await inBatches(services, async () => {
    const stretch = await messageRetention.expired(stream, ids, { after, floor, cutoffMs });
    if (!stretch) return false;
    after = stretch.upTo;
    if (!stretch.hasRemovable) return true;
    // Replays and new consumers, which alone can make an event needed again, take this lock too.
    return records.database.driver.withLock('consumers', async () => {
      const now = readersOf(await cursors.all(), stream);
      await messageRetention.removeEvents({ ...stretch, upTo: Math.min(stretch.upTo, now.floor) }, now.ids);
      return now.floor > stretch.upTo;
    });
  });
}

async function expireConsumed(services: Services, before: (keptMs: number) => number): Promise<void> {
  const { app, store, stopping } = services;
  const { appName, messageRetention } = app.settings;
  const known = await store.cursors.all();
  const own = known.filter((cursor) => (cursor.app === FORGOTTEN ? cursor.name : cursor.app) === appName);
  for (const stream of new Set(own.flatMap(({ positions }) => Object.keys(positions))))
    await expireStream(services, known, stream, before(messageRetention.eventsMs));

  if (messageRetention.consumedKeysMs === undefined) return;
  for (const { id, positions } of own) {
    for (const stream of Object.keys(positions)) {
      const batches = store.messageRetention.removeKeys(id, stream, before(messageRetention.consumedKeysMs));
      for await (const _ of batches) if (stopping.aborted) return;
    }
  }
}

/** Removes the events, outbox and inbox rows and idempotency keys that are past their time. Without channels it asks nothing. */
export async function expireMessages(services: Services, nowMs: number): Promise<void> {
  const { app, store } = services;
  const { appName, messageRetention } = app.settings;
  const before = (keptMs: number): number => Math.max(0, Math.floor(nowMs - keptMs));
  const [hasEvents, hasNotifications] = [app.messaging.channels.size > 0, app.notifications.names.length > 0];
  if (hasEvents || hasNotifications)
    await inBatches(services, () =>
      store.messageRetention.removeOutboxRows(appName, before(messageRetention.outboxMs)),
    );
  if (hasNotifications)
    await inBatches(services, () => store.messageRetention.removeInboxRows(appName, before(messageRetention.inboxMs)));
  if (hasEvents) await expireConsumed(services, before);
}
