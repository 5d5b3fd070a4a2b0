import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createApp, describeOn, job, postgresUrl } from '../support/app.ts';
import { withUrl } from '../support/databases.ts';
import { freePort } from '../support/servers/scratch.ts';

const post = { id: 'post', sql: { file: 'post.sql', mode: 'update' } };
const files = {
  'batch/close.yml': job('close', {
    input: { count: { type: 'integer' } },
    pipeline: [post, { id: 'total', sql: { file: 'total.sql' } }],
  }),
  'batch/post.sql': 'create table posted (id int)',
  'batch/total.sql': 'select 1',
};
const TABLES = 'select tablename from pg_tables where schemaname = current_schema() order by 1';

function expectRefusal({ code, stdout, stderr }, message) {
  expect({ code, stdout, lines: stderr.trimEnd().split('\n') }).toEqual({
    code: 2,
    stdout: '',
    lines: [expect.stringMatching(message)],
  });
}

describeOn('postgres', 'bad input', (database) => {
  // biome-ignore format: a table
  test.for([
    ['a document that does not parse', 'close', { 'batch/close.yml': 'id: close\npipeline: [a\nb: c' }, /^TQL-YAML-1001: .*\[batch\/close.yml:3:\d+\]$/],
    ['a binary document', 'close', { 'batch/close.yml': Buffer.from([0x50, 0x4b, 0, 0xff]) }, /^Unknown job 'close'.*not UTF-8.*batch\/close.yml/],
    ["a later step's malformed SQL", 'close', { 'batch/total.sql': 'select 1\n/*%if params.count */' }, /^TQL-SQL-2102: .*\[batch\/total.sql:2:1\]$/],
    ["a later step's empty SQL", 'close', { 'batch/total.sql': '-- nothing' }, /^TQL-SQL-2102: .*batch\/total.sql/],
    ['malformed configuration', 'close', { 'config/overlay.yml': 'a:\n  b: 1\n c: 2' }, /^TQL-YAML-1001: .*\[config\/overlay.yml:3:\d+\]$/],
    ['a date that does not exist', 'close --business-date 2027-02-30', {}, /^TQL-BATCH-4041: .*'2027-02-30'.*yyyy-MM-dd/],
    ['a date in another order', 'close --param businessDate=31/01/2027', {}, /^TQL-BATCH-4041: .*'31\/01\/2027'/],
    ['a parameter of the wrong type', 'close --param count=many', {}, /^TQL-FIELD-2001: .*'count'/],
    ['an undeclared parameter', 'close --param cuont=1', {}, /^TQL-FIELD-2002: .*'cuont'.*'count'/],
    ['a parameter with no value', 'close --param count', {}, /name=value/],
    ['an unknown job', 'clsoe', {}, /^Unknown job 'clsoe'. Did you mean 'close'\?/],
    ['an unknown profile', 'close --env prod', {}, /^TQL-YAML-1202: .*config\/env\/prod.yml/],
    ['a folder that is no app', 'close --app batch', {}, /^TQL-YAML-1202: There is no app in /],
    ['an undeclared --datasource', 'close --datasource erp', {}, /^TQL-YAML-1035: .*'erp'/],
    ['a --jdbc-url that is no URL', 'close --jdbc-url ledger', {}, /^TQL-YAML-7004: .*has no scheme[^[]*$/],
  ])('%s gives one line and exit 2, and writes nothing', async ([, args, broken, message]) => {
    const app = await createApp({ database, files: { ...files, ...broken } });
    expectRefusal(await app.cli(`job run ${args}`), message);
    expect(await app.query(TABLES)).toEqual([]);
  });

  test("another job's broken document does not stop a run", async () => {
    const app = await createApp({ database, files: { ...files, 'batch/other.yml': 'id: other\n[' } });
    expect((await app.cli('job run close')).code).toBe(0);
    expect(await app.query(TABLES)).toContainEqual(['posted']);
  });

  test.for([
    ['database', { database: 'absent' }, /^TQL-SQL-7004: .*database "absent" does not exist/],
    ['user', { user: 'absent' }, /^TQL-SQL-7004: .*"absent"/],
  ])("an unknown %s is reported in the server's words", async ([, change, message]) => {
    const app = await createApp({ database: { url: withUrl(postgresUrl, change) }, files });
    expectRefusal(await app.cli('job run close'), message);
  });

  test.for(['job run close', 'migrate'])("%s refuses another program's tql_* tables, and leaves them", async (args) => {
    const app = await createApp({
      database,
      files: { ...files, 'db/migration/V1__notes.sql': 'create table notes (id int)' },
      sql: "create table tql_job_execution (id text); insert into tql_job_execution values ('theirs')",
    });
    expectRefusal(await app.cli(args), /^TQL-BATCH-7007: .*tql_job_execution.*Nothing was changed.*currentSchema/);
    expect(await app.query(TABLES)).toEqual([['tql_job_execution']]);
    expect(await app.query('table tql_job_execution')).toEqual([['theirs']]);
  });
});

test.for(['job run close', 'migrate', 'job history'])(
  '%s names a database that is down, and never falls back to the embedded one',
  async (args) => {
    const address = `127.0.0.1:${await freePort()}/ledger`;
    const app = await createApp({ database: { url: `postgres://batch:hunter2@${address}` }, files });
    const result = await app.cli(args);
    expectRefusal(result, `^TQL-SQL-7004: Cannot connect to datasource 'main' at ${address}: .*ECONNREFUSED`);
    expect(result.stderr).not.toContain('hunter2');
    expect(existsSync(join(app.folder, 'work'))).toBe(false);
  },
);

test('a server that never answers is given up after connectionTimeoutMillis', async () => {
  const server = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const main = { url: `postgres://127.0.0.1:${server.address().port}/ledger`, connectionTimeoutMillis: 200 };
  const app = await createApp({ config: { datasources: { main } }, files });
  expectRefusal(await app.cli('job run close'), /^TQL-SQL-7004: .*timeout/);
});
