import { expect, onTestFinished, test } from 'vitest';
import { createDatabase, DATE, describeOn, postgresUrl, uniqueName } from '../support/app.ts';
import { createCreditApp } from '../support/credit-app.ts';
import { queryServer, withUrl } from '../support/databases.ts';
import { chunk, createPipeline, spool } from '../support/pipeline.ts';

const TARGET = 'create table target (id bigint, kind text)';
const COPY = 'insert into target (id) values (/* row.id */ 1)';
const listed = (ids) => `select id from unnest('{${ids}}'::bigint[]) with ordinality as t (id, n)
  /*%if chunk.after != null */ where id > /* chunk.after */ 0 /*%end*/ order by n`;
const targetIds = async (app) => (await app.query('select id from target order by id')).flat().map(Number);

describeOn(['postgres', 'pooler', 'embedded'], 'a chunk', (database) => {
  test('commits whole slices, names the row that fails, and goes on from there', async () => {
    const app = await createCreditApp({ database });
    const engine = await app.engine();
    await app.freeze(37);
    const failed = await engine.run('credit', { businessDate: DATE });
    expect(failed.steps).toMatchObject([{ status: 'FAILED', affectedRows: 30 }]);
    expect(failed.exitMessage).toMatch(
      /^TQL-BATCH-5002: .* at id = 37: .*frozen_is_untouched.*\[batch\/credit.sql:1\]$/,
    );
    expect(await app.balances()).toEqual({ 0: 70, 1: 30 });

    await app.freeze();
    expect((await engine.rerun(failed.id)).steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 100 }]);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('runs rows in order when they render differently', async () => {
    const writer = `/*%if row.id % 3 == 0 */ update target set kind = kind || '+'
      /*%else*/ insert into target values (/* row.id */ 1, /* 'k' + row.id */ 'k') /*%end*/`;
    const { app, run } = await createPipeline([chunk('mix', listed([1, 2, 3, 4, 6, 7]), writer, { batch: true })], {
      database,
      sql: TARGET,
    });
    await run();
    expect((await app.query('select kind from target order by id')).flat()).toEqual(['k1++', 'k2++', 'k4+', 'k7']);
  });
});

describeOn(['postgres', 'embedded'], 'a chunk that sends slices ahead', (database) => {
  const DEFERRED =
    'create table target (id bigint unique deferrable initially deferred); insert into target values (377)';
  const CHECKED = 'create table target (id bigint check (id <> 377))';
  const series = 'select id from generate_series(1, 600) id order by id';

  test.each([
    ['a row', CHECKED, {}],
    ['a folded statement', CHECKED, { batch: true }],
    ['its commit', DEFERRED, {}],
  ])('commits nothing behind a slice that fails by %s', async (_, sql, options) => {
    const { app, run } = await createPipeline([chunk('copy', series, COPY, { commitEvery: 5, ...options })], {
      database,
      sql,
    });
    expect((await run()).steps).toMatchObject([
      { affectedRows: 375, errorMessage: expect.stringContaining('at id = 377') },
    ]);
    expect(await app.query('select count(*), max(id) from target where id <> 377')).toEqual([['375', '375']]);
  });

  test.each([CHECKED, DEFERRED])('writes the slice behind a skipped row once: %s', async (sql) => {
    const { app, run } = await createPipeline([chunk('copy', series, COPY, { commitEvery: 5, onError: 'skip' })], {
      database,
      sql,
    });
    expect((await run()).steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 599, skippedRows: 1 }]);
    expect(await app.query('select count(*), count(distinct id) from target where id <> 377')).toEqual([
      ['599', '599'],
    ]);
  });
});

