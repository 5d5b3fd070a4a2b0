import type {
  ChangeReport,
  ConsumerReport,
  ConsumersReport,
  EventDetail,
  EventReport,
  OutboxDetail,
  OutboxReport,
} from '../../engine/operations.ts';
import { describePause } from './format-schedule.ts';
import { table } from './table.ts';

const LONGEST_CELL = 80;
const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000 });

const time = (instant: string): string => instant.replace(/\.\d+Z$/, 'Z');

function cell(value: string | number | null): string {
  const text = String(value ?? '-').replace(/\s+/g, ' ');
  return text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL - 1).toWellFormed()}…` : text;
}

function listing(heading: readonly string[], rows: readonly (readonly (string | number | null)[])[]): string {
  return table([heading, ...rows.map((row) => row.map(cell))]).join('\n');
}

function facts(values: Readonly<Record<string, string | number | null>>, indent = '  '): string[] {
  return table(
    Object.entries(values).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]])),
    indent,
  );
}

function age(ms: number | null): string | null {
  if (ms === null) return null;
  const [unit, unitMs] = UNITS.find(([, length]) => ms >= 2 * length) ?? ['s', 1000];
  return `${Math.floor(ms / unitMs)}${unit}`;
}

export function formatEvents(events: readonly EventReport[]): string {
  if (events.length === 0) return 'No events.';
  return listing(
    ['ID', 'PUBLISHED', 'TOPIC', 'KEY', 'CONSUMER', 'STATUS', 'ATTEMPTS', 'ERROR'],
    events.map((e) => [e.id, time(e.publishedAt), e.topic, e.key, e.consumer, e.status, e.attempts, e.lastError ?? '']),
  );
}

export function formatEvent({
  id,
  channel,
  topic,
  key,
  app,
  tenant,
  source,
  publishedAt,
  payloadJson,
  deliveries,
}: EventDetail): string {
  return [
    `Event ${id}`,
    ...facts({ channel, topic, key, app, tenant, source, published: publishedAt, payload: payloadJson }),
    ...deliveries.flatMap(({ consumer, status, attempts, dueAt, lastError }) => [
      `${consumer ?? 'No consumer'}: ${status}`,
      ...facts({ attempts: attempts || null, due: dueAt, error: lastError }),
    ]),
  ].join('\n');
}

export function formatOutbox(entries: readonly OutboxReport[]): string {
  if (entries.length === 0) return 'No outbox entries.';
  return listing(
    ['ID', 'CREATED', 'CHANNEL', 'TOPIC', 'SOURCE', 'STATUS', 'ATTEMPTS', 'ERROR'],
    entries.map((e) => [
      e.id,
      time(e.createdAt),
      e.channel,
      e.topic,
      e.source,
      e.status,
      e.attempts,
      e.lastError ?? '',
    ]),
  );
}

export function formatOutboxEntry(entry: OutboxDetail): string {
  const { id, type, status, channel, topic, key, recipient, tenant, source, attempts } = entry;
  const times = { created: entry.createdAt, due: entry.dueAt, sent: entry.sentAt };
  return [
    `${type === 'EVENT' ? 'Event' : 'Notification'} ${id}: ${status}`,
    ...facts({
      channel,
      topic,
      key,
      recipient,
      tenant,
      source,
      ...times,
      attempts,
      error: entry.lastError,
      payload: entry.payloadJson,
    }),
  ].join('\n');
}

export function formatChange(
  verb: 'replay' | 'discard',
  { isDryRun, count, byStatus }: ChangeReport,
  isByStatus: boolean,
): string {
  if (count === 0)
    return `Nothing to ${verb}.${isByStatus ? '' : ' Without --status, a filter takes what is FAILED or DEAD.'}`;
  const counts = Object.entries(byStatus).map(([status, some]) => `${some} ${status}`);
  const done = isDryRun ? `Dry run: would ${verb}` : { replay: 'Replayed', discard: 'Discarded' }[verb];
  return `${done} ${count} ${count === 1 ? 'message' : 'messages'}: ${counts.join(', ')}.`;
}

export function formatOvertaken({ overtaken, overtakenIds }: ChangeReport): string {
  const more = overtaken > overtakenIds.length ? ['…'] : [];
  return [
    `${overtaken} left out, because later messages of the same key have been consumed, and a replay could undo them. --force replays these too:`,
    ...overtakenIds,
    ...more,
  ].join('\n  ');
}

function notesOn({ name, isDeclared, isRegistered, topics, paused }: ConsumerReport): string[] {
  const retired = isDeclared ? topics.filter((topic) => !topic.isDeclared) : [];
  return [
    ...(paused ? [`${name} is ${describePause(paused)}`] : []),
    ...(isRegistered ? [] : [`${name} has not been served yet.`]),
    ...(isDeclared ? [] : [`${name} is no longer declared, and holds up retention: daybook events forget ${name}`]),
    ...retired.map(
      ({ topic }) =>
        `${name} no longer declares ${topic}, which holds up retention: daybook events forget ${name} --topic ${topic}`,
    ),
  ];
}

export function formatConsumers({ consumers, unconsumed }: ConsumersReport): string {
  const rows = consumers.map(({ name, topics, backlog, oldestAgeMs, retrying, dead, duplicates }) => [
    name,
    topics.map(({ topic }) => topic).join(','),
    backlog,
    age(oldestAgeMs),
    retrying,
    dead,
    duplicates,
  ]);
  const heading = ['CONSUMER', 'TOPICS', 'BACKLOG', 'OLDEST', 'RETRYING', 'DEAD', 'DUPLICATES'];
  return [
    rows.length > 0 ? listing(heading, rows) : 'No consumers. A consumer is a .yml file under consume/.',
    ...consumers.flatMap(notesOn),
    ...unconsumed.map(
      ({ channel, topic, backlog, oldestAgeMs }) =>
        `${topic} on ${channel} has no consumer: ${backlog} waiting, the oldest for ${age(oldestAgeMs)}.`,
    ),
  ].join('\n');
}
