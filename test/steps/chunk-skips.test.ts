import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DATE, describeOn } from '../support/app.ts';
import { createCreditApp } from '../support/credit-app.ts';
import { chunk, createPipeline } from '../support/pipeline.ts';

const series = (count) => `select id from generate_series(1, ${count}) id order by id`;
const COPY = 'insert into target values (/* row.id */ 1)';
const column = async (app, text) => (await app.query(text)).flat().map(Number);
const written = (app) => column(app, 'select id from target order by id');
const skipped = (app) => column(app, 'select row_key from tql_job_skips order by row_position');
const raising = (how) => `create table target (id int);
  create function refuse() returns trigger language plpgsql as $$ begin ${how}; end $$;
  create trigger refuse before insert on target for each row when (new.id = 3) execute function refuse()`;

describeOn(['postgres', 'pooler', 'embedded'], 'onError: skip', (database) => {
  test('counts skips across resumptions, and past skipLimit discards the slice', async () => {
    const app = await createCreditApp({ database, chunk: { onError: 'skip', skipLimit: 3 } });
    const engine = await app.engine();
    await app.freeze(1, 10, 52, 55, 100);
    const failed = await engine.run('credit', { businessDate: DATE });
    expect(failed.exitMessage).toContain('at id = 55, one bad row more than its skipLimit of 3');
    expect(failed.steps).toMatchObject([{ affectedRows: 48, skippedRows: 2 }]);
    expect(await skipped(app)).toEqual([1, 10]);

    await app.freeze(100);
    expect((await engine.rerun(failed.id)).steps).toMatchObject([{ affectedRows: 97, skippedRows: 3 }]);
    expect(await column(app, 'select id from account where balance <> 1 order by id')).toEqual([1, 10, 100]);
    expect(await skipped(app)).toEqual([1, 10, 100]);
  });
});

describeOn('postgres', 'onError: skip', () => {
  test.each([
    ['a check', 'create table target (id int check (id <> 3))'],
    ['a value out of range', 'create table target (id int check (1 / (id - 3) < 9))'],
    ['a trigger', raising("raise 'no'")],
    ['a trigger with a code of its own', raising("raise 'no' using errcode = 'ZZ001'")],
    [
      'a deferred constraint',
      `create table parent (id int primary key); insert into parent values (1), (2), (4), (5);
       create table target (id int references parent deferrable initially deferred)`,
    ],
    ['an expression', 'create table target (id int)', 'insert into target values (/* row.id + 0 / (row.id - 3) */ 1)'],
    ['its second statement', 'create table target (id int)', `${COPY}; select 1 / (/* row.id */ 1 - 3)`],
  ])('skips a row that fails by %s', async (_, sql, writer = COPY) => {
    const { app, run } = await createPipeline([chunk('copy', series(5), writer, { onError: 'skip' })], { sql });
    expect((await run()).steps).toMatchObject([{ status: 'COMPLETED', affectedRows: 4, skippedRows: 1 }]);
    expect([await written(app), await skipped(app)]).toEqual([[1, 2, 4, 5], [3]]);
  });

  test.each([
    ['a missing table', 'perform from nowhere', '42P01'],
    ['a deadlock', 'raise deadlock_detected', '40P01'],
    ['a missing privilege', 'raise insufficient_privilege', '42501'],
    ['a timeout', 'perform pg_sleep(600)', '57014'],
    ['a lost connection', 'perform pg_terminate_backend(pg_backend_pid()); perform pg_sleep(600)', '57P01'],
  ])('does not blame a row for %s', async (_, how, state) => {
    const writer = { text: COPY, timeoutSeconds: 2 };
    const { app, run } = await createPipeline([chunk('copy', series(5), writer, { onError: 'skip' })], {
      sql: raising(how),
    });
    expect(await run()).toMatchObject({ status: 'FAILED', exitMessage: expect.stringContaining(`SQLSTATE ${state}`) });
    expect([await written(app), await skipped(app)]).toEqual([[], []]);
  });

  test('names the row that breaks a deferred constraint where nothing may be skipped', async () => {
    const { run } = await createPipeline([chunk('copy', series(5), COPY)], {
      sql: 'create table target (id int unique deferrable initially deferred); insert into target values (4)',
    });
    expect((await run()).exitMessage).toContain('failed at id = 4: duplicate key');
  });

  test('skips exactly the bad rows, and tries each row only a few times however many are bad', async () => {
    const { app, run } = await createPipeline(
      [chunk('copy', series(600), COPY, { onError: 'skip', skipLimit: 600, commitEvery: 250 })],
      {
        sql: `create sequence tries; create table bad (id int primary key);
        create function is_good(int) returns boolean language sql as $$ select not exists (select from bad where id = $1) $$;
        create table target (id int check (is_good(id)), try bigint default nextval('tries'))`,
      },
    );
    const ids = Array.from({ length: 600 }, (_, i) => i + 1);
    const property = fc.asyncProperty(fc.subarray(ids), async (bad) => {
      await app.query(`truncate target, bad, tql_job_skips; alter sequence tries restart;
        insert into bad select unnest('{${bad}}'::int[])`);
      await run();
      expect([await written(app), await skipped(app)]).toEqual([ids.filter((id) => !bad.includes(id)), bad]);
      expect(Number(await app.value('select last_value from tries'))).toBeLessThanOrEqual(3 * ids.length);
    });
    await fc.assert(property, { seed: 7, numRuns: 10, examples: [[ids], [[1]], [[250, 251, 600]]] });
  });
});
