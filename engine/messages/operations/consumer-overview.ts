import type { Pile } from '../../../adapters/store/messages/backlogs.ts';
import { type Cursor, consumerId } from '../../../adapters/store/messages/cursors.ts';
import { namesOf } from '../../../adapters/store/messages/event-log.ts';
import { instant } from '../../runs/reports.ts';
import type { Services } from '../../runs/services.ts';
import { type PauseReport, reportPause } from '../../schedules/upcoming.ts';
import { declaredStreams, ownCursors, unreadStreams } from './readers.ts';

interface Backlog {
  /** Messages that are due and still to be applied, those that are being retried among them. */
  readonly backlog: number;
  /** When the first of them was published. */
  readonly oldestAt: string | null;
  readonly oldestAgeMs: number | null;
}

interface Topic {
  readonly channel: string;
  readonly topic: string;
}

export interface ConsumerReport extends Backlog {
  readonly name: string;
  /** False once its document is gone. It then holds up retention until it is forgotten. */
  readonly isDeclared: boolean;
  /** False until the app is served or migrated with it. */
  readonly isRegistered: boolean;
  readonly topics: readonly (Topic & { readonly isDeclared: boolean })[];
  readonly retrying: number;
  readonly dead: number;
  readonly duplicates: number;
  readonly paused: PauseReport | null;
}

export interface ConsumersReport {
  readonly consumers: readonly ConsumerReport[];
  /** The topics whose messages wait for a first consumer. */
  readonly unconsumed: readonly (Topic & Backlog)[];
}

function backlogOf(piles: readonly (Pile | undefined)[], nowMs: number): Backlog {
  const oldestMs = Math.min(...piles.map((pile) => pile?.oldestMs ?? Infinity));
  const backlog = piles.reduce((sum, pile) => sum + (pile?.count ?? 0), 0);
  if (oldestMs === Infinity) return { backlog, oldestAt: null, oldestAgeMs: null };
  return { backlog, oldestAt: instant(oldestMs), oldestAgeMs: Math.max(0, nowMs - oldestMs) };
}

async function reportConsumer(
  { app, store }: Services,
  name: string,
  cursor: Cursor | undefined,
  nowMs: number,
): Promise<ConsumerReport> {
  const positions = cursor?.positions ?? {};
  const named = app.routes.consumers.find(({ consume }) => consume.name === name)?.consume.streams ?? [];
  const declared = [...named, ...declaredStreams(app, { name, positions })];
  const unreached = await store.backlogs.after(positions);
  const held = await store.backlogs.held(consumerId(app.settings.appName, name));
  return {
    name,
    isDeclared: app.routes.declares(name),
    isRegistered: cursor !== undefined,
    topics: [...new Set([...declared, ...Object.keys(positions)])].map((stream) => ({
      ...namesOf(stream),
      isDeclared: declared.includes(stream),
    })),
    ...backlogOf([...unreached, held.get('PENDING'), held.get('WAITING'), held.get('FAILED')], nowMs),
    retrying: held.get('FAILED')?.count ?? 0,
    dead: held.get('DEAD')?.count ?? 0,
    duplicates: held.get('DUPLICATE')?.count ?? 0,
    paused: cursor?.pause ? reportPause(cursor.pause) : null,
  };
}

export async function surveyConsumers(services: Services): Promise<ConsumersReport> {
  const { app, store } = services;
  const [all, nowMs] = [await store.cursors.all(), await store.cluster.now()];
  const own = new Map(ownCursors(app, all).map((cursor) => [cursor.name, cursor]));
  const names = new Set([...own.keys(), ...app.routes.consumers.map(({ consume }) => consume.name)]);
  const consumers: ConsumerReport[] = [];
  for (const name of [...names].sort()) consumers.push(await reportConsumer(services, name, own.get(name), nowMs));

  const unconsumed: (Topic & Backlog)[] = [];
  for (const [stream, position] of Object.entries(await unreadStreams(services, all)))
    unconsumed.push({ ...namesOf(stream), ...backlogOf(await store.backlogs.after({ [stream]: position }), nowMs) });
  return { consumers, unconsumed: unconsumed.filter(({ backlog }) => backlog > 0) };
}
