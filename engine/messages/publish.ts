import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import type { NewMessage } from '../../adapters/store/messages/outbox.ts';
import { storeError } from '../../adapters/store/records.ts';
import { fromHost } from '../../adapters/values/host-values.ts';
import { isMap, type Value } from '../../adapters/values/value.ts';
import type { App } from '../app/app.ts';
import { name } from '../app/schema-parts.ts';
import { DURATION_SYNTAX, parseDuration } from '../config/duration.ts';
import type { Services } from '../runs/services.ts';
import { defaultZone } from '../schedules/timetables.ts';
import { isTenantId, TENANT_ID_RULE } from '../tenants/tenancy.ts';
import { unknownChannel } from './load-messages.ts';
import { instantText, keyText, newMessageId, payloadText } from './new-message.ts';

export interface NewEvent {
  /** One of `tesseraql.messaging.channels`. */
  readonly channel: string;
  readonly topic: string;
  /** Events with one key are applied in order. */
  readonly key?: string | number | bigint | null | undefined;
  readonly payload?: Readonly<Record<string, unknown>> | undefined;
  readonly tenant?: string | undefined;
  /** A duration such as `10m`. */
  readonly delay?: string | undefined;
  readonly deliverAt?: Date | string | undefined;
}

export interface PublishOptions {
  /** The host's own client on `main`, such as a `pg` one. The event commits or rolls back with its transaction. */
  readonly transaction?: object | undefined;
}

function exactValue(given: unknown, what: string): Value {
  try {
    return fromHost(given);
  } catch (cause) {
    throw new DaybookError(codes.badMessage, `Something in the ${what} ${messageOf(cause)}.`, { cause });
  }
}

function messageOfEvent(app: App, source: string, event: NewEvent): NewMessage {
  const { channel, topic, tenant, delay } = event;
  const problem = unknownChannel(app, String(channel));
  if (problem) throw new DaybookError(codes.unknownPublishChannel, problem);
  if (!name.safeParse(topic).success)
    throw new DaybookError(codes.topicMissing, 'An event needs a topic of 1 to 200 characters, without spaces.');
  if (tenant !== undefined && !isTenantId(tenant))
    throw new DaybookError(codes.badMessage, `A tenant's id has ${TENANT_ID_RULE}.`);
  const payload = exactValue(event.payload ?? {}, 'payload');
  if (!isMap(payload)) throw new DaybookError(codes.badMessage, 'The payload must be an object.');
  const delayMs = delay === undefined ? undefined : parseDuration(String(delay));
  const deliverAt = instantText(exactValue(event.deliverAt, 'deliverAt'), defaultZone(app));
  if (delay !== undefined && (delayMs === undefined || deliverAt !== undefined))
    throw new DaybookError(codes.badSchedule, `'delay' must be ${DURATION_SYNTAX}, and excludes 'deliverAt'.`);
  return {
    id: newMessageId(),
    app: app.settings.appName,
    tenant,
    source,
    channel,
    topic,
    key: keyText(exactValue(event.key, 'key'), 'key'),
    payloadJson: payloadText(payload),
    delayMs,
    deliverAt,
  };
}

/** Adds events to the outbox, all or none, and returns their ids. */
export async function publishEvents(
  { app, store, wakeOutbox }: Services,
  source: string,
  events: readonly NewEvent[],
  { transaction }: PublishOptions,
): Promise<string[]> {
  const { database } = store.records;
  const messages = events.map((event) => messageOfEvent(app, source, event));
  const statements = store.outbox.adding(messages);
  if (transaction) {
    if (!database.driver.runAsHost)
      throw new DaybookError(
        codes.badRequest,
        'The embedded database has no clients of the host. Leave out the transaction.',
      );
    for (const statement of statements) await database.driver.runAsHost(transaction, statement);
  } else {
    // Not sent again after a lost answer, which could publish twice.
    await database.routes
      .use((connection) => connection.commit(statements))
      .catch((error) => Promise.reject(storeError(database, error)));
    wakeOutbox();
  }
  return messages.map(({ id }) => id);
}
