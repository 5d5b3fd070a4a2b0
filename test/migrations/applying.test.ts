import { expect, test } from 'vitest';
import { finding } from '../app/inspect.ts';
import { createApp, describeOn } from '../support/app.ts';
import { appTables, HISTORY, migrate, migrations } from './migrate.ts';

const NOTES = { 'V1__notes.sql': 'create table notes (n serial, body text)' };
const note = (body) => `insert into notes (body) values ('${body}');`;
const notesOf = async (app) => (await app.query('select body from notes order by n')).flat();

describeOn(['postgres', 'pooler', 'embedded'], 'migrations', (database) => {
  const appWith = (files) => createApp({ database, files: migrations(files) });

  test('versions apply once in numeric order, across subfolders and the vendor folder, then repeatables', async () => {
    const app = await appWith({
      ...NOTES,
      'R__b.sql': note('b'),
      'R__a.sql': note('a'),
      'V10__x.sql': note('10'),
      'V2.10__x.sql': note('2.10'),
      'older/V2_9__x.sql': note('2.9'),
      'V2__x.sql': note('2'),
      '../migration-postgresql/V3__x.sql': note('3'),
      '../migration-mysql/V3__x.sql': note('mysql'),
      'README.md': 'Not SQL.',
    });
    await migrate(app);
    expect(await migrate(app)).toEqual([]);
    expect(await notesOf(app)).toEqual(['2', '2.9', '2.10', '3', '10', 'a', 'b']);
  });

  test('a file is plain SQL with any number of statements', async () => {
    const app = await appWith({
      ...NOTES,
      'V2__x.sql': `
        create function tag(t text) returns text language plpgsql as $body$ begin return t || ';'; end; $body$;
        create function two() returns int language sql begin atomic select case when true then 2 end; end;
        insert into notes (body) values (/* params.body */ tag('a;b')); -- it's done; nearly
        /*%if false */ insert into notes (body) values ('\${name} ' || two()); /*%end*/;;`,
      'V3__empty.sql': '-- kept for its number',
    });
    expect(await migrate(app)).toHaveLength(3);
    expect(await notesOf(app)).toEqual(['a;b;', '${name} 2']);
  });

  test('a failure names its line and rolls its file back, and the fixed file applies', async () => {
    const app = await appWith({
      ...NOTES,
      'V2__x.sql': `create table totals (id int);\n${note('a')}\nselect 1\n  from absent;`,
      'V3__x.sql': note('c'),
    });
    await expect(migrate(app)).rejects.toThrow(
      finding('TQL-APP-7001', '"absent" does not exist (SQLSTATE 42P01). Nothing of it', 'db/migration/V2__x.sql:4'),
    );
    expect([await appTables(app), await notesOf(app)]).toEqual([['notes'], []]);
    app.write(migrations({ 'V2__x.sql': note('b') }));
    expect(await migrate(app)).toEqual(['V2__x.sql', 'V3__x.sql']);
  });

  test('statements that refuse a transaction, and files that manage their own, apply once', async () => {
    const app = await appWith({
      ...NOTES,
      'V2__index.sql': `${note('a')} create index concurrently by_body on notes (body); vacuum notes`,
      'V3__own.sql': `begin; ${note('b')} commit; begin; ${note('undone')} rollback;`,
      'V4__block.sql': `do $$ begin ${note('c')} commit; end $$`,
    });
    expect(await migrate(app)).toHaveLength(4);
    expect(await notesOf(app)).toEqual(['a', 'b', 'c']);
    expect(await app.value("select indisvalid from pg_index where indexrelid = 'by_body'::regclass")).toBe('t');
  });

  test('a file that empties the search path is recorded, and does not affect the next', async () => {
    const app = await appWith({ 'V0.1__dump.sql': "select set_config('search_path', '', false)", ...NOTES });
    await migrate(app);
    expect(await app.query(`select version from ${HISTORY} order by 1`)).toEqual([['0.1'], ['1']]);
    expect(await appTables(app)).toEqual(['notes']);
  });
});

describeOn('postgres', 'a migration', (database) => {
  const appWith = (sql, config) => createApp({ database, config, files: migrations({ ...NOTES, 'V2__x.sql': sql }) });

  test('may use savepoints inside its transaction', async () => {
    const app = await appWith(`savepoint s; ${note('undone')} rollback to s; release s; ${note('kept')}`);
    await migrate(app);
    expect(await notesOf(app)).toEqual(['kept']);
  });

  test('that fails outside a transaction says what may remain, and stays pending', async () => {
    const app = await appWith(`vacuum notes;\n${note('a')}\nselect 1 / 0`);
    await expect(migrate(app)).rejects.toThrow(
      finding('TQL-APP-7001', 'earlier statements may have taken effect', 'db/migration/V2__x.sql:3'),
    );
    expect(await notesOf(app)).toEqual(['a']);
    expect(await app.query(`select version from ${HISTORY}`)).toEqual([['1']]);
  });

  test('that begins a transaction and never commits is rolled back and fails', async () => {
    const app = await appWith(`begin; ${note('a')}`);
    await expect(migrate(app)).rejects.toThrow(finding('TQL-APP-7001', 'never commits', 'db/migration/V2__x.sql'));
    expect(await notesOf(app)).toEqual([]);
  });

  test('that fails at its commit blames no line', async () => {
    const app = await appWith(
      'create table t (id int unique deferrable initially deferred);\ninsert into t values (1), (1);\nselect 1',
    );
    await expect(migrate(app)).rejects.toThrow(finding('TQL-APP-7001', 'duplicate key', 'db/migration/V2__x.sql'));
    expect(await appTables(app)).toEqual(['notes']);
  });

  test('with an unclosed quote is refused before any file is applied', async () => {
    const app = await appWith(`vacuum notes;\nselect 'a`);
    await expect(migrate(app)).rejects.toThrow(finding('TQL-SQL-2102', 'never closed', 'db/migration/V2__x.sql:2:8'));
    expect(await appTables(app)).toEqual([]);
  });

  test.for(['set role pg_monitor', 'vacuum notes; set role pg_monitor'])('is recorded after %s', async (sql) => {
    const app = await appWith(sql);
    await migrate(app);
    expect(await app.query(`select version from ${HISTORY} order by 1`)).toEqual([['1'], ['2']]);
  });

  test('is not bound by the statement timeout of jobs, and its time is recorded', async () => {
    const app = await appWith('select pg_sleep(1.2)', { sql: { timeoutSeconds: 1 } });
    await migrate(app);
    expect(await app.value(`select execution_time >= 1200 from ${HISTORY} where version = '2'`)).toBe('t');
  });

  test('may be larger than the SQL of a job', async () => {
    const app = await appWith(note('x'.repeat(20_000_000)));
    await migrate(app);
    expect(await app.value('select length(body) from notes')).toBe('20000000');
  });
});
