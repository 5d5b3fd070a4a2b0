import { type Component, ID, NAME, table, WORD } from '../tables.ts';
import { MAX_KEY_LENGTH } from './limits.ts';

const CONSUMER = 'consumer_id varchar(16) not null';

/** On `main`, and in a tenant's own database, whose commands need an outbox beside their work. */
export const messageTables: Component = {
  name: 'messages',
  migrations: [
    ({ columnTypes: { longText, bigint, instant, uuid, identity, bytewise }, sparseIndex, relay }) => {
      const key = `msg_key varchar(${MAX_KEY_LENGTH}) ${bytewise}`;
      const stream = `stream varchar(401) ${bytewise} not null`;
      const origin = `app_name ${NAME}, tenant_id ${NAME}, source varchar(401) not null`;
      return [
        table(
          'tql_outbox_event',
          `queue ${WORD} ${bytewise} not null, outbox_number ${identity}, event_id ${uuid} not null`,
          `${origin}, channel ${NAME} not null, topic ${NAME}, ${key}, payload_json ${longText} not null`,
          `recipient varchar(${MAX_KEY_LENGTH}), cancel_key varchar(${MAX_KEY_LENGTH})`,
          `status ${WORD} not null, attempts integer not null, last_error ${longText}, claim_id ${ID}`,
          `created_at ${instant} not null, release_at ${instant}, due_at ${instant}, ended_at ${instant}`,
          'primary key (queue, outbox_number)',
        ),
        'create index tql_outbox_by_id on tql_outbox_event (event_id)',
        sparseIndex('tql_outbox_by_release', 'tql_outbox_event', ['release_at']),
        sparseIndex('tql_outbox_by_due', 'tql_outbox_event', ['app_name', 'channel', 'due_at']),
        sparseIndex('tql_outbox_by_end', 'tql_outbox_event', ['app_name', 'status', 'ended_at']),
        sparseIndex('tql_outbox_by_cancel_key', 'tql_outbox_event', ['cancel_key']),
        table(
          'tql_event',
          `${stream}, event_number ${bigint} not null, event_id ${uuid} not null, ${key}`,
          `payload_json ${longText} not null, payload_size integer not null, ${origin}, published_at ${instant} not null`,
          'primary key (stream, event_number)',
        ),
        'create index tql_event_by_id on tql_event (event_id)',
        // Here and for a consumer, each update changes the key. Versions that an old snapshot keeps are then never walked.
        table('tql_event_head', `head ${bigint} not null primary key`),
        'insert into tql_event_head (head) values (0)',
        table(
          'tql_event_consumer',
          `${CONSUMER}, turn ${bigint} not null, app_name ${NAME} not null, name ${NAME} not null`,
          `positions ${longText} not null, retry_at ${instant}, is_retired integer not null`,
          `owner_id ${ID}, owner_process varchar(500), lease_until ${instant}, singly integer not null, in_hand ${bigint}`,
          `paused_at ${instant}, paused_by ${NAME}, pause_reason ${longText}`,
          'primary key (consumer_id, turn)',
        ),
        table(
          'tql_event_delivery',
          `${CONSUMER}, event_number ${bigint} not null, ${stream}, ${key}`,
          `status ${WORD} not null, attempts integer not null, last_error ${longText}, due_at ${instant}`,
          'is_suspect integer not null, is_forced integer not null, is_overtaken integer',
          'primary key (event_number, consumer_id)',
        ),
        // No two indexes start alike. Statistics that have not met a consumer would make either seem to suit a look-up.
        'create index tql_delivery_by_key on tql_event_delivery (status, consumer_id, msg_key, event_number)',
        sparseIndex('tql_delivery_by_due', 'tql_event_delivery', ['consumer_id', 'due_at']),
        table(
          'tql_queue_consumed',
          `idem_key varchar(200) ${bytewise} not null primary key, event_number ${bigint} not null`,
          `payload_digest varchar(28), consumed_at ${instant} not null`,
        ),
        table(
          'tql_forwarding',
          `source_id varchar(64) not null primary key, turn ${bigint} not null, event_ids ${longText} not null`,
        ),
        table(
          'tql_user_notification',
          `event_id ${uuid} not null primary key, app_name ${NAME} not null, tenant_id ${NAME} not null`,
          `subject varchar(${MAX_KEY_LENGTH}) not null, channel ${NAME} not null, source varchar(401) not null`,
          `title varchar(500) not null, body varchar(2000), created_at ${instant} not null, read_at ${instant}`,
        ),
        'create index tql_inbox_by_subject on tql_user_notification (subject, created_at)',
        sparseIndex('tql_inbox_by_read', 'tql_user_notification', ['app_name', 'read_at']),
        table(
          'tql_user_preference',
          `app_name ${NAME} not null, tenant_id ${NAME} not null, subject varchar(${MAX_KEY_LENGTH}) not null`,
          `name varchar(220) not null, value ${NAME} not null`,
          'primary key (app_name, tenant_id, subject, name)',
        ),
        ...relay.ddl,
      ];
    },
  ],
};
