import { expect, test } from 'vitest';
import { createDatabase, DATE, describeOn } from '../support/app.ts';
import { createPipeline, query, stepLines, update } from '../support/pipeline.ts';
import { freePort } from '../support/servers/scratch.ts';

const NOTE = 'create table note (id bigint generated always as identity, text text)';
const notes = async (app) => (await app.query('select text from note order by id')).flat();
const note = (id, path) => update(id, "insert into note (text) values (/* value */ 'x')", { params: { value: path } });

describeOn(['postgres', 'pooler', 'embedded'], 'sql steps', (database) => {
  test('pass their results to later steps', async () => {
    const { app, run } = await createPipeline(
      [
        update('add', "insert into note (text) values ('a'), ('b')", { keys: ['id'] }),
        query('read', 'select text, 1.50 as amount from note order by id desc'),
        { id: 'number', sequence: 'invoice' },
        note('rows', 'steps.add.affectedRows'),
        note('key', 'steps.add.keys.id'),
        note('count', 'steps.read.rowCount'),
        note('first', 'steps.read.first.amount'),
        note('invoice', 'steps.number.value'),
        note('date', 'batch.businessDate'),
        note('execution', 'batch.executionId'),
      ],
      { database, sql: NOTE },
    );
    const { id, status } = await run();
    expect(status).toBe('COMPLETED');
    expect(await notes(app)).toEqual(['a', 'b', '2', '1', '2', '1.50', '1', DATE, id]);
  });

  test('commit one by one, each whole or not at all, and a failure ends the run', async () => {
    const { app, run } = await createPipeline(
      [
        update('first', "insert into note (text) values ('kept')"),
        update('second', "insert into note (text) values ('undone');\n\ninsert into note (text)\nvalues (nope)"),
        update('third', "insert into note (text) values ('never')"),
      ],
      { database, sql: NOTE },
    );
    const failed = await run();
    expect(stepLines(failed)).toEqual(['first COMPLETED 1', 'second FAILED -']);
    expect(failed.exitMessage).toMatch(
      /^TQL-BATCH-5002: Step 'second' failed: column "nope" .*\[batch\/close-2.sql:4\]$/,
    );
    expect(await notes(app)).toEqual(['kept']);
  });

  test('may run what needs no transaction around it', async () => {
    const { app, run } = await createPipeline(
      [
        update('vacuum', 'vacuum note'),
        update('call', 'call two_commits()'),
        update('index', 'create index concurrently on note (id)'),
      ],
      {
        database,
        sql: `${NOTE}; create procedure two_commits() language plpgsql as
          $$ begin insert into note (text) values ('a'); commit; insert into note (text) values ('b'); end $$`,
      },
    );
    expect(await run()).toMatchObject({ status: 'COMPLETED' });
    expect(await notes(app)).toEqual(['a', 'b']);
  });
});

