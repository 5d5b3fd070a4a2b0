import { createApp } from './app.ts';
import { update, withFiles } from './pipeline.ts';
import { until } from './processes.ts';

/** Sets the clock that Daybook reads from an app's PostgreSQL schema. It runs on from there. Use future dates. */
export function setClock(app, instant) {
  return app.query(`do $do$ begin execute format($$create or replace function clock_timestamp() returns timestamptz
    language sql as 'select pg_catalog.clock_timestamp() + interval ''%s seconds'''$$,
    extract(epoch from timestamptz '${instant}' - pg_catalog.clock_timestamp())); end $do$`);
}

/** Starts `daybook serve` on a free port, and waits until it serves. `logs()` gives its log records. */
export async function serve(app, { args = [], ...options } = {}) {
  const node = app.start(['serve', '--port', '0', ...args], options);
  const logs = () =>
    node.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const { url } = await until(() => {
    if (node.hasEnded) throw new Error(`serve has ended: ${node.stderr}`);
    return logs().find((record) => record.url);
  });
  const health = async (path = '/_tesseraql/health') => {
    const response = await fetch(url + path);
    return `${response.status} ${(await response.json()).status}`;
  };
  return Object.assign(node, { logs, health });
}

/** The files of a job that writes its id and business date to `log`. */
export const loggingJob = (id, document) =>
  withFiles(id, {
    pipeline: [update('log', `insert into log (job, day) values ('${id}', /* batch.businessDate */ '2000-01-01')`)],
    ...document,
  });

/** An app on PostgreSQL whose default zone is UTC, with a table `log` and a `loggingJob` for each of `jobs`. */
export async function createScheduledApp(jobs, { clock, config, files, sql = '', ...options } = {}) {
  const app = await createApp({
    database: 'postgres',
    ...options,
    config: { ...config, batch: { timezone: 'UTC', ...config?.batch } },
    files: Object.assign({}, ...Object.entries(jobs).map(([id, document]) => loggingJob(id, document)), files),
    sql: `create table log (n serial, job text, day date); ${sql}`,
  });
  if (clock) await setClock(app, clock);
  return Object.assign(app, {
    /** An engine in this process that serves the app. */
    async node() {
      const engine = await app.engine();
      await engine.start();
      return engine;
    },
    /** What has run, as `<job> <business date>`. */
    ran: async () => (await app.query("select job || ' ' || day from log order by n")).flat(),
    /** The stored alerts, oldest first, as `<code>: <message>`. */
    alerts: async () => (await app.query("select code || ': ' || message from tql_alert order by raised_at")).flat(),
  });
}
