import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import type { OutboxSelection } from '../../../adapters/store/messages/outbox-entries.ts';
import { type DeliveryStatus, deliveryChange } from '../../../machines/delivery.ts';
import type { Services } from '../../runs/services.ts';
import { isPublishedBy } from './find-events.ts';
import {
  DEFAULT_LIMIT,
  type OutboxChange,
  type OutboxQuery,
  readFilter,
  readId,
  readStatuses,
  refusal,
  statusesToChange,
  type Verb,
} from './queries.ts';
import { announceChange } from './readers.ts';
import { type ChangeReport, OUTBOX_STATUSES, type OutboxDetail, type OutboxReport, reportEntry } from './reports.ts';
import { Tally } from './tally.ts';

async function selectionOf(
  services: Services,
  query: OutboxQuery,
  statuses: readonly DeliveryStatus[] | undefined,
): Promise<OutboxSelection> {
  const { settings, messaging } = services.app;
  const { channel, topic } = query;
  const filter = await readFilter(services, query);
  return { ...filter, app: settings.appName, eventChannels: [...messaging.channels.keys()], channel, topic, statuses };
}

export async function listOutbox(services: Services, query: OutboxQuery): Promise<OutboxReport[]> {
  const selection = await selectionOf(services, query, readStatuses(OUTBOX_STATUSES, query));
  return (await services.store.outboxEntries.newest(selection, query.limit ?? DEFAULT_LIMIT)).map(reportEntry);
}

export async function showOutboxEntry({ app, store }: Services, id: string): Promise<OutboxDetail> {
  const entry = await store.outboxEntries.find(readId(id));
  if (entry && isPublishedBy(app, entry)) return { ...reportEntry(entry), payloadJson: entry.payloadJson };
  throw new DaybookError(codes.unknownMessage, `There is no outbox entry ${id}.`);
}

async function nothingToChange(services: Services, verb: Verb, id: string): Promise<Error> {
  const { status, type } = await showOutboxEntry(services, id);
  const hints = {
    EVENT: ` It is with its consumers: see daybook events ${verb}.`,
    NOTIFICATION: verb === 'replay' ? ' --include-sent sends it again.' : '',
  };
  return refusal(`There is nothing to ${verb}: ${id} is ${status}.${status === 'SENT' ? hints[type] : ''}`);
}

/** Replays or discards notifications, and events that have not been relayed. Each page commits by itself. */
export async function changeOutbox(services: Services, verb: Verb, request: OutboxChange): Promise<ChangeReport> {
  const { outboxEntries } = services.store;
  const statuses = statusesToChange(verb, OUTBOX_STATUSES, request, {
    flag: '--include-sent',
    isGiven: request.includeSent,
  });
  const selection = await selectionOf(services, request, statuses);
  const tally = new Tally(OUTBOX_STATUSES, request.limit);
  const change = (ids: readonly string[], status: DeliveryStatus): Promise<number> | number => {
    if (request.dryRun) return ids.length;
    // One that a node has taken or ended since it was read is left alone, and not counted.
    const step = { ...deliveryChange(verb), from: [status] };
    return verb === 'replay' ? outboxEntries.replay(ids, step) : outboxEntries.discard(selection.app, ids, step);
  };

  for (let after: string | undefined, hasMore = true; hasMore && tally.room > 0; ) {
    const { room } = tally;
    const page = await outboxEntries.next(selection, after, room);
    for (const status of new Set(page.map((entry) => entry.status))) {
      const ids = page.flatMap((entry) => (entry.status === status ? entry.id : []));
      tally.add(status, await change(ids, status));
    }
    [after, hasMore] = [page.at(-1)?.id, page.length === room];
  }
  const report = tally.report(request.dryRun);
  if (request.id !== undefined && report.count === 0) throw await nothingToChange(services, verb, request.id);
  if (!request.dryRun) await announceChange(services);
  return report;
}
