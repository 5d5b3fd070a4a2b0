import { FORGOTTEN } from '../../adapters/store/messages/consumer-edits.ts';
import type { Cursor } from '../../adapters/store/messages/cursors.ts';
import { namesOf } from '../../adapters/store/messages/event-log.ts';
import type { Subscription } from '../routes/route.ts';
import type { Services } from '../runs/services.ts';

/** Where a consumer starts on a stream that it has not read before. `dropped` are those that this deployment drops. */
function startOf(
  { log }: Services,
  consume: Subscription,
  stream: string,
  all: readonly Cursor[],
  dropped: readonly Cursor[],
): number {
  const furthest = (cursors: readonly Cursor[]): Cursor | undefined =>
    cursors
      .filter(({ positions }) => !consume.startsAtEarliest && Object.hasOwn(positions, stream))
      .sort((a, b) => Number(b.positions[stream]) - Number(a.positions[stream]))[0];
  // One that goes as this one comes has probably been renamed.
  const other = furthest(dropped) ?? furthest(all);
  const leader = other?.app === FORGOTTEN ? 'a forgotten consumer stopped' : `${other?.name} stands`;
  const where = other ? `where ${leader}` : 'at its first event';
  log.info(`The consumer ${consume.name} starts on ${namesOf(stream).topic} ${where}.`);
  return other?.positions[stream] ?? 0;
}

/** Gives each of the app's consumers a position on each of its streams. Those that have one keep it. */
export async function registerConsumers(services: Services): Promise<void> {
  const { routes, settings } = services.app;
  const { cursors, records } = services.store;
  if (routes.consumers.length === 0) return;
  await records.database.driver.withLock('consumers', async () => {
    const all = await cursors.all();
    const ours = all.filter(({ app }) => app === settings.appName);
    const changed = ours.filter(({ name, isRetired }) => isRetired === routes.declares(name));
    const dropped = changed.filter(({ isRetired }) => !isRetired);
    for (const { consume } of routes.consumers) {
      const cursor = ours.find(({ name }) => name === consume.name);
      const added = consume.streams.filter((stream) => !Object.hasOwn(cursor?.positions ?? {}, stream));
      const starts = Object.fromEntries(
        added.map((stream) => [stream, startOf(services, consume, stream, all, dropped)]),
      );
      if (!cursor) await records.tryWrite([cursors.creating(settings.appName, consume.name, starts)]);
      else if (added.length > 0) await cursors.reposition(cursor.id, (positions) => ({ ...starts, ...positions }));
    }
    for (const { id, isRetired } of changed) await cursors.setRetired(id, !isRetired);
  });
}
