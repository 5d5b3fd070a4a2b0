import { expect, test } from 'vitest';
import { allowsPlainText, clientConfig } from '../../adapters/postgres/client-config.ts';
import { createApp, createDatabase, describeOn, job } from '../support/app.ts';

const read = (url, credentials) => clientConfig({ url, ...credentials });

// biome-ignore format: a table
test.for([
  ['postgres://batch:pw@db:6432/ledger', { host: 'db', port: 6432, database: 'ledger', user: 'batch', password: 'pw' }],
  ['postgresql://[::1]:6432/ledger', { host: '::1', port: 6432, application_name: 'daybook' }],
  ['postgres:///ledger?host=/sockets', { host: '/sockets', database: 'ledger' }],
  ['postgres://batch:p%40%2F%3F%23@db/ledger', { host: 'db', password: 'p@/?#' }],
  ['postgres://batch:p@s:s=,@db/ledger', { host: 'db', password: 'p@s:s=,' }],
  ['postgres://batch:100% a%2Fb@db/ledger?currentSchema=a,b', { password: '100% a/b', options: '-c search_path=a,b' }],
  ['postgres://db/ledger?user=batch@corp', { user: 'batch@corp' }],
  ['jdbc:postgresql://db:6432/ledger?user=batch&password=p%26w', { host: 'db', port: 6432, user: 'batch', password: 'p&w' }],
  ['jdbc:postgresql:ledger', { host: 'localhost', database: 'ledger' }],
  ['jdbc:postgresql://db/ledger?ApplicationName=close', { application_name: 'close' }],
  ['jdbc:postgresql://db/ledger?options=-c%20work_mem=8MB&currentSchema=a,%20b', { options: '-c work_mem=8MB -c search_path=a,\\ b' }],
])('%s is read as its driver reads it', ([url, config]) => {
  expect(read(url)).toMatchObject(config);
});

test("another driver's tuning parameters have no effect", () => {
  const url = 'jdbc:postgresql://db/ledger';
  expect(read(`${url}?reWriteBatchedInserts=true&binary=true&types=x&constructor=x`)).toEqual(read(url));
});

test("username and password beat the URL's, unless they are empty", () => {
  const url = 'postgres://a:b@db/ledger';
  expect(read(url, { username: 'c', password: 'd' })).toMatchObject({ user: 'c', password: 'd' });
  expect(read(url, { username: '', password: '' })).toMatchObject({ user: 'a', password: 'b' });
});

const UNVERIFIED = { rejectUnauthorized: false };

test.for([
  ['postgres://db/ledger', undefined, false],
  ['jdbc:postgresql://db/ledger', UNVERIFIED, true],
  ['jdbc:postgresql://db/ledger?ssl=true', true, false],
  ['postgres://db/ledger?sslmode=disable', false, false],
  ['postgres://db/ledger?sslmode=allow', UNVERIFIED, true],
  ['postgres://db/ledger?sslmode=prefer', UNVERIFIED, true],
  ['postgres://db/ledger?sslmode=require', UNVERIFIED, false],
  ['postgres://db/ledger?sslmode=verify-full', {}, false],
])('%s gets the encryption that it asks for', ([url, ssl, mayFallBack]) => {
  expect([read(url).ssl, allowsPlainText(url)]).toEqual([ssl, mayFallBack]);
});

test.for([
  ['postgres://batch:hunter2/x@db/ledger', 'malformed'],
  ['postgres://batch:hunter2#x@db/ledger', 'malformed'],
  ['postgres://batch:2027?hunter2@db/ledger', 'malformed'],
  ['postgres://batch:hunter2', 'malformed'],
  ['postgres:/batch:hunter2@db/ledger', 'malformed'],
  ['jdbc:postgresql://db/ledger;password=hunter2', 'malformed'],
  ['jdbc:postgresql://db/ledger&password=hunter2', 'malformed'],
  ['jdbc:postgresql://db;password=hunter2', 'malformed'],
  ['jdbc:postgresql://db/ledger?user=batch;password=hunter2', 'malformed'],
  ['jdbc:postgresql://a:6432,b:6432/ledger?password=hunter2', 'several hosts'],
  ['jdbc:postgresql://db/ledger?currentschema=a', "write 'currentSchema'"],
  ['postgres://db/ledger?sslMode=require', "write 'sslmode'"],
  ['postgres://db/ledger?sslmode=required', 'disable, prefer, require'],
])('%s is refused without being quoted', ([url, words]) => {
  expect(() => read(url)).toThrow(words);
  expect(() => read(url)).not.toThrow('hunter2');
});

describeOn('postgres', 'a JDBC URL', () => {
  async function appAt(parameters) {
    const database = await createDatabase();
    const { host, pathname, username, password } = new URL(database.url);
    const main = { jdbcUrl: `jdbc:postgresql://${host}${pathname}?${parameters}`, username, password };
    return createApp({
      database: { query: database.query },
      config: { datasources: { main } },
      sql: 'create schema books; create table notes (schema text); create table tql_job_execution (id text)',
      files: {
        'batch/job.yml': job('close', { pipeline: [{ id: 'note', sql: { file: 'note.sql', mode: 'update' } }] }),
        'batch/note.sql': 'insert into notes values (current_schema())',
      },
    });
  }

  test("with currentSchema puts Daybook beside another program's tables, and jobs still see public", async () => {
    const app = await appAt('currentSchema=books,public');
    const engine = await app.engine();
    for (const _ of [1, 2]) await engine.run('close');
    expect(await app.query('table notes')).toEqual([['books'], ['books']]);
    expect(await app.value('select count(*) from books.tql_job_execution')).toBe('2');
    expect(await app.query('table public.tql_job_execution')).toEqual([]);
  });

  test('with sslmode=require never connects in plain text', async (context) => {
    const app = await appAt('currentSchema=books&sslmode=require');
    context.skip((await app.value('show ssl')) === 'on', 'the server offers TLS');
    await expect(app.engine()).rejects.toThrow(/^TQL-SQL-7004: .*does not support SSL/);
  });
});
