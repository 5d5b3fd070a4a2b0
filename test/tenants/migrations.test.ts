import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { withUrl } from '../support/databases.ts';
import { update } from '../support/pipeline.ts';
import { createTenantApp, fireNightly, NIGHTLY, tenantJob } from './support.ts';

const MIGRATION = 'db/migration/V1__notes.sql';

/** Of three tenants, `acme` has a table in the way of the migration, and `globex` has no database. */
async function createTroubledApp() {
  const [acme, initech] = [await createSchema(), await createSchema()];
  await acme.query('create table note (tenant text)');
  const urls = { acme: acme.url, globex: withUrl(acme.url, { database: 'no_such_database' }), initech: initech.url };
  const app = await createTenantApp({
    tenancy: { datasources: Object.fromEntries(Object.entries(urls).map(([id, url]) => [id, { url }])) },
    files: {
      [MIGRATION]: 'create table note (tenant text)',
      ...tenantJob('close', {
        trigger: NIGHTLY,
        pipeline: [update('note', "insert into note values (/* tenant.id */ 'a')")],
      }),
    },
  });
  const alerted = async () =>
    (await app.query("select payload::json ->> 'tenant' from tql_alert where ended_at is null order by 1")).flat();
  return { app, acme, initech, alerted };
}

describeOn('postgres', "a tenant's migrations", () => {
  test('are applied whatever happens to the others, and each failure is named', async () => {
    const { app, acme } = await createTroubledApp();
    const { code, stdout, stderr } = await app.cli('migrate');
    expect(code).not.toBe(0);
    expect(stdout).toBe(`Applied ${MIGRATION}\nApplied ${MIGRATION} for tenant initech\n`);
    expect(stderr).toMatch(/'acme' was not migrated.*already exists.*'globex' was not migrated/s);
    await acme.query('drop table note');
    expect((await app.cli('migrate')).stdout).toBe(`Applied ${MIGRATION} for tenant acme\n`);
  });

  test('do not keep a node from serving the others, and no step runs until they are applied', async () => {
    const { app, acme, initech, alerted } = await createTroubledApp();
    const [node] = await fireNightly(app);
    expect(await app.settled(3)).toEqual(['close acme FAILED', 'close globex FAILED', 'close initech COMPLETED']);
    expect([await acme.query('select * from note'), await initech.query('select * from note')]).toEqual([
      [],
      [['initech']],
    ]);
    expect(await alerted()).toEqual(['acme', 'globex']);

    await acme.query('drop table note');
    const failed = await app.value("select execution_id from tql_job_execution where tenant_id = 'acme'");
    expect((await node.rerun(failed)).status).toBe('COMPLETED');
    expect([await acme.query('select * from note'), await alerted()]).toEqual([[['acme']], ['globex']]);
  });
});
