import { createApp } from './app.ts';
import { until } from './processes.ts';

export const route = (id, recipe, rest) => ({ version: 'tesseraql/v1', id, kind: 'route', recipe, ...rest });

/** `applied` is what consumers write. A message fails for as long as its attempt is at most its `fails`. */
export const APPLIED = `
  create table applied (seq serial, consumer text, key text, n bigint);
  create function checked(n bigint, attempt bigint, fails bigint) returns bigint language plpgsql as $$
  begin
    if attempt <= fails then raise 'message % fails', n; end if;
    return n;
  end $$`;

const recordSql = (id) => `insert into applied (consumer, key, n)
  values ('${id}', /* event.key */ 'k', checked(/* params.n */ 1, /* event.attempt */ 1, /* params.fails */ 0))`;

/** With `expect`, a pipeline has to hear each answer before it goes on. */
export const STYLES = { straight: {}, conversing: { expect: { rowCount: 1 } } };

/** The files of a consumer of `orders` that records each message `{ n, fails }` in `applied`. */
export function consumerFiles(id, { consume, arm, text = recordSql(id), ...rest } = {}) {
  return {
    [`consume/${id}.yml`]: route(id, 'queue-consume', {
      consume: { channel: 'events', topic: 'orders', idempotencyKey: 'event.id', ...consume },
      input: { n: { type: 'integer', required: true }, fails: { type: 'integer' } },
      sql: { file: `${id}.sql`, ...arm },
      ...rest,
    }),
    [`consume/${id}.sql`]: text,
  };
}

/** An app with a channel `events`, a table `applied` and `consumerFiles` for each of `consumers`. */
export async function createEventApp(consumers, { transport = 'pg-notify', config, files, sql = '', ...options } = {}) {
  const app = await createApp({
    database: 'postgres',
    // A database that is handed in has the table already.
    sql: options.database?.url ? sql : `${APPLIED}; ${sql}`,
    ...options,
    config: {
      ...config,
      // Unless a test says otherwise, only a wake-up can deliver in time.
      messaging: {
        channels: { events: { transport } },
        backstop: transport === 'db-poll' ? '100ms' : '1h',
        ...config?.messaging,
      },
      outbox: { backoff: '10ms', ...config?.outbox },
    },
    files: Object.assign({}, ...Object.entries(consumers).map(([id, document]) => consumerFiles(id, document)), files),
  });
  const count = async (from) => Number(await app.value(`select count(*) from ${from}`));
  return Object.assign(app, {
    count,
    /** An engine in this process that serves the app. */
    async node() {
      const engine = await app.engine();
      await engine.start();
      return engine;
    },
    /** Publishes `[key, payload, topic]`s in one transaction of another client. A number stands for `{ n }`. */
    publish(...events) {
      const calls = events.map(([key, payload, topic = 'orders']) => {
        const json = JSON.stringify(typeof payload === 'number' ? { n: payload } : payload);
        return `select tql_publish('events', '${topic}', ${key === null ? null : `'${key}'`}, '${json}')`;
      });
      return app.query(`begin; ${calls.join(';')}; commit`);
    },
    /** What a consumer has applied, in order, as `<key><n>`. */
    applied: async (consumer = Object.keys(consumers)[0]) =>
      (await app.query(`select concat(key, n) from applied where consumer = '${consumer}' order by seq`)).flat(),
    /** What consumers have set aside, in the log's order, as `<key><n> <status> <attempts>`. */
    held: async () =>
      (
        await app.query(`select concat(d.msg_key, payload_json::json ->> 'n', ' ', status, ' ', attempts)
          from tql_event_delivery d join tql_event using (stream, event_number) order by event_number`)
      ).flat(),
    untilApplied: (rows, options) =>
      until(async () => (await count('applied')) >= rows, { intervalMs: 25, ...options }),
    /** Waits until every consumer has passed every event, and has none left to try. */
    untilDrained: (options) =>
      until(
        async () =>
          (await count(`(select 1 from tql_outbox_event where queue <> 'send'
            union all select 1 from tql_event_consumer where retry_at is not null
            union all select 1 from tql_event_consumer, json_each_text(positions::json) p
              where p.value::bigint < (select max(event_number) from tql_event where stream = p.key) limit 1) work`)) ===
          0,
        { intervalMs: 25, ...options },
      ),
  });
}
