import type { EventDelivery } from '../../../adapters/store/messages/deliveries.ts';
import { namesOf } from '../../../adapters/store/messages/event-log.ts';
import type { OutboxEntry } from '../../../adapters/store/messages/outbox-entries.ts';
import type { DeliveryStatus } from '../../../machines/delivery.ts';
import { instant } from '../../runs/reports.ts';

export type EventStatus = Exclude<DeliveryStatus, 'DONE' | 'CLAIMED' | 'CANCELLED'> | 'CONSUMED';
export type OutboxStatus = Exclude<DeliveryStatus, 'DONE' | 'CLAIMED' | 'WAITING' | 'DUPLICATE'> | 'SENDING' | 'SENT';

/** What operators call the machine's statuses. */
export type StatusNames<Name extends string> = Readonly<Record<Name, DeliveryStatus>>;

export const EVENT_STATUSES: StatusNames<EventStatus> = {
  PENDING: 'PENDING',
  WAITING: 'WAITING',
  FAILED: 'FAILED',
  CONSUMED: 'DONE',
  DEAD: 'DEAD',
  DUPLICATE: 'DUPLICATE',
  DISCARDED: 'DISCARDED',
};

export const OUTBOX_STATUSES: StatusNames<OutboxStatus> = {
  PENDING: 'PENDING',
  SENDING: 'CLAIMED',
  FAILED: 'FAILED',
  SENT: 'DONE',
  DEAD: 'DEAD',
  DISCARDED: 'DISCARDED',
  CANCELLED: 'CANCELLED',
};

export const shown = <Name extends string>(names: StatusNames<Name>, status: DeliveryStatus): Name =>
  Object.keys(names).find((name) => names[name as Name] === status) as Name;

interface MessageReport {
  readonly id: string;
  readonly channel: string;
  readonly key: string | null;
  /** The publisher. Null for `tql_publish`. */
  readonly app: string | null;
  readonly tenant: string | null;
  readonly source: string;
}

interface Standing<Status> {
  readonly status: Status;
  /** Counts failures only. */
  readonly attempts: number;
  readonly lastError: string | null;
  /** When it is next tried, if it is waiting for a time. */
  readonly dueAt: string | null;
}

interface PublishedEvent extends MessageReport {
  readonly topic: string;
  readonly publishedAt: string;
}

interface ConsumerStanding extends Standing<EventStatus> {
  /** Null where no consumer reads its topic. */
  readonly consumer: string | null;
}

/** An event, as it stands for one consumer. */
export type EventReport = PublishedEvent & ConsumerStanding;

export interface EventDetail extends PublishedEvent {
  /** Text, so that its numbers keep their digits. */
  readonly payloadJson: string;
  readonly deliveries: readonly ConsumerStanding[];
}

export interface OutboxReport extends MessageReport, Standing<OutboxStatus> {
  readonly type: 'EVENT' | 'NOTIFICATION';
  readonly topic: string | null;
  readonly recipient: string | null;
  readonly createdAt: string;
  /** Null for an event, whose relay is not timed. */
  readonly sentAt: string | null;
}

export type OutboxDetail = OutboxReport & { readonly payloadJson: string };

/** What a replay or discard has done, or in a dry run would do. */
export interface ChangeReport {
  readonly isDryRun: boolean;
  /** An event counts once for each consumer. */
  readonly count: number;
  /** By the status that they had. */
  readonly byStatus: Readonly<Record<string, number>>;
  /** How many more were left as they are, because later messages of their keys have been consumed. */
  readonly overtaken: number;
  /** The first of those. */
  readonly overtakenIds: readonly string[];
}

const optionalInstant = (ms: number | undefined): string | null => (ms === undefined ? null : instant(ms));

function standing<Name extends string>(names: StatusNames<Name>, of: EventDelivery | OutboxEntry): Standing<Name> {
  const { status, attempts, error, dueMs } = of;
  return { status: shown(names, status), attempts, lastError: error ?? null, dueAt: optionalInstant(dueMs) };
}

function origin({ key, app, tenant, source }: EventDelivery | OutboxEntry): Omit<MessageReport, 'id' | 'channel'> {
  return { key: key ?? null, app: app ?? null, tenant: tenant ?? null, source };
}

/** An `OutboxEntry` is one that has yet to reach the log. */
export function reportEvent(event: EventDelivery | OutboxEntry, consumer: string | null): EventReport {
  const { channel, topic = '' } = 'stream' in event ? namesOf(event.stream) : event;
  const publishedAt = instant('stream' in event ? event.publishedMs : event.createdMs);
  return { id: event.id, channel, topic, ...origin(event), consumer, ...standing(EVENT_STATUSES, event), publishedAt };
}

export function reportEntry(entry: OutboxEntry): OutboxReport {
  const { id, channel, topic = null, recipient = null, status, createdMs, endedMs } = entry;
  return {
    id,
    type: topic === null ? 'NOTIFICATION' : 'EVENT',
    channel,
    topic,
    recipient,
    ...origin(entry),
    ...standing(OUTBOX_STATUSES, entry),
    createdAt: instant(createdMs),
    sentAt: status === 'DONE' ? optionalInstant(endedMs) : null,
  };
}
