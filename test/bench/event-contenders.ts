import { Logger, run, runMigrations } from 'graphile-worker';
import pg from 'pg';
import PgBoss from 'pg-boss';
import { createEngine } from '../../dist/engine/index.js';
import { writeApp } from './bench-app.ts';

// Each contender is `{ load, start }`. `load` commits a backlog of `{ id, total }` messages, and `start` begins to apply
// them and returns `{ publish, stop }`.

const upsert = (id, total) =>
  `insert into projection values (${id}, ${total}) on conflict (id) do update set total = excluded.total`;

/** `keys` is how many different ids there are. */
const series = (from, to, keys) =>
  `(select 'o' || g % ${keys} as id, g as total from generate_series(${from}, ${to}) g) message`;

const applyWith =
  (pool) =>
  ({ id, total }) =>
    pool.query({ name: 'apply', text: upsert('$1', '$2'), values: [id, total] });

/** Either the batching settings of its performance guide, or its defaults, which have the least delay. */
export function graphileWorker(url, sql, { isBatching }) {
  const options = { connectionString: url, logger: new Logger(() => () => {}), noHandleSignals: true };
  const batching = {
    concurrentJobs: 24,
    maxPoolSize: 25,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  return {
    async load(count, keys) {
      await sql('drop schema if exists graphile_worker cascade');
      await runMigrations(options);
      await sql(`select count(*) from graphile_worker.add_jobs(array(
        select ('apply', row_to_json(message), null, null, null, null, null, null)::graphile_worker.job_spec from ${series(1, count, keys)}))`);
    },
    async start(onApplied) {
      const pool = new pg.Pool({ connectionString: url, max: 24 });
      const apply = applyWith(pool);
      const taskList = { apply: (message) => apply(message).then(() => onApplied(1)) };
      const runner = await run({ ...options, taskList, preset: { worker: isBatching ? batching : {} } });
      return {
        publish: (message) => runner.addJob('apply', message),
        stop: () => runner.stop().then(() => pool.end()),
      };
    },
  };
}

export function pgBoss(url, sql) {
  let boss = null;
  return {
    async load(count, keys) {
      await sql('drop schema if exists pgboss cascade');
      boss = await new PgBoss({ connectionString: url, supervise: false, schedule: false }).start();
      await boss.createQueue('apply');
      await boss.insert(
        Array.from({ length: count }, (_, i) => ({ name: 'apply', data: { id: `o${(i + 1) % keys}`, total: i + 1 } })),
      );
    },
    async start(onApplied) {
      const pool = new pg.Pool({ connectionString: url, max: 24 });
      const apply = applyWith(pool);
      const fetch = () => boss.fetch('apply', { batchSize: 500 });
      const work = async () => {
        for (let jobs = await fetch(); jobs.length > 0; jobs = await fetch()) {
          await Promise.all(jobs.map(({ data }) => apply(data)));
          onApplied(jobs.length);
          await boss.complete(
            'apply',
            jobs.map(({ id }) => id),
          );
        }
      };
      const working = Promise.all([work(), work()]);
      return { stop: () => working.then(() => Promise.all([boss.stop({ graceful: false, wait: true }), pool.end()])) };
    },
  };
}

export const CHANNELS = { messaging: { channels: { events: {} } } };

export const publishing = (from, to, keys) =>
  `select count(tql_publish('events', 'orders', id, to_jsonb(message))) from ${series(from, to, keys)}`;

export function consumerFiles(consume) {
  return {
    'consume/project.yml': {
      version: 'tesseraql/v1',
      id: 'project',
      kind: 'route',
      recipe: 'queue-consume',
      consume: { channel: 'events', topic: 'orders', ...consume },
      input: { id: { required: true }, total: { type: 'number' } },
      sql: { file: 'project.sql' },
    },
    'consume/project.sql': upsert("/* params.id */ 'o1'", '/* params.total */ 1'),
  };
}

/** Unique keys are deduplicated, as by default. Repeated ones have to say that each of their events counts. */
export function daybook(url, sql, folder) {
  const open = () => createEngine({ app: folder });
  return {
    async load(count, keys) {
      await sql('drop schema if exists daybook cascade; create schema daybook');
      const files = consumerFiles(keys < count ? { idempotencyKey: 'event.id' } : {});
      writeApp(folder, `${url}${url.includes('?') ? '&' : '?'}currentSchema=daybook,public`, files, 'bench', CHANNELS);
      await (await open()).stop();
      await sql(`set search_path = daybook; ${publishing(1, count, keys)}`);
    },
    async start() {
      const engine = await open();
      await engine.start();
      const publish = (payload) => engine.publish({ channel: 'events', topic: 'orders', key: payload.id, payload });
      return { publish, stop: engine.stop };
    },
  };
}
