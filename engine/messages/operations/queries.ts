import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import type { MessageFilter } from '../../../adapters/store/messages/message-filter.ts';
import { type DeliveryStatus, deliveryChange } from '../../../machines/delivery.ts';
import { parseDuration } from '../../config/duration.ts';
import type { Services } from '../../runs/services.ts';
import { defaultZone } from '../../schedules/timetables.ts';
import { instantText } from '../new-message.ts';
import { type StatusNames, shown } from './reports.ts';

const ID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

export const DEFAULT_LIMIT = 50;

export interface OutboxQuery {
  readonly id?: string | undefined;
  readonly channel?: string | undefined;
  readonly topic?: string | undefined;
  readonly key?: string | undefined;
  readonly tenant?: string | undefined;
  /** Any of these. */
  readonly status?: readonly string[] | undefined;
  /** A date, a time, or an age such as `2h`. */
  readonly since?: string | undefined;
  /** Likewise, and exclusive. */
  readonly until?: string | undefined;
  /** A list takes the newest, and a change the oldest. */
  readonly limit?: number | undefined;
}

export interface EventQuery extends OutboxQuery {
  readonly consumer?: string | undefined;
}

export interface OutboxChange extends OutboxQuery {
  readonly dryRun?: boolean | undefined;
  readonly includeSent?: boolean | undefined;
}

export interface EventChange extends EventQuery {
  readonly dryRun?: boolean | undefined;
  readonly includeConsumed?: boolean | undefined;
  /** Also replays what later messages of its key have overtaken. */
  readonly force?: boolean | undefined;
}

export type Verb = 'replay' | 'discard';

export const refusal = (text: string): DaybookError => new DaybookError(codes.badOperation, text);

export function readId(id: string): string {
  if (ID.test(id)) return id.toLowerCase();
  throw new DaybookError(codes.unknownMessage, `'${id}' is not a message's id, which is a UUID.`);
}

async function readTime({ app, store }: Services, flag: string, text: string | undefined): Promise<number | undefined> {
  if (text === undefined) return undefined;
  const ageMs = /\D$/.test(text.trim()) ? parseDuration(text) : undefined;
  if (ageMs !== undefined) return Math.max(0, (await store.cluster.now()) - ageMs);
  try {
    const exact = String(instantText(text, defaultZone(app)));
    return Date.parse(
      `${exact.slice(0, 10)}T${exact
        .slice(11)
        .replace(' ', '')
        .replace(/[+-]\d\d$/, '$&:00')}`,
    );
  } catch {
    throw refusal(
      `${flag} must be a date, a time such as 2027-01-31T09:00:00Z or an age such as 2h, and is '${text}'.`,
    );
  }
}

export async function readFilter(
  services: Services,
  { id, key, tenant, since, until }: OutboxQuery,
): Promise<MessageFilter> {
  const [sinceMs, untilMs] = [await readTime(services, '--since', since), await readTime(services, '--until', until)];
  if ((sinceMs ?? -Infinity) >= (untilMs ?? Infinity)) throw refusal('--since must be earlier than --until.');
  return { id: id === undefined ? undefined : readId(id), key, tenant, sinceMs, untilMs };
}

export function readStatuses<Name extends string>(
  names: StatusNames<Name>,
  { status }: OutboxQuery,
): DeliveryStatus[] | undefined {
  if (!status?.length) return undefined;
  return status.map((name) => {
    const upper = name.toUpperCase();
    if (Object.hasOwn(names, upper)) return names[upper as Name];
    throw refusal(`There is no status '${name}'. There are ${Object.keys(names).join(', ')}.`);
  });
}

/**
 * The statuses that a change takes. A filter takes failures unless it names others, and an id any that the machine
 * allows. What has been delivered is taken only with `again`, the flag that asks for it.
 */
export function statusesToChange<Name extends string>(
  verb: Verb,
  names: StatusNames<Name>,
  query: EventQuery,
  again: { readonly flag: string; readonly isGiven: boolean | undefined },
): DeliveryStatus[] {
  const { id, consumer, channel, topic, key, tenant, since, until } = query;
  const named = readStatuses(names, query);
  if ([id, consumer, channel, topic, key, tenant, since, until, named].every((given) => given === undefined))
    throw refusal(`Say what to ${verb}: an id, or a filter such as --status DEAD.`);
  if (again.isGiven && (id ?? since ?? key) === undefined)
    throw refusal(`${again.flag} needs an id, --key or --since, or it would repeat all that is kept.`);

  const legal = deliveryChange(verb).from.filter((status) => status !== 'DONE');
  for (const status of named ?? []) {
    const hint = status === 'DONE' && verb === 'replay' ? ` without ${again.flag}` : '';
    if (status === 'DONE' ? !again.isGiven : !legal.includes(status))
      throw refusal(`A message that is ${shown(names, status)} cannot be ${verb}ed${hint}.`);
  }
  const statuses: DeliveryStatus[] = named ?? (id === undefined ? ['FAILED', 'DEAD'] : legal);
  return again.isGiven ? [...statuses, 'DONE'] : statuses;
}
