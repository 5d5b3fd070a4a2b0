import type { Cursor } from '../../adapters/store/messages/cursors.ts';
import type { App } from '../app/app.ts';
import type { Subscription } from '../routes/route.ts';
import type { Services } from '../runs/services.ts';

/** Where a consumer starts on a stream that it has not read before. */
function startOf(
  { routes, settings }: App,
  { startsAtEarliest }: Subscription,
  stream: string,
  cursors: readonly Cursor[],
): number {
  const readers = startsAtEarliest ? [] : cursors.filter(({ positions }) => Object.hasOwn(positions, stream));
  const positionsOf = (some: readonly Cursor[]): number[] => some.map(({ positions }) => positions[stream] as number);
  // One that the app no longer declares has probably been renamed to this.
  const gone = readers.filter(({ app, name }) => app === settings.appName && !routes.declares(name));
  return Math.max(0, ...positionsOf(gone.length > 0 ? gone : readers));
}

/** Gives each of the app's consumers a position on each of its streams. Those that have one keep it. */
export async function registerConsumers({ app, store: { cursors, records } }: Services): Promise<void> {
  if (app.routes.consumers.length === 0) return;
  const { appName } = app.settings;
  await records.database.driver.withLock('consumers', async () => {
    const known = await cursors.all();
    for (const { consume } of app.routes.consumers) {
      const cursor = known.find(({ app: owner, name }) => owner === appName && name === consume.name);
      const added = consume.streams.filter((stream) => !Object.hasOwn(cursor?.positions ?? {}, stream));
      const starts = Object.fromEntries(added.map((stream) => [stream, startOf(app, consume, stream, known)]));
      if (!cursor) await records.tryWrite([cursors.creating(appName, consume.name, starts)]);
      else if (added.length > 0) await cursors.reposition(cursor.id, (positions) => ({ ...starts, ...positions }));
    }
  });
}
