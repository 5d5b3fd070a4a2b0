import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createApp, createSchema, describeOn, postgresUrl } from '../support/app.ts';
import { withUrl } from '../support/databases.ts';
import { chunk, withFiles } from '../support/pipeline.ts';
import { startProxy } from '../support/proxy.ts';

// The protocol message that runs a bound statement.
const EXECUTE = 'E\0\0\0\t\0\0\0\0\0';
const [K, N, T] = ['/* row.k */ 1', '/* row.n */ 1', "/* row.t */ 'a'"];
const KEYED = 'create table target (k int primary key, n numeric(4, 1), t varchar(3))';
const LOOSE = 'create table target (k int, n numeric(4, 1), t varchar(3))';
const INSERT = `insert into target (k, n, t) values (${K}, ${N}, ${T})`;
const ADD = `update target set n = n + ${N}, t = ${T} where k = ${K}`;

// With `folds`, a slice of distinct, good rows should reach the server as one statement.
const WRITERS = [
  { name: 'an insert', folds: true, table: LOOSE, writer: INSERT },
  { name: 'an insert with a serial', folds: true, table: `${LOOSE}; alter table target add id serial`, writer: INSERT },
  { name: 'an insert that ignores conflicts', folds: true, table: KEYED, writer: `${INSERT} on conflict do nothing` },
  {
    name: 'an upsert that adds',
    folds: true,
    table: KEYED,
    writer: `${INSERT} on conflict (k) do update set n = target.n + excluded.n, t = excluded.t`,
  },
  {
    name: 'an upsert on a rounded key',
    folds: true,
    table: 'create table target (k int, n numeric(4, 1) unique, t varchar(3))',
    writer: `${INSERT} on conflict (n) do update set k = excluded.k where target.k < excluded.k`,
  },
  {
    name: 'an upsert that binds in its update',
    table: KEYED,
    writer: `${INSERT} on conflict (k) do update set n = ${N}`,
  },
  { name: 'an update by key', folds: true, table: KEYED, writer: ADD },
  { name: 'an update of several rows each', folds: true, table: LOOSE, writer: ADD },
  { name: 'an update by a decimal', table: LOOSE, writer: `update target set k = k + 1 where n = ${N}` },
  { name: 'an update that moves its key', table: LOOSE, writer: `update target set k = k + 1 where k = ${K}` },
  { name: 'an update by range', table: LOOSE, writer: `update target set n = n + 1 where k > ${K}` },
  { name: 'an update with or', table: LOOSE, writer: `update target set n = n + 1 where k = ${K} or t = ${T}` },
  {
    name: 'an update of a unique column',

    table: `${KEYED}; create unique index on target (n)`,
    writer: `update target set n = ${N} where k = ${K}`,
  },
  { name: 'a delete', folds: true, table: KEYED, writer: `delete from target where k = ${K}` },
  {
    name: 'an insert with a subquery',

    table: LOOSE,
    writer: `insert into target (k, n) values (${K}, (select count(*) from target))`,
  },
  {
    name: 'an insert with a function that reads the table',

    table: `${LOOSE}; create function size() returns bigint stable language sql as 'select count(*) from target'`,
    writer: `insert into target (k, n) values (${K}, size())`,
  },
  {
    name: 'an insert with a trigger',

    table: `${LOOSE}; create function mark() returns trigger language plpgsql as
        $$ begin update target set n = (select count(*) from target) where k = new.k; return null; end $$;
      create trigger mark after insert on target for each row execute function mark()`,
    writer: INSERT,
  },
  {
    name: 'an insert that refers to its own table',

    table: `${KEYED}; alter table target add parent int references target`,
    writer: `insert into target (k, parent) values (${K} + 100, nullif(${K} + 101, 104)) on conflict do nothing`,
  },
  {
    name: 'a writer with branches',
    table: KEYED,
    writer: `/*%if row.k > 3 */ ${INSERT} on conflict do nothing /*%else*/ ${ADD} /*%end*/`,
  },
];

const usually = (usual, rare) => fc.oneof({ weight: 30, arbitrary: usual }, { weight: 1, arbitrary: rare });
const row = fc
  .record({
    k: usually(fc.integer({ min: 1, max: 40 }), fc.constant(null)),
    n: usually(
      fc.integer({ min: -300, max: 600 }).map((n) => n / 100),
      fc.constantFrom(null, 999.99),
    ),
    t: usually(fc.constantFrom('a', '', ' ', 'N,}', '"\\', 'é😀', 'ab   ', null), fc.constantFrom('long', 'NULL')),
  })
  // Whether PostgreSQL refuses a value that is too long in an update that finds no row depends on its plan cache.
  .map((drawn) => (drawn.t?.length === 4 ? { ...drawn, k: 1 + (drawn.k % 20) } : drawn));

async function open({ table, writer }, proxy) {
  const schema = await createSchema();
  const reader = 'select * from source order by id';
  const document = (batch) => ({
    pipeline: [chunk('write', reader, writer, { batch, commitEvery: 12, idempotent: true })],
  });
  const app = await createApp({
    database: { ...schema, url: withUrl(schema.url, { port: proxy && new URL(proxy.url).port }) },
    sql: `${table}; create table source (id serial, k int, n numeric, t text)`,
    files: { ...withFiles('rows', document(false)), ...withFiles('batch', document(true)) },
  });
  const engine = await app.engine();
  const write = async (jobId, rows) => {
    await app.query(`truncate source, target restart identity;
      insert into target (k, n, t) select k, k, 'old' from generate_series(1, 20) k;
      insert into source (k, n, t) select * from json_to_recordset($j$${JSON.stringify(rows)}$j$) as r (k int, n numeric, t text)`);
    const { status, exitMessage, steps } = await engine.run(jobId, { restart: true });
    return {
      status,
      failedRow: /at id = \d+/.exec(exitMessage)?.[0],
      rows: steps[0].affectedRows,
      table: await app.query('select target::text from target order by 1'),
    };
  };
  return { app, write };
}

describeOn('postgres', 'batch: true', () => {
  test.each(WRITERS)('leaves the same table as the default path for $name', async (given) => {
    const { write } = await open(given);
    const property = fc.asyncProperty(fc.array(row, { minLength: 8, maxLength: 40, size: 'max' }), async (rows) => {
      expect(await write('batch', rows)).toEqual(await write('rows', rows));
    });
    await fc.assert(property, { seed: 31, numRuns: 8 });
  });

  test.each(WRITERS.filter(({ folds }) => folds))('sends a slice as one statement for $name', async (given) => {
    const proxy = await startProxy(postgresUrl);
    const { write } = await open(given, proxy);
    let executions = 0;
    proxy.decide = (bytes) => {
      if (bytes.includes('"12"')) executions += bytes.toString('latin1').split(EXECUTE).length - 1;
    };
    const rows = Array.from({ length: 12 }, (_, i) => ({ k: 11 + i, n: 50 + i, t: 'new' }));
    const executionsOf = async (jobId) => {
      executions = 0;
      expect((await write(jobId, rows)).status).toBe('COMPLETED');
      return executions;
    };
    expect((await executionsOf('rows')) - (await executionsOf('batch'))).toBe(11);
  });
});
