import type { Database } from '../database/database.ts';
import { Alerts } from './alerts.ts';
import { Cluster } from './cluster.ts';
import { Executions } from './executions.ts';
import { ensureSchema } from './managed-schema.ts';
import { Backlogs } from './messages/backlogs.ts';
import { ConsumedKeys } from './messages/consumed-keys.ts';
import { ConsumerEdits } from './messages/consumer-edits.ts';
import { Cursors } from './messages/cursors.ts';
import { Deliveries } from './messages/deliveries.ts';
import { EventLog } from './messages/event-log.ts';
import { HeldMessages } from './messages/held-messages.ts';
import { MessageRetention } from './messages/message-retention.ts';
import { Outbox } from './messages/outbox.ts';
import { OutboxEntries } from './messages/outbox-entries.ts';
import { SendQueue } from './messages/send-queue.ts';
import { messageTables } from './messages/tables.ts';
import { Queue } from './queue.ts';
import { Records, storeError } from './records.ts';
import { Retention } from './retention.ts';
import { Schedules } from './schedules.ts';
import { Spools } from './spools.ts';
import { engineTables, progressTables } from './tables.ts';
import { Transitions } from './transitions.ts';
import { Troubles } from './troubles.ts';
import { Waiters } from './waiters.ts';
import { WebhookDeliveries, webhookTables } from './webhook-deliveries.ts';

/** Daybook's tables on `main`. */
export interface Store {
  readonly records: Records;
  readonly executions: Executions;
  readonly transitions: Transitions;
  readonly spools: Spools;
  readonly schedules: Schedules;
  readonly queue: Queue;
  readonly waiters: Waiters;
  readonly webhooks: WebhookDeliveries;
  readonly alerts: Alerts;
  readonly troubles: Troubles;
  readonly cluster: Cluster;
  readonly retention: Retention;
  readonly outbox: Outbox;
  readonly sendQueue: SendQueue;
  readonly events: EventLog;
  readonly cursors: Cursors;
  readonly consumerEdits: ConsumerEdits;
  readonly deliveries: Deliveries;
  readonly backlogs: Backlogs;
  readonly outboxEntries: OutboxEntries;
  readonly messageRetention: MessageRetention;
  readonly held: HeldMessages;
  readonly consumedKeys: ConsumedKeys;
}

export async function openStore(main: Database): Promise<Store> {
  const schema = await ensureSchema(main, [engineTables, progressTables, messageTables, webhookTables]).catch((error) =>
    Promise.reject(storeError(main, error)),
  );
  const records = new Records(main);
  const outbox = new Outbox(main.dialect, schema);
  const spools = new Spools(records);
  const cursors = new Cursors(records, schema);
  const held = new HeldMessages(records, schema, cursors);
  return {
    records,
    executions: new Executions(records),
    transitions: new Transitions(records),
    spools,
    schedules: new Schedules(records),
    queue: new Queue(records),
    waiters: new Waiters(records),
    webhooks: new WebhookDeliveries(records),
    alerts: new Alerts(records, outbox),
    troubles: new Troubles(records),
    cluster: new Cluster(records),
    retention: new Retention(records, spools),
    outbox,
    sendQueue: new SendQueue(records),
    events: new EventLog(records),
    cursors,
    consumerEdits: new ConsumerEdits(records, cursors, held),
    deliveries: new Deliveries(records),
    backlogs: new Backlogs(records),
    outboxEntries: new OutboxEntries(records),
    messageRetention: new MessageRetention(records, held),
    held,
    consumedKeys: new ConsumedKeys(records, schema),
  };
}
