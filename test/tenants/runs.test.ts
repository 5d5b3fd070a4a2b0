import { expect, test } from 'vitest';
import { createApp, createSchema, DATE, describeOn } from '../support/app.ts';
import { accountTable, createCreditApp } from '../support/credit-app.ts';
import { withUrl } from '../support/databases.ts';
import { filesIn } from '../support/docs.ts';
import { behindProxy, once } from '../support/faults.ts';
import { holdLock } from '../support/locks.ts';
import { stepLines, update, withFiles } from '../support/pipeline.ts';
import { createTenantApp, fireNightly, NIGHTLY, TENANTS, tenantJob } from './support.ts';

const REGISTRY = { registry: { sql: 'select id from tenant order by id' } };
const nightly = tenantJob('close', { trigger: NIGHTLY });

describeOn('postgres', 'a firing of a perTenant job', () => {
  test("runs each tenant once on a cluster, and one's failure neither stops nor hides another's", async () => {
    const app = await createTenantApp({ files: nightly });
    await app.refuse('close:acme', 'close:globex');
    await fireNightly(app, { nodes: 2 });
    expect(await app.settled(3)).toEqual(['close acme FAILED', 'close globex FAILED', 'close initech COMPLETED']);
    expect((await app.alerts()).map((alert) => /close \[(\w+)\] for [\d-]{10} failed/.exec(alert)?.[1]).sort()).toEqual(
      ['acme', 'globex'],
    );
  });

  test('fails a tenant that lacks its datasource or cannot reach it, and runs the others', async () => {
    const [acme, initech] = [await createSchema(), await createSchema()];
    await initech.query('create table log (job text)');
    const datasources = {
      acme: { url: withUrl(acme.url, { database: 'no_such_database' }) },
      initech: { url: initech.url },
    };
    const app = await createTenantApp({
      files: nightly,
      tenancy: { mode: 'schema-per-tenant', tenants: TENANTS, datasources },
    });
    await fireNightly(app);
    expect(await app.settled(3)).toEqual(['close acme FAILED', 'close globex FAILED', 'close initech COMPLETED']);
    expect((await app.alerts()).join()).toMatch(/tenancy\.datasources\.acme.*TQL-TENANT-4031/s);
    expect([await initech.query('select * from log'), await app.log()]).toEqual([[['close:initech']], []]);
  });

  test.each([
    ['lists two', "insert into tenant values ('a'), ('b'), ('b')", ['close a COMPLETED', 'close b COMPLETED'], null],
    ['is empty', '', ['close * SKIPPED'], 'lists no tenant'],
    ['cannot be read', 'drop table tenant', ['close * FAILED'], 'registry.sql: relation "tenant" does not exist'],
    ['has a null', "insert into tenant values ('a'), (null)", ['close * FAILED'], 'TQL-TENANT-5005'],
  ])('never runs without a tenant, when the registry %s', async (_, sql, executions, message) => {
    const app = await createTenantApp({
      files: nightly,
      tenancy: REGISTRY,
      sql: `create table tenant (id text); ${sql}`,
    });
    await fireNightly(app);
    expect(await app.settled(executions.length)).toEqual(executions);
    expect(await app.value('select exit_message from tql_job_execution')).toEqual(
      message && expect.stringContaining(message),
    );
  });
});

