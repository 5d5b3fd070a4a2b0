import type { ConsumerEdit } from '../../../adapters/store/messages/consumer-edits.ts';
import type { Cursor } from '../../../adapters/store/messages/cursors.ts';
import type { EventDelivery, Selection } from '../../../adapters/store/messages/deliveries.ts';
import { deliveryChange } from '../../../machines/delivery.ts';
import type { Services } from '../../runs/services.ts';
import { findEvent, listEvents } from './find-events.ts';
import { type EventChange, readFilter, refusal, statusesToChange, type Verb } from './queries.ts';
import { announceChange, declaredStreams, ownCursors, streamsMatching } from './readers.ts';
import { type ChangeReport, EVENT_STATUSES } from './reports.ts';
import { Tally } from './tally.ts';

/** One consumer's part of a change. */
interface Pass {
  readonly services: Services;
  readonly request: EventChange;
  readonly selection: Selection;
  readonly cursor: Cursor;
  /** Absent in a dry run, which locks nothing. */
  readonly edit: ConsumerEdit | undefined;
  readonly tally: Tally;
}

async function* pages({ services, selection, cursor, edit, tally }: Pass): AsyncGenerator<EventDelivery[]> {
  for (let after = 0; tally.room > 0; ) {
    const { room } = tally;
    const page = await services.store.deliveries.next(edit?.cursor ?? cursor, selection, after, room, edit?.run);
    if (page.length > 0) yield page;
    if (page.length < room) return;
    after = (page.at(-1) as EventDelivery).number;
  }
}

/** The messages that were given up on, and that would now undo what a later one of their key has done. */
async function overtakenIn(page: readonly EventDelivery[], pass: Pass): Promise<Set<EventDelivery>> {
  const { services, request, selection, cursor, edit } = pass;
  const passedOver = page.filter(({ key, status }) => key !== undefined && status !== 'DONE' && status !== 'FAILED');
  const [first] = passedOver;
  if (!first || request.force) return new Set();
  const keys = [...new Set(passedOver.map(({ key }) => key as string))];
  // What is applied again after it has not overtaken it. Under a limit, that may not be reached.
  const repeated = request.includeConsumed && request.limit === undefined ? selection : undefined;
  const last = await services.store.deliveries.lastConsumed(cursor, keys, first.number, repeated, edit?.run);
  return new Set(
    passedOver.filter(({ key, number, wasOvertaken }) => wasOvertaken || number < (last.get(key as string) ?? 0)),
  );
}

async function replay(pass: Pass): Promise<void> {
  for await (const page of pages(pass)) {
    const overtaken = await overtakenIn(page, pass);
    const replayed = page.filter((message) => !overtaken.has(message));
    await pass.edit?.replay(replayed, deliveryChange('replay'));
    for (const { id } of overtaken) pass.tally.addOvertaken(id);
    for (const { status } of replayed) pass.tally.add(status);
  }
}

async function discard(pass: Pass): Promise<void> {
  for await (const page of pages(pass)) {
    const unreached = page.findLast(({ isHeld }) => !isHeld);
    if (unreached) await pass.edit?.holdBacklog(pass.selection.backlogStreams, unreached.number);
    await pass.edit?.discard(page, deliveryChange('discard'));
    for (const { status } of page) pass.tally.add(status);
  }
}

/** The number in the log of the event that a request names, if it names one. */
async function numberOf(services: Services, verb: Verb, { id }: EventChange): Promise<number | undefined> {
  if (id === undefined) return undefined;
  const { number } = await findEvent(services, id);
  if (number !== undefined) return number;
  throw refusal(`Event ${id} is in the outbox, and has reached no consumer. See daybook outbox ${verb}.`);
}

/** An id asks for one thing, so finding nothing to do is a mistake that has to be explained. */
async function nothingToChange(services: Services, verb: Verb, { id, consumer }: EventChange): Promise<Error> {
  const standings = await listEvents(services, { id, consumer });
  const states = standings.map(({ status, consumer }) => `${status} for ${consumer ?? 'want of a consumer'}`);
  const isConsumed = verb === 'replay' && standings.some(({ status }) => status === 'CONSUMED');
  const hint = isConsumed ? ' --consumer with --include-consumed applies it again.' : '';
  return refusal(
    `There is nothing to ${verb}: event ${id} is ${states.join(', ') || 'not read by that consumer'}.${hint}`,
  );
}

/** Replays or discards events, in one transaction for each consumer. */
export async function changeEvents(services: Services, verb: Verb, request: EventChange): Promise<ChangeReport> {
  const { app, store } = services;
  const { consumer, includeConsumed, dryRun } = request;
  if (includeConsumed && consumer === undefined)
    throw refusal('--include-consumed needs --consumer, so that no other consumer applies anything twice.');
  const statuses = statusesToChange(verb, EVENT_STATUSES, request, {
    flag: '--include-consumed',
    isGiven: includeConsumed,
  });
  const filter = {
    ...(await readFilter(services, request)),
    number: await numberOf(services, verb, request),
    statuses,
  };
  const cursors = ownCursors(app, await store.cursors.all(), consumer);
  if (verb === 'replay' && consumer !== undefined && !app.routes.declares(consumer))
    throw refusal(`The app no longer declares ${consumer}, so nothing would apply its messages.`);

  const tally = new Tally(EVENT_STATUSES, request.limit);
  const change = (cursor: Cursor, edit?: ConsumerEdit): Promise<void> => {
    const declared = declaredStreams(app, cursor);
    const streams = streamsMatching(verb === 'replay' ? declared : Object.keys(cursor.positions), request);
    const selection = { ...filter, streams, backlogStreams: declared };
    return { replay, discard }[verb]({ services, request, selection, cursor, edit, tally });
  };
  for (const cursor of cursors) {
    const editing = (): Promise<void> => store.consumerEdits.edit(cursor.id, (edit) => change(edit.cursor, edit));
    if (dryRun) await change(cursor);
    else {
      // The lock keeps retention from removing an event that is about to be needed again.
      await store.records.database.driver.withLock('consumers', editing);
      await announceChange(services);
    }
  }
  const report = tally.report(dryRun);
  if (request.id !== undefined && report.count + report.overtaken === 0)
    throw await nothingToChange(services, verb, request);
  return report;
}
