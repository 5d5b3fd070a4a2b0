import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { appWithSql, completeJob, runJob } from './support.ts';

const sql = 'create table notes (id serial, note text)';
const NOTES = "select string_agg(note, '|' order by id) from notes";
const insert = (note) => `insert into notes (note) values ('${note}')`;

describeOn(['postgres', 'embedded'], 'a SQL file', (database) => {
  test('may have a BOM, CRLF, remarks, hints, quotes of every kind, several statements and a final ;', async () => {
    const text = [
      "\uFEFF/* Today's notes */",
      "insert /*+ append */ into notes (note) select \"it's\" from (select /* params.a */ 'x'::text \"it's\") s; -- it's",
      "do $$ begin /* it's */ insert into notes (note) values ('b;'); end $$;",
      "insert into notes (note) values /*%for n : params.more separator ',' */ (/* n */ 'x') /*%end*/;",
      '-- The end',
    ].join('\r\n');
    const app = await appWithSql(text, { database, sql });
    const run = await completeJob(app, { a: 'a', more: ['c', 'd'] });
    expect(await app.value(NOTES)).toBe('a|b;|c|d');
    expect(run.steps[0].affectedRows).toBe(3);
  });
});

describeOn('postgres', 'a SQL file', (database) => {
  test.each([
    [['postgres'], 'postgres'],
    [['postgresql'], 'postgresql'],
    [['postgres', 'postgresql'], 'postgresql'],
    [['mysql'], 'base'],
  ])('with variants for %j runs as its %s form', async (suffixes, chosen) => {
    const files = Object.fromEntries(suffixes.map((suffix) => [`batch/q/q.${suffix}.sql`, insert(suffix)]));
    const app = await appWithSql(insert('base'), { database, sql, files });
    await completeJob(app);
    expect(await app.value(NOTES)).toBe(chosen);
  });

  test('sends its hints to the server', async () => {
    const app = await appWithSql('/*+ SeqScan(notes) */ insert into notes (note) select current_query()', {
      database,
      sql,
    });
    await completeJob(app);
    expect(await app.value(NOTES)).toMatch(/^\/\*\+ SeqScan\(notes\) \*\//);
  });

  test('whose every statement is left out does nothing', async () => {
    const app = await appWithSql(`/*%if params.a */ ${insert('a')}; /*%end*/`, { database, sql });
    expect((await completeJob(app)).steps[0].affectedRows).toBe(0);
  });

  test('embeds a table name from an enum', async () => {
    const input = { table: { enum: ['notes'] } };
    const app = await appWithSql("insert into /*# {params.table} */ (note) values ('a')", { database, sql, input });
    await completeJob(app, { table: 'notes' });
    expect(await app.value(NOTES)).toBe('a');
  });

  test('commits all of its statements or none', async () => {
    const app = await appWithSql(`${insert('a')}; select 1 / 0`, { database, sql });
    expect((await runJob(app)).status).toBe('FAILED');
    expect(await app.value(NOTES)).toBe(null);
  });

  test.each([
    ['a remark of several lines', ['/* one', 'two */ select', 'wrong'], 3],
    ['a dummy of several lines', ['select 1 in /* params.ids */ (1,', '2),', 'wrong,', '1'], 3],
    ['a branch left out', ['select', '/*%if false */', '1,', '/*%end*/', 'wrong,', '1'], 5],
    ['a loop with many binds', ['select /*%for id : params.ids */', '/* id */ 1,', '/*%end*/ 1,', 'wrong,', '1'], 4],
    ['characters outside the BMP', [`select '${'😀'.repeat(20)}',`, 'wrong,', '1'], 2],
    ['another statement', ['select 1;', '', 'select 1,', 'wrong'], 4],
    [
      'the start of a function body',
      ['create function f() returns int language sql as $$', 'select', 'wrong', '$$'],
      3,
    ],
    ['another statement, when the server names no position', ['select 1;', '-- why', 'select', '1 / 0'], 3],
  ])("has a database's error on the right line after %s", async (_, lines, line) => {
    const app = await appWithSql(`\uFEFF${lines.join('\r\n')}`, { database });
    const run = await runJob(app, { ids: Array(120).fill(1) });
    expect(run.steps[0].errorMessage).toMatch(/^TQL-BATCH-5002: .*(?:"wrong" does not exist|division by zero)/);
    expect(run.steps[0].errorMessage).toContain(`[batch/q/q.sql:${line}]`);
  });
});