describeOn('postgres', 'job run of a perTenant job', () => {
  test('takes the tenant that it is given, and says so', async () => {
    const app = await createTenantApp({ files: tenantJob('close') });
    expect(await app.cli('job run close --tenant globex')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('tenant globex'),
    });
    await app.run('close', { tenant: 'acme' });
    expect(await app.log()).toEqual(['close:globex', 'close:acme']);
    expect(JSON.parse((await app.cli('job history --tenant acme --json')).stdout)).toMatchObject([{ tenant: 'acme' }]);
  });

  test('runs once without a tenant if none is named, and says so', async () => {
    const app = await createTenantApp({ jobs: { close: { perTenant: true } } });
    expect(await app.cli('job run close')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('runs once, without one'),
    });
    expect(await app.executions()).toEqual(['close * COMPLETED']);
  });

  test.each([
    ['SQL', update('log', "insert into log (job) values (/* tenant.id */ 'a')")],
    ['params', update('log', "insert into log (job) values (/* who */ 'a')", { params: { who: 'tenant.id' } })],
    ['when', { ...update('log', 'select 1'), when: "tenant.id != 'acme'" }],
  ])('is refused before any step if none is named and %s uses tenant.id', async (_, step) => {
    const pipeline = [update('first', "insert into log (job) values ('first')"), step];
    const app = await createTenantApp({ files: tenantJob('close', { pipeline }) });
    expect(await app.cli('job run close')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('TQL-TENANT-4001'),
    });
    expect(await app.log()).toEqual([]);
  });

  test.each(['shared-schema', 'database-per-tenant'])('refuses a misspelt tenant under %s', async (mode) => {
    const app = await createTenantApp({ files: tenantJob('close'), tenancy: { mode, tenants: TENANTS } });
    await expect(app.run('close', { tenant: 'globx' })).rejects.toThrow(/no tenant 'globx'.*globex/);
  });

  test('refuses a tenant for a plain job, and lint a job that has none to bind', async () => {
    const app = await createTenantApp({ jobs: { plain: {} } });
    await expect(app.run('plain', { tenant: 'acme' })).rejects.toThrow('not a perTenant job');
    const bare = await createApp({ files: { ...tenantJob('close'), ...tenantJob('open', { perTenant: false }) } });
    const { stdout } = await bare.cli('lint');
    expect([stdout.includes('The app has no tenants'), stdout.includes('0 jobs can run')]).toEqual([true, true]);
  });

  test('asks the registry again when its connection is lost', async () => {
    const { proxy, engine } = await behindProxy({
      document: { perTenant: true },
      rootConfig: { tenancy: { registry: { sql: "select 'acme' as registered" } } },
    });
    once(proxy, 'lose', 'as registered');
    expect((await engine.run('credit', { tenant: 'acme' })).status).toBe('COMPLETED');
  });

  test('works as the manual shows', async () => {
    const app = await createApp({
      database: 'postgres',
      files: filesIn('docs/tenants.md'),
      sql: `create table quote (tenant text, valid_until date, expired boolean);
        insert into quote values ('acme', '2027-01-01'), ('globex', '2027-01-01')`,
    });
    expect((await app.cli(`job run quotes.expire --tenant globex --business-date ${DATE}`)).code).toBe(0);
    expect(await app.query('select tenant from quote where expired')).toEqual([['globex']]);
  });
});

describeOn('postgres', 'each tenant', () => {
  test('has a checkpoint of its own in a shared schema', async () => {
    const app = await createCreditApp({ document: { perTenant: true }, rootConfig: { tenancy: { tenants: TENANTS } } });
    const engine = await app.engine();
    await app.freeze(35);
    const failed = await engine.run('credit', { businessDate: DATE, tenant: 'acme' });
    await app.freeze();
    await engine.run('credit', { businessDate: DATE, tenant: 'globex' });
    expect(await app.balances()).toEqual({ 1: 70, 2: 30 });
    expect(await engine.rerun(failed.id)).toMatchObject({ status: 'COMPLETED', tenant: 'acme' });
    expect(await app.balances()).toEqual({ 2: 100 });
  });

  test('keeps its checkpoint and its skips in its own datasource', async () => {
    const acme = await createSchema();
    await acme.query(`${accountTable(50)} update account set frozen = id in (5, 35)`);
    const app = await createCreditApp({
      chunk: { onError: 'skip', skipLimit: 1 },
      document: { perTenant: true },
      rootConfig: { tenancy: { datasources: { acme: { url: acme.url } } } },
    });
    const engine = await app.engine();
    const failed = await engine.run('credit', { tenant: 'acme' });
    expect(await acme.query('select tenant_id, written_rows from tql_job_checkpoint')).toEqual([['acme', '29']]);
    await acme.query('update account set frozen = false');
    expect(stepLines(await engine.rerun(failed.id))).toEqual(['credit COMPLETED 49']);
    expect(stepLines(await engine.rerun(failed.id, { skippedOnly: true }))).toEqual(['credit COMPLETED 1']);
    expect(await acme.query('select distinct balance from account')).toEqual([['1']]);
    expect(await app.balances()).toEqual({ 0: 100 });
  });

  test('counts its own sequence', async () => {
    const log = update('log', "insert into log (job) values (/* tenant.id */ 'a' || ' ' || /* n */ 1)", {
      params: { n: 'steps.number.value' },
    });
    const app = await createTenantApp({
      files: tenantJob('bill', { pipeline: [{ id: 'number', sequence: 'invoice' }, log] }),
    });
    const engine = await app.engine();
    for (const tenant of ['acme', 'acme', 'globex']) await engine.run('bill', { tenant });
    expect(await app.log()).toEqual(['acme 1', 'acme 2', 'globex 1']);
  });

  test('overlaps only with itself', async () => {
    const wait = update('wait', "select from gate where tenant = /* tenant.id */ 'a' for update");
    const app = await createTenantApp({
      files: withFiles('close', { perTenant: true, pipeline: [wait] }),
      sql: "create table gate as select 'acme' as tenant",
    });
    const engine = await app.engine();
    const gate = await holdLock(app.url, 'select from gate for update');
    const running = engine.run('close', { tenant: 'acme' });
    await gate.met();
    expect((await engine.run('close', { tenant: 'globex' })).status).toBe('COMPLETED');
    expect((await engine.run('close', { tenant: 'acme' })).status).toBe('SKIPPED');
    await gate.release();
    expect((await running).status).toBe('COMPLETED');
  });
});
