import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createApp, DATE, describeOn } from '../support/app.ts';
import { filesIn } from '../support/docs.ts';
import { until } from '../support/processes.ts';

const CLOSE = `job run ledger.close --business-date ${DATE}`;
const PAGES = ['README.md', ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []))];

describeOn(['embedded', 'postgres'], 'the month-end close', (database) => {
  test('posts interest once, skips the overdrawn accounts, and can be run again', async () => {
    const app = await createApp({ database });
    for (const folder of ['batch', 'db'])
      cpSync(`docs/examples/month-end-close/${folder}`, join(app.folder, folder), { recursive: true });
    expect(await app.cli('lint')).toMatchObject({ code: 0, stdout: '2 jobs can run; 0 errors, 0 warnings.\n' });
    if (database === 'postgres') expect((await app.cli('migrate')).code).toBe(0);

    expect(await app.cli(CLOSE)).toMatchObject({ code: 0, stdout: expect.stringContaining('rows=56994 skipped=6') });
    expect(await app.cli(CLOSE)).toMatchObject({ code: 0, stdout: expect.stringContaining('rows=0 skipped=6') });
    expect(
      await app.query(`select count(*), sum(amount) = (select sum(interest) from branch_summary),
        (select count(*) from statement_request) from interest_posting`),
    ).toEqual([['56994', 't', '56994']]);
  });
});

describeOn('postgres', 'the README', () => {
  test('shows a job that runs', async () => {
    const app = await createApp({
      database: 'postgres',
      files: filesIn('README.md'),
      sql: 'create table account (id bigint, balance numeric, rate numeric); insert into account values (1, 100, 0.12)',
    });
    expect((await app.cli('job run interest.credit')).code).toBe(0);
    expect(await app.value('select balance from account')).toBe('101.00');
  });
});

test.each(PAGES)('every link in %s leads to a file', (page) => {
  const links = [...readFileSync(page, 'utf8').matchAll(/\]\((?!http|#)([^)#]+)/g)].map(([, link]) => link);
  expect(links.filter((link) => !existsSync(join(dirname(page), link)))).toEqual([]);
});

describeOn('postgres', 'the page on events', () => {
  test('shows a consumer that runs', async () => {
    const sql = 'create table customer_total (customer text primary key, total numeric)';
    const app = await createApp({ database: 'postgres', files: filesIn('docs/events.md'), sql });
    await (await app.engine()).start();
    await app.query(/^select tql_publish.*$/m.exec(readFileSync('docs/events.md', 'utf8'))[0]);
    expect(await until(() => app.value('select total from customer_total'))).toBe('9.90');
  });
});