describeOn('postgres', 'a chunk', () => {
  test.each([0, 1, 9, 10, 11, 20, 2500])('writes all of %i rows, from SQL and from a spool', async (rows) => {
    const series = `select id from generate_series(1, ${rows}) id order by id`;
    const { app, run } = await createPipeline(
      [
        chunk('direct', series, COPY, { commitEvery: 10 }),
        spool('extract', series),
        chunk('load', ['extract'], COPY, { commitEvery: 10 }),
      ],
      { sql: TARGET },
    );
    expect((await run()).steps.map(({ affectedRows }) => affectedRows)).toEqual([rows, rows, rows]);
    expect(await targetIds(app)).toEqual(Array.from({ length: 2 * rows }, (_, i) => 1 + Math.floor(i / 2)));
  });

  test.each([
    ['a null key', [1, 2, 3, 'null'], /id is null, after id = 3/],
    ['a key tied across a commit', [1, 2, 3, 4, 4, 5], /two rows with id = 4/],
    ['keys out of order', [1, 2, 5, 4], /id = 4 after 5/],
  ])('fails on %s before a row can be lost', async (_, ids, message) => {
    const { app, run } = await createPipeline([chunk('copy', listed(ids), COPY, { commitEvery: 2 })], { sql: TARGET });
    const { exitMessage } = await run();
    expect(exitMessage).toMatch(/^TQL-BATCH-7003/);
    expect(exitMessage).toMatch(message);
    expect(await targetIds(app)).toEqual([1, 2]);
  });

  test.each([
    ['a key', COPY, { key: 'idd' }, "has the key 'idd', and its rows have no such column. Did you mean 'id'?"],
    ['a bind', 'insert into target (id) values (/* row.idd */ 1)', {}, "no column 'idd'. Did you mean 'id'?"],
  ])('fails on %s that names no column, having written nothing', async (_, writer, options, message) => {
    const { app, run } = await createPipeline([chunk('copy', listed([1]), writer, options)], { sql: TARGET });
    expect((await run()).exitMessage).toContain(message);
    expect(await targetIds(app)).toEqual([]);
  });

  test.each([
    ['ids above 2^53', '9007199254740992 + n', 'bigint'],
    ['microseconds', "timestamptz '2027-01-31 00:00Z' + n * interval '1 microsecond'", 'timestamptz'],
    ['decimals', '0.1 + n * 1e-25', 'numeric'],
    ['texts, the first of them empty', "repeat('é', n - 1)", 'text'],
  ])('resumes exactly on keys that are %s', async (_, key, type) => {
    const reader = `select * from source /*%if chunk.after != null */ where id > cast(/* chunk.after */ '0' as ${type}) /*%end*/ order by id`;
    const { app, run } = await createPipeline(
      [chunk('copy', reader, 'insert into target values (/* row.n */ 1)', { commitEvery: 1 })],
      {
        sql: `${TARGET}; create table source as select ${key} as id, n from generate_series(1, 6) n`,
      },
    );
    for (const wall of [2, 5, 7]) {
      await app.query(`alter table target drop constraint if exists wall, add constraint wall check (id < ${wall})`);
      expect((await run()).steps[0].affectedRows).toBe(wall - 1);
    }
    expect(await targetIds(app)).toEqual([1, 2, 3, 4, 5, 6]);
  });

  test('ten of them share a pool of four, and all finish', async () => {
    const series = 'select id from generate_series(1, 300) id order by id';
    const database = await createDatabase();
    const { app, run } = await createPipeline([chunk('copy', series, COPY, { commitEvery: 10 })], {
      database,
      sql: TARGET,
      document: { overlap: 'concurrent' },
      config: { datasources: { main: { url: database.url, maximumPoolSize: 4 } } },
    });
    const runs = await Promise.all(Array.from({ length: 10 }, (_, i) => run({ businessDate: `2027-01-1${i}` })));
    expect(runs.map(({ status }) => status)).toEqual(Array(10).fill('COMPLETED'));
    expect(await app.value('select count(*) from target')).toBe('3000');
  });
});

describeOn('postgres', 'a chunk whose database cannot hold its checkpoint', () => {
  async function lockedDown(idempotent) {
    const role = uniqueName();
    await queryServer(postgresUrl, `create role ${role} login`);
    onTestFinished(() => queryServer(postgresUrl, `drop role ${role}`));
    const ledger = await createDatabase();
    const app = await createCreditApp({
      ledger,
      sql: `revoke create on schema public from public; grant all on account to ${role}`,
      chunk: { idempotent },
      document: { datasource: 'ledger' },
      config: { datasources: { ledger: { url: withUrl(ledger.url, { user: role }) } } },
    });
    return { app, ledger, role, engine: await app.engine() };
  }

  test('is refused before its first write, with DDL that makes it run', async () => {
    const { app, ledger, role, engine } = await lockedDown(false);
    const refusal = await engine.run('credit').catch((error) => error);
    expect(refusal.code).toBe('TQL-BATCH-7004');
    expect(await app.balances()).toEqual({ 0: 100 });

    await ledger.query(
      `${/create table.*/s.exec(refusal.text)[0]} grant all on all tables in schema public to ${role}`,
    );
    expect((await engine.run('credit')).status).toBe('COMPLETED');
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('keeps its progress on main if it says that it is idempotent', async () => {
    const { app, engine } = await lockedDown(true);
    await app.freeze(37);
    const failed = await engine.run('credit');
    expect(await app.value('select written_rows from tql_job_checkpoint')).toBe('30');
    await app.freeze();
    expect((await engine.rerun(failed.id)).status).toBe('COMPLETED');
    expect(await app.balances()).toEqual({ 1: 100 });
  });
});
