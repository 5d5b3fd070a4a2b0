import type { RelayDialect } from '../database/port.ts';
import { frequent, raw } from '../sql/statement.ts';
import { MAX_KEY_LENGTH, MAX_PAYLOAD_BYTES, SIGNAL_WINDOW_MS } from '../store/messages/limits.ts';

export const SIGNAL_CHANNEL = 'tql_outbox';

const THIS_TRANSACTION = 'pg_current_xact_id()::text::bigint';
const EPOCH_MS = '(extract(epoch from clock_timestamp()) * 1000)::bigint';

// NOTIFY takes a lock that the whole server shares until the commit is on disk, so only the first commit in each
// window sends one, and listeners look again after it. A sequence is the one thing that transactions share at once.
const SIGNAL = `create function tql_signal() returns trigger language plpgsql security definer as $$
begin
  if abs(${EPOCH_MS} - coalesce(pg_sequence_last_value('tql_signalled_at'), 0)) >= ${SIGNAL_WINDOW_MS} then
    perform setval('tql_signalled_at', ${EPOCH_MS}), pg_notify('${SIGNAL_CHANNEL}', quote_ident(tg_table_schema));
  end if;
  return null;
end $$`;

// The id is a version 7 UUID, like those that Daybook makes itself.
const PUBLISH = `create function tql_publish(channel text, topic text, key text, payload jsonb) returns uuid
language plpgsql security definer as $$
declare
  id uuid := lpad(to_hex(${EPOCH_MS}), 12, '0') || '7' || right(replace(gen_random_uuid()::text, '-', ''), 19);
  body text := coalesce(payload, '{}');
begin
  if coalesce(channel || ' ' || topic, '') !~ '^\\S+ \\S+$' or greatest(length(channel), length(topic)) > 200 then
    raise invalid_parameter_value using message = 'tql_publish needs a channel and a topic of 1 to 200 characters, without spaces';
  elsif length(key) > ${MAX_KEY_LENGTH} then
    raise invalid_parameter_value using message = 'tql_publish takes a key of at most ${MAX_KEY_LENGTH} characters';
  elsif left(body, 1) <> '{' or octet_length(body) > ${MAX_PAYLOAD_BYTES} then
    raise invalid_parameter_value using message = 'tql_publish takes a JSON object of at most ${MAX_PAYLOAD_BYTES} bytes';
  end if;
  insert into tql_outbox_event (queue, event_id, source, channel, topic, msg_key, payload_json, status, attempts, created_at)
    values ('relay', id, 'tql_publish', channel, topic, key, body, 'PENDING', 0, clock_timestamp());
  return id;
end $$`;

const SECURE_FUNCTIONS = `do $$ begin
  execute format('alter function tql_signal set search_path = %I, pg_temp', current_schema());
  execute format('alter function tql_publish set search_path = %I, pg_temp', current_schema());
end $$`;

// Numbers commit out of order, and moved rows stay in the index for as long as anyone holds an old snapshot. So the scan
// starts after the last number that was moved, or before any lower one that the last relay's snapshot could not see.
// A snapshot from the future is another server's, and came with a restored dump.
const START = `select head, case when seen is null or pg_snapshot_xmax(seen) > pg_snapshot_xmax(pg_current_snapshot()) then 0
    else least(moved_until,
      (select min(outbox_number - 1) from tql_outbox_event where writer_id >= pg_snapshot_xmax(seen)::text::bigint),
      (select min((select min(outbox_number - 1) from tql_outbox_event where writer_id = unseen::text::bigint))
        from pg_snapshot_xip(seen) unseen))
    end as after
  from (select head, moved_until, snapshot::pg_snapshot as seen from tql_event_head order by head desc limit 1) newest`;

const move = (limit: number, bytes: number): string => `with start as materialized (${START}),
  span as materialized (select max(outbox_number) filter (where fits) as last, count(*) filter (where fits) as moved,
    count(*) as found from (
    select outbox_number, sum(octet_length(payload_json)) over (order by outbox_number rows unbounded preceding) <= ${bytes} as fits
    from tql_outbox_event where queue = 'relay' and outbox_number > (select after from start)
    order by outbox_number limit ${limit}) front),
  taken as (delete from tql_outbox_event
    where queue = 'relay' and outbox_number > (select after from start) and outbox_number <= (select last from span)
    returning *),
  logged as (insert into tql_event
      (stream, event_number, event_id, msg_key, payload_json, payload_size, app_name, tenant_id, source, published_at)
    select channel || ' ' || topic, (select head from start) + row_number() over (order by outbox_number), event_id,
      msg_key, payload_json, octet_length(payload_json), app_name, tenant_id, source, created_at from taken),
  marked as (update tql_event_head set head = head + moved, moved_until = last, snapshot = pg_current_snapshot()::text
    from span where head = (select head from start) and moved > 0)
  select moved, found from span`;

export const postgresRelay: RelayDialect = {
  ddl: [
    `alter table tql_outbox_event add transaction_id bigint default ${THIS_TRANSACTION}, add writer_id bigint
  generated always as (case when queue = 'relay' then transaction_id end) stored`,
    'create index tql_outbox_by_writer on tql_outbox_event (writer_id) where writer_id is not null',
    'alter table tql_event_head add moved_until bigint, add snapshot text',
    'create sequence tql_signalled_at',
    SIGNAL,
    `create constraint trigger tql_signal after insert on tql_outbox_event
  deferrable initially deferred for each row execute function tql_signal()`,
    PUBLISH,
    SECURE_FUNCTIONS,
    'revoke all on function tql_signal, tql_publish from public',
  ],
  lock: frequent(raw("select pg_advisory_xact_lock(hashtextextended(concat(current_schema(), 'relay'), 0))")),
  move: (limit, bytes) => frequent(raw(move(limit, bytes))),
};
