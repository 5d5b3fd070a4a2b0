import { expect, test } from 'vitest';
import { createSchema, DATE, describeOn } from '../support/app.ts';
import { createTenantApp, fireNightly, NIGHTLY, TENANTS, tenantJob } from './support.ts';

const after = (id) => ({ trigger: { after: id } });
const RUN = `job run open --business-date ${DATE}`;

/** `open`, then `close` and `mail` for each tenant, then `report`. */
const createChain = (options) =>
  createTenantApp({
    jobs: { open: { trigger: NIGHTLY }, report: after('mail') },
    files: { ...tenantJob('close', after('open')), ...tenantJob('mail', after('close')) },
    ...options,
  });

const WHOLE = ['open', ...TENANTS.flatMap((tenant) => [`close:${tenant}`, `mail:${tenant}`]), 'report'];

describeOn('postgres', 'a chain through tenants', () => {
  test('fans out, stays with each tenant, and fans in once', async () => {
    const app = await createChain();
    expect((await app.cli(RUN)).code).toBe(0);
    expect(await app.log()).toEqual(WHOLE);
  });

  test('waits for every tenant again when it is run a second time for a date', async () => {
    const app = await createChain();
    await app.run('open');
    await app.run('open');
    expect(await app.log()).toEqual([...WHOLE, ...WHOLE]);
    await app.refuse('close:acme');
    expect((await app.run('open')).chained.map(({ jobId }) => jobId)).not.toContain('report');
  });

  test('does the same on a cluster', async () => {
    const app = await createChain();
    await fireNightly(app, { nodes: 3 });
    expect(await app.settled(WHOLE.length)).toHaveLength(WHOLE.length);
    const log = await app.log();
    expect([log.toSorted(), log.at(-1)]).toEqual([WHOLE.toSorted(), 'report']);
  });

  test.each(['acme', 'initech'])(
    'fails if %s does, holds back what fans in, and resumes that tenant alone',
    async (tenant) => {
      const app = await createChain();
      await app.refuse(`close:${tenant}`);
      expect((await app.cli(RUN)).code).toBe(1);
      expect(await app.log()).toEqual(WHOLE.filter((entry) => !entry.endsWith(tenant) && entry !== 'report'));
      await app.refuse();
      expect((await app.cli(`${RUN} --resume`)).code).toBe(0);
      expect((await app.log()).sort()).toEqual(WHOLE.toSorted());
    },
  );

  test('fans in after the run by hand that completes the last tenant', async () => {
    const app = await createChain();
    for (const tenant of TENANTS) {
      expect(await app.log()).not.toContain('report');
      await app.run('close', { tenant });
    }
    expect(await app.log()).toEqual(WHOLE.slice(1));
    expect(app.logged).toContain(`report follows once every tenant has completed for ${DATE}.`);
  });

  test('tries a failed fan-in once for a resumption, not once for each tenant', async () => {
    const app = await createChain();
    await app.refuse('report');
    await app.run('open');
    await app.run('open', { resume: true });
    expect((await app.executions()).filter((line) => line.startsWith('report'))).toEqual([
      'report * FAILED',
      'report * FAILED',
    ]);
  });

  test('resumes the later tenants when an earlier one cannot start', async () => {
    const globex = await createSchema();
    const tenancy = {
      mode: 'schema-per-tenant',
      tenants: ['acme', 'globex'],
      datasources: { globex: { url: globex.url } },
    };
    const app = await createChain({ tenancy });
    await app.run('open');
    await globex.query('create table log (n serial, job text)');
    expect((await app.run('open', { resume: true })).unstarted).toEqual(['close']);
    expect((await globex.query('select job from log order by n')).flat()).toEqual(['close:globex', 'mail:globex']);
    expect(app.logged.join()).toContain('close [acme] could not start');
  });
});
