import { DATE } from '../support/app.ts';
import { update, withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, setClock } from '../support/serving.ts';

export const TENANTS = ['acme', 'globex', 'initech'];
export const NIGHTLY = { schedule: { cron: '0 0 3 * * ?' } };

/** A `perTenant` job that logs `<id>:<tenant>`. */
export const tenantJob = (id, document) =>
  withFiles(id, {
    perTenant: true,
    pipeline: [update('log', `insert into log (job) values ('${id}:' || /* tenant.id */ 'acme')`)],
    ...document,
  });

/** An app with tenants. `jobs` are plain ones that log their ids. */
export async function createTenantApp({ jobs = {}, tenancy = { tenants: TENANTS }, ...options }) {
  const app = await createScheduledApp(jobs, { rootConfig: { tenancy }, ...options });
  const executions = async () =>
    (await app.query("select job_id || ' ' || tenant_id || ' ' || status from tql_job_execution order by 1")).flat();
  return Object.assign(app, {
    executions,
    log: async () => (await app.query('select job from log order by n')).flat(),
    /** Makes the jobs that would log one of `entries` fail. */
    refuse: (...entries) =>
      app.query(
        `alter table log drop constraint if exists no, add constraint no check (job <> all ('{${entries}}')) not valid`,
      ),
    run: async (id, runOptions) => (await app.engine()).run(id, { businessDate: DATE, ...runOptions }),
    /** The executions, once there are `count` and nothing is running or waiting. */
    async settled(count) {
      await until(
        async () =>
          (await app.value(`select count(*) >= ${count} and bool_and(status <> 'RUNNING')
            and not exists (select from tql_job_queue) from tql_job_execution`)) === 't',
      );
      return executions();
    },
  });
}

/** Starts nodes just after the time of `NIGHTLY`, when an earlier node has registered the schedule before it. */
export async function fireNightly(app, { day = DATE, nodes = 1 } = {}) {
  await setClock(app, `${day} 02:59:00Z`);
  await (await app.node()).stop();
  await setClock(app, `${day} 03:00:01Z`);
  return Promise.all(Array.from({ length: nodes }, () => app.node()));
}
