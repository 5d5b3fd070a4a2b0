import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../../adapters/errors/suggest.ts';
import { FORGOTTEN } from '../../../adapters/store/messages/consumer-edits.ts';
import type { Cursor } from '../../../adapters/store/messages/cursors.ts';
import { namesOf, type Positions } from '../../../adapters/store/messages/event-log.ts';
import { openTransport } from '../../../adapters/transports/transports.ts';
import type { App } from '../../app/app.ts';
import type { Services } from '../../runs/services.ts';
import { CONSUMERS_CHANGED } from '../listen.ts';
import type { EventQuery } from './queries.ts';

/** The app's consumers that have a cursor, or the one with this name, which has none if it has never been served. */
export function ownCursors({ routes, settings }: App, all: readonly Cursor[], name?: string): Cursor[] {
  const own = all.filter(({ app }) => app === settings.appName);
  const found = own.filter((cursor) => cursor.name === (name ?? cursor.name));
  if (name === undefined || found.length > 0 || routes.declares(name)) return found;
  const names = new Set([...own, ...routes.consumers.map(({ consume }) => consume)].map((known) => known.name));
  throw new DaybookError(codes.unknownMessage, `There is no consumer '${name}'.${suggestion(name, names)}`);
}

/** The streams that a consumer's document names. While that is broken, all that it has read. */
export function declaredStreams({ routes }: App, { name, positions }: Pick<Cursor, 'name' | 'positions'>): string[] {
  const declared = routes.consumers.find(({ consume }) => consume.name === name)?.consume.streams;
  return Object.keys(positions).filter((stream) => declared?.includes(stream) ?? routes.declares(name));
}

export function streamsMatching(streams: readonly string[], { channel, topic }: EventQuery): string[] {
  return streams.filter((stream) => {
    const names = namesOf(stream);
    return names.channel === (channel ?? names.channel) && names.topic === (topic ?? names.topic);
  });
}

/** The streams on the app's channels that no consumer of any app reads, each with where a first one would start. */
export async function unreadStreams(
  { app, store: { backlogs } }: Services,
  all: readonly Cursor[],
): Promise<Positions> {
  const readersOf = (stream: string): Cursor[] => all.filter(({ positions }) => Object.hasOwn(positions, stream));
  const unread = [...(await backlogs.unrelayedStreams()), ...(await backlogs.streams())]
    .filter((stream) => app.messaging.channels.has(namesOf(stream).channel))
    .filter((stream) => readersOf(stream).every((cursor) => cursor.app === FORGOTTEN))
    .sort();
  return Object.fromEntries(
    unread.map((stream) => [stream, Math.max(0, ...readersOf(stream).map(({ positions }) => positions[stream] ?? 0))]),
  );
}

/** Tells serving nodes to look again. Where they cannot be told, they find the change at their next poll. */
export async function announceChange({ app, store, log, wakeOutbox }: Services): Promise<void> {
  wakeOutbox();
  if (![...app.messaging.channels.values()].includes('pg-notify')) return;
  await openTransport('pg-notify', store)
    .push?.probe(CONSUMERS_CHANGED)
    .catch((error) => log.warn(`The change is made, but nodes will not see it before they poll: ${messageOf(error)}`));
}
