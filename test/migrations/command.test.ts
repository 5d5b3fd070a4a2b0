import { expect, test } from 'vitest';
import { createApp, describeOn, job } from '../support/app.ts';
import { until } from '../support/processes.ts';
import { appTables, HISTORY, migrations } from './migrate.ts';

const NOTES = migrations({ 'V1__notes.sql': 'create table notes (body text)' });
const JOB = { 'batch/job.yml': job('close', { pipeline: [{ id: 'number', sequence: 'invoices' }] }) };

describeOn(['postgres', 'pooler', 'embedded'], 'daybook migrate', (database) => {
  test('in several processes at once applies each file once, a concurrent index too', async () => {
    const files = migrations({
      'V2__slow.sql': "select pg_sleep(1); insert into notes values ('once')",
      'V3__index.sql': 'create index concurrently on notes (body)',
    });
    const app = await createApp({ database, files: { ...NOTES, ...files } });
    const results = await Promise.all([1, 2, 3].map(() => app.cli('migrate --json')));
    expect(results).toMatchObject([{ code: 0 }, { code: 0 }, { code: 0 }]);
    expect(results.flatMap(({ stdout }) => JSON.parse(stdout).applied)).toEqual(Object.keys({ ...NOTES, ...files }));
    expect(await app.query('table notes')).toEqual([['once']]);
  });
});

describeOn('postgres', 'daybook migrate', (database) => {
  test('lists what it applies, whatever migrations.enabled says', async () => {
    const app = await createApp({ database, files: NOTES, config: { migrations: { enabled: false } } });
    expect(await app.cli('migrate')).toMatchObject({ code: 0, stdout: 'Applied db/migration/V1__notes.sql\n' });
    expect(await app.cli('migrate')).toMatchObject({ code: 0, stdout: 'No migration is pending.\n' });
  });

  test('exits 1 for a file that fails and 2 for an edited one, with one line each', async () => {
    const app = await createApp({ database, files: { ...NOTES, ...migrations({ 'V2__bad.sql': 'selec 1' }) } });
    expect(await app.cli('migrate')).toMatchObject({
      code: 1,
      stdout: 'Applied db/migration/V1__notes.sql\n',
      stderr: expect.stringMatching(/^TQL-APP-7001: .*"selec".*\[db\/migration\/V2__bad.sql:1\]\n$/),
    });
    app.write(migrations({ 'V1__notes.sql': '' }));
    expect(await app.cli('migrate')).toMatchObject({ code: 2, stderr: expect.stringMatching(/^TQL-APP-7002: .*\n$/) });
  });

  test('that is killed leaves nothing of its file, and no lock', async () => {
    const slow = 'create table totals (id int); select pg_sleep(2) as killed_here';
    const app = await createApp({ database, files: migrations({ 'V1__slow.sql': slow }) });
    const killed = app.start('migrate');
    await until(() => app.value("select pid from pg_stat_activity where query like '%as killed_here'"));
    killed.kill('SIGKILL');
    await killed.ended;
    expect([await appTables(app), await app.query(`table ${HISTORY}`)]).toEqual([[], []]);
    expect((await app.cli('migrate')).code).toBe(0);
    expect(await appTables(app)).toEqual(['totals']);
  });

  test('is not done by job run on a declared database', async () => {
    const app = await createApp({ database, files: { ...NOTES, ...JOB } });
    expect((await app.cli('job run close')).code).toBe(0);
    expect(await appTables(app)).toEqual([]);
  });
});

describeOn('embedded', 'job run', (database) => {
  test.for([
    ['applies the pending migrations first', true, ['notes']],
    ['applies none where migrations.enabled is false', false, []],
  ])('%s', async ([, enabled, tables]) => {
    const app = await createApp({ database, files: { ...NOTES, ...JOB }, config: { migrations: { enabled } } });
    expect((await app.cli('job run close')).code).toBe(0);
    expect(await appTables(app)).toEqual(tables);
  });

  test('starts no execution after a migration has failed', async () => {
    const app = await createApp({ database, files: { ...JOB, ...migrations({ 'V1__bad.sql': 'selec 1' }) } });
    expect(await app.cli('job run close')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('TQL-APP-7001'),
    });
    expect(await app.value('select count(*) from tql_job_execution')).toBe('0');
  });
});
