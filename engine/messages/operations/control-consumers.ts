import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../../adapters/errors/suggest.ts';
import type { Cursor } from '../../../adapters/store/messages/cursors.ts';
import { namesOf } from '../../../adapters/store/messages/event-log.ts';
import { registerConsumers } from '../../consumers/register.ts';
import { type PauseOptions, pausedBy } from '../../pause-options.ts';
import type { Services } from '../../runs/services.ts';
import { type PauseReport, reportPause } from '../../schedules/upcoming.ts';
import { refusal } from './queries.ts';
import { announceChange, declaredStreams, ownCursors, streamsMatching } from './readers.ts';

export interface ForgetReport {
  readonly consumer: string;
  readonly topics: readonly string[];
  /** The dead letters and other messages that it had set aside. */
  readonly dropped: number;
}

async function cursorNamed({ app, store }: Services, name: string): Promise<Cursor | undefined> {
  return ownCursors(app, await store.cursors.all(), name)[0];
}

/** Once this returns, the consumer commits nothing more. One that has never been served starts paused. */
export async function pauseConsumer(services: Services, name: string, { by, reason }: PauseOptions): Promise<void> {
  if (!(await cursorNamed(services, name))) await registerConsumers(services);
  const cursor = await cursorNamed(services, name);
  if (!cursor) throw refusal(`${name} has never run, and its document has an error. See daybook lint.`);
  await services.store.consumerEdits.pause(cursor.id, pausedBy(by), reason);
  await announceChange(services);
}

export async function resumeConsumer(services: Services, name: string): Promise<PauseReport | undefined> {
  const cursor = await cursorNamed(services, name);
  const pause = cursor && (await services.store.consumerEdits.resume(cursor.id));
  await announceChange(services);
  return pause && reportPause(pause);
}

/** Removes what is kept for a consumer, or for one of its topics, that the app no longer declares. */
export async function forgetConsumer(
  services: Services,
  name: string,
  topic: string | undefined,
): Promise<ForgetReport> {
  const { app, store } = services;
  const cursor = await cursorNamed(services, name);
  const stillDeclared = (what: string): DaybookError =>
    refusal(`The app still declares ${what}. Take it out of consume/ and deploy that first.`);
  if (!cursor || (topic === undefined && app.routes.declares(name))) throw stillDeclared(name);

  const read = Object.keys(cursor.positions);
  const named = streamsMatching(read, { topic });
  if (topic !== undefined && named.length === 0) {
    const hint = suggestion(
      topic,
      read.map((stream) => namesOf(stream).topic),
    );
    throw new DaybookError(codes.unknownMessage, `${name} does not read a topic '${topic}'.${hint}`);
  }
  const streams = named.filter((stream) => !declaredStreams(app, cursor).includes(stream));
  if (topic !== undefined && streams.length === 0) throw stillDeclared(`${topic} for ${name}`);

  // A consumer that replaces this one starts from its position, which is about to go.
  await registerConsumers(services);
  const dropped = await store.records.database.driver.withLock('consumers', () =>
    store.consumerEdits.edit(cursor.id, async (edit) => {
      const count = await edit.forget(streams);
      if (topic === undefined) await edit.remove();
      return count;
    }),
  );
  await announceChange(services);
  for (const stream of streams) for await (const _ of store.messageRetention.removeKeys(cursor.id, stream));
  return { consumer: name, topics: streams.map((stream) => namesOf(stream).topic), dropped: dropped ?? 0 };
}
