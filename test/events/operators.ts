import { expect } from 'vitest';
import { createEventApp } from '../support/events.ts';

/** A consumer that fails for each `n` in the table `broken`. */
export const BREAKABLE = (id) => ({
  text: `insert into applied (consumer, key, n) values ('${id}', /* event.key */ 'k',
    checked(/* params.n */ 1, 1, (select count(*) from broken where n = /* params.n */ 1)))`,
});

/** An event app with a table `broken`, and the command's verbs as methods. */
export async function createOperatedApp(consumers, { sql = '', ...options } = {}) {
  const app = await createEventApp(consumers, {
    sql: `create table if not exists broken (n bigint); ${sql}`,
    ...options,
  });
  async function ok(args) {
    const { code, stdout, stderr } = await app.cli(args);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const json = async (args) => JSON.parse(await ok(`${args} --json`));
  return Object.assign(app, {
    ok,
    json,
    /** What a command says as it exits with 2. */
    async refusal(args) {
      const { code, stdout, stderr } = await app.cli(args);
      expect(code, stdout).toBe(2);
      return stderr;
    },
    /** What `events list` shows, as `<key> <consumer> <status>`. */
    listed: async (flags = '') =>
      (await json(`events list ${flags}`.trim())).map(({ key, consumer, status }) => `${key} ${consumer} ${status}`),
    idOf: (n) => app.value(`select event_id from tql_event where payload_json::json ->> 'n' = '${n}'`),
    breakOn: (...numbers) =>
      app.query(`delete from broken; insert into broken select unnest('{${numbers}}'::bigint[])`),
    async deliver(...events) {
      await app.publish(...events);
      await app.untilDrained();
    },
    /** Puts events `{ n }` straight into the log, with `keys` keys between them, published a millisecond apart until `ago`. */
    fill: (count, { keys = count, ago = '0', stream = 'events orders' } = {}) =>
      app.query(`insert into tql_event (stream, event_number, event_id, msg_key, payload_json, payload_size, app_name, source, published_at)
          select '${stream}', head + n, (lpad(to_hex((extract(epoch from at) * 1000)::bigint), 12, '0') || lpad(to_hex(head + n), 20, '0'))::uuid,
            'k' || n % ${keys}, '{"n":' || head + n || '}', 12, 'ledger', 'test', at
          from tql_event_head, generate_series(1, ${count}) n,
            lateral (select now() - interval '${ago}' - (${count} - n) * interval '1 ms' as at) times;
        update tql_event_head set head = head + ${count}`),
    /** Moves every consumer past all that is in the log, as if it had applied it. */
    passAll: () =>
      app.query(`update tql_event_consumer set turn = turn + 1, positions =
        (select json_object_agg(key, head) from json_each(positions::json), tql_event_head)`),
  });
}

/** Selects the held messages that are their key's first and not due, or due and not their key's first. */
export const MISPLACED = `select msg_key, event_number, status from (
    select *, msg_key is null or event_number = min(event_number) over (partition by consumer_id, msg_key) as is_first
    from tql_event_delivery where status in ('PENDING', 'FAILED', 'WAITING')) lines
  where is_first <> (status <> 'WAITING') or is_first <> (due_at is not null)`;
