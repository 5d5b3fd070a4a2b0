import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import type { Reader } from '../../../adapters/store/messages/deliveries.ts';
import { streamOf } from '../../../adapters/store/messages/event-log.ts';
import type { OutboxEntry } from '../../../adapters/store/messages/outbox-entries.ts';
import type { App } from '../../app/app.ts';
import type { Services } from '../../runs/services.ts';
import { DEFAULT_LIMIT, type EventQuery, readFilter, readId, readStatuses } from './queries.ts';
import { ownCursors, streamsMatching, unreadStreams } from './readers.ts';
import { EVENT_STATUSES, type EventDetail, type EventReport, reportEvent } from './reports.ts';

export type FoundEvent = OutboxEntry & { readonly stream: string; readonly payloadJson: string };

export function isPublishedBy({ settings, messaging }: App, { app, channel }: OutboxEntry): boolean {
  return app === undefined ? messaging.channels.has(channel) : app === settings.appName;
}

/** An event that this app has published, or that one of its consumers reads. */
export async function findEvent({ app, store }: Services, id: string): Promise<FoundEvent> {
  const entry = await store.outboxEntries.find(readId(id));
  if (entry?.topic !== undefined) {
    const stream = streamOf(entry.channel, entry.topic);
    const isRead = ownCursors(app, await store.cursors.all()).some(({ positions }) => Object.hasOwn(positions, stream));
    if (isRead || isPublishedBy(app, entry)) return { ...entry, stream };
  }
  const isNotification = entry !== undefined && isPublishedBy(app, entry);
  const hint = isNotification ? ' That is a notification: see daybook outbox show.' : '';
  throw new DaybookError(codes.unknownMessage, `There is no event ${id}.${hint}`);
}

/** The newest events, each once for every consumer of this app that reads it. */
export async function listEvents(services: Services, query: EventQuery): Promise<EventReport[]> {
  const { app, store } = services;
  const { limit = DEFAULT_LIMIT } = query;
  const statuses = readStatuses(EVENT_STATUSES, query) ?? Object.values(EVENT_STATUSES);
  const filter = await readFilter(services, query);
  const number = query.id === undefined ? undefined : (await store.outboxEntries.find(readId(query.id)))?.number;
  const all = await store.cursors.all();
  const readers: (Reader & { readonly name: string | null })[] = ownCursors(app, all, query.consumer);
  if (query.consumer === undefined)
    readers.push({ id: '-', name: null, positions: await unreadStreams(services, all) });

  // By the log's order, and before all of those by the outbox's.
  const found = new Map<string, { readonly report: EventReport; readonly rank: number }>();
  for (const reader of readers) {
    const { name, positions } = reader;
    const streams = streamsMatching(Object.keys(positions), query);
    const publisher = name === null ? app.settings.appName : undefined;
    for (const stream of statuses.includes('PENDING') ? streams : []) {
      for (const entry of await store.outboxEntries.unrelayed(stream, filter, publisher, limit))
        found.set(`${entry.id} ${name}`, { report: reportEvent(entry, name), rank: Number.MAX_SAFE_INTEGER });
    }
    const selection = { ...filter, number, publisher, statuses, streams, backlogStreams: streams };
    for (const event of await store.deliveries.newest(reader, selection, limit))
      found.set(`${event.id} ${name}`, { report: reportEvent(event, name), rank: event.number });
  }
  return [...found.values()]
    .sort((a, b) => b.rank - a.rank || b.report.id.localeCompare(a.report.id, 'en'))
    .slice(0, limit)
    .map(({ report }) => report);
}

export async function showEvent(services: Services, eventId: string): Promise<EventDetail> {
  const { stream: _, payloadJson, ...entry } = await findEvent(services, eventId);
  const { id, channel, topic, key, app, tenant, source, publishedAt } = reportEvent(entry, null);
  const reports = await listEvents(services, { id, channel, topic, limit: 1000 });
  const deliveries = reports.map(({ consumer, status, attempts, lastError, dueAt }) => ({
    consumer,
    status,
    attempts,
    lastError,
    dueAt,
  }));
  return { id, channel, topic, key, app, tenant, source, publishedAt, payloadJson, deliveries };
}