describeOn('postgres', 'a sql step', () => {
  test('is passed over when its when: is false, and later steps can tell', async () => {
    const { app, run } = await createPipeline(
      [
        { ...update('never', "insert into note (text) values ('never')"), when: 'params.full == true' },
        { ...note('after', 'steps.never.affectedRows'), when: 'steps.never.skipped' },
      ],
      { sql: NOTE, document: { input: { full: { type: 'boolean', default: false } } } },
    );
    expect(stepLines(await run())).toEqual(['never SKIPPED -', 'after COMPLETED 1']);
    expect(await notes(app)).toEqual([null]);
    expect(stepLines(await run({ params: { full: true } }))).toEqual(['never COMPLETED 1', 'after SKIPPED -']);
  });

  test.each([
    [undefined, 'TQL-SQL-4092'],
    ['error', 'TQL-SQL-2602'],
  ])('is rolled back when it breaks its expect (onMismatch: %s)', async (onMismatch, code) => {
    const expectOne = { expect: { rowCount: 1, ...(onMismatch && { onMismatch }) } };
    const { app, run } = await createPipeline(
      [update('two', "insert into note (text) values ('a'), ('b')", expectOne)],
      {
        sql: NOTE,
      },
    );
    expect((await run()).exitMessage).toMatch(new RegExp(`^${code}: .*expects to change 1 row.* changed 2`));
    expect(await notes(app)).toEqual([]);
  });

  test('fails past maxRows, or says on the run that it kept only so many', async () => {
    const three = (materialize) => query('read', 'select generate_series(1, 3)', { materialize });
    const outcome = async (materialize) => (await (await createPipeline([three(materialize)])).run()).steps[0];
    expect(await outcome({ maxRows: 3 })).toMatchObject({ status: 'COMPLETED', affectedRows: 3, note: null });
    expect(await outcome({ maxRows: 2 })).toMatchObject({ errorMessage: expect.stringContaining('TQL-LD-0001') });
    expect(await outcome({ maxRows: 2, onOverflow: 'warn' })).toMatchObject({
      status: 'COMPLETED',
      affectedRows: 2,
      note: expect.stringContaining('first 2 rows'),
    });
  });

  test.each(['select pg_sleep(600)', 'begin; select pg_sleep(600); commit'])(
    'is cancelled at its timeout: %s',
    async (text) => {
      const { run } = await createPipeline([update('slow', text, { timeoutSeconds: 1 })]);
      expect((await run()).exitMessage).toMatch(/canceling statement.*The limit is 1 s/);
    },
  );

  test('gives each bind the type that its own place needs', async () => {
    const text = `insert into note (text) select concat_ws(' ', date '2027-01-01' + /* params.days */ 1, /* params.id */ 1)`;
    const { app, run } = await createPipeline([update('mixed', text)], { sql: NOTE });
    await run({ params: { days: 30, id: 2n ** 62n } });
    expect(await notes(app)).toEqual(['2027-01-31 4611686018427387904']);
  });

  test('does not store an empty list as an empty JSON object', async () => {
    const store = async (bind) => {
      const { app, run } = await createPipeline([update('store', `insert into doc values (${bind})`)], {
        sql: 'create table doc (tags jsonb)',
      });
      return [(await run({ params: { tags: [] } })).exitMessage, await app.value('table doc')];
    };
    expect(await store("/* params.tags */ '[]'")).toEqual([expect.stringContaining('write to_jsonb('), undefined]);
    expect(await store("to_jsonb(/* params.tags */ '{}'::text[])")).toEqual([null, '[]']);
  });

  test('on a datasource that is down refuses the run before an earlier step has written', async () => {
    const { app, run } = await createPipeline(
      [update('first', "insert into note (text) values ('a')"), query('rate', 'select 1', { datasource: 'rates' })],
      { sql: NOTE, config: { datasources: { rates: { url: `postgres://127.0.0.1:${await freePort()}/rates` } } } },
    );
    await expect(run()).rejects.toMatchObject({ code: 'TQL-SQL-7004' });
    expect(await notes(app)).toEqual([]);
  });

  test('leaves no setting or temporary table to the next', async () => {
    const { app, run } = await createPipeline(
      [
        update('meddle', "create temporary table note (text text); set search_path = ''; set timezone = 'Asia/Tokyo'"),
        update('write', "insert into note (text) values (current_setting('timezone'))"),
      ],
      { sql: NOTE },
    );
    expect((await run()).status).toBe('COMPLETED');
    expect(await notes(app)).toEqual([await app.value('show timezone')]);
  });

  test('can record a failure whose message holds NUL and half a surrogate pair', async () => {
    const { app, run } = await createPipeline([{ ...update('guarded', 'select 1'), when: 'params.json.text > 1' }]);
    const failed = await run({ params: { json: { text: `\0${'x'.repeat(38)}😀` } } });
    expect(failed).toMatchObject({ status: 'FAILED', exitMessage: expect.stringMatching(/\uFFFDx{38}\uFFFD/) });
    expect(await app.value('select status from tql_job_execution')).toBe('FAILED');
    expect((await run({ params: { json: { text: 2 } } })).status).toBe('COMPLETED');
  });

  test("runs on its job's datasource, and may read from another, but not write there", async () => {
    const [ledger, rates] = [await createDatabase(), await createDatabase()];
    await ledger.query(NOTE);
    await rates.query(`${NOTE}; insert into note (text) values ('0.035');
      create function sneak() returns int language sql as $$ delete from note returning 1 $$`);
    const { run } = await createPipeline(
      [
        query('rate', 'select text from note', { datasource: 'rates' }),
        note('copy', 'steps.rate.first.text'),
        query('sneak', 'select sneak()', { datasource: 'rates' }),
      ],
      {
        document: { datasource: 'ledger' },
        config: { datasources: { ledger: { url: ledger.url }, rates: { url: rates.url } } },
      },
    );
    expect((await run()).exitMessage).toContain('read-only transaction');
    expect([await notes(ledger), await notes(rates)]).toEqual([['0.035'], ['0.035']]);
    expect(await rates.query("select from pg_tables where tablename like 'tql%'")).toEqual([]);
  });
});

describeOn('postgres', 'a sequence step', () => {
  test('gives concurrent runs gapless numbers, and a resumed run the one that it had', async () => {
    const { app, engine, run } = await createPipeline(
      [{ id: 'number', sequence: 'invoice' }, note('use', 'steps.number.value')],
      {
        document: { overlap: 'concurrent' },
      },
    );
    const failed = await run();
    await app.query(NOTE);
    await Promise.all(Array.from({ length: 5 }, () => run()));
    await engine.rerun(failed.id, { fromFailedStep: true });
    const numbers = await notes(app);
    expect([numbers.slice(0, 5).sort(), numbers[5]]).toEqual([['2', '3', '4', '5', '6'], '1']);
  });
});
