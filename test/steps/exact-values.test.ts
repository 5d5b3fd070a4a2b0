import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createApp, createDatabase, describeOn } from '../support/app.ts';
import { chunk, query, spool, update, withFiles } from '../support/pipeline.ts';

const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(String);
const digits = (maxLength) =>
  fc.string({ unit: fc.constantFrom(...'0123456789'), minLength: 1, maxLength, size: 'max' });
const decimal = fc.tuple(fc.constantFrom('', '-'), digits(30), digits(25)).map(([sign, a, b]) => `${sign}${a}.${b}`);
const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 60 }).map((any) => any.replaceAll('\0', '')),
  fc.string({ unit: fc.constantFrom(...`'"\\{}, \n\t$;-/*`) }),
  fc.constantFrom('NULL', 'null', ''),
);
const instant = fc
  .tuple(fc.date({ min: new Date('0001-01-02'), max: new Date('9999-12-30'), noInvalidDate: true }), digits(3))
  .map(([date, micros]) => date.toISOString().replace('Z', micros));
const arrayOf = (item) =>
  fc
    .array(fc.option(item), { maxLength: 4 })
    .map((items) => `{${items.map((one) => (one === null ? 'NULL' : `"${one.replace(/["\\]/g, '\\$&')}"`))}}`);
const json = fc
  .tuple(int64, decimal)
  .map(([a, b]) => `{"b": ${a},  "a": [${b.replace(/^(-?)0+(?=\d)/, '$1')}, null, "é"]}`);

const TYPES = {
  bigint: int64,
  numeric: fc.oneof(decimal, fc.constantFrom('NaN', 'Infinity', '0.000')),
  float8: fc.double().map((n) => (Object.is(n, -0) ? '-0' : String(n))),
  float4: fc.float({ noNaN: true }).map(String),
  boolean: fc.boolean().map(String),
  text,
  'char(5)': fc.constantFrom('a', ' b', ''),
  date: fc.oneof(
    instant.map((at) => at.slice(0, 10)),
    fc.constantFrom('infinity', '0044-03-15 BC'),
  ),
  time: instant.map((at) => at.slice(11)),
  timestamp: instant,
  timestamptz: instant.map((at) => `${at}+05:45`),
  interval: fc
    .tuple(fc.integer({ min: -99, max: 99 }), fc.integer(), fc.integer())
    .map(([m, d, us]) => `${m} months ${d} days ${us} microseconds`),
  bytea: fc.uint8Array().map((bytes) => `\\x${Buffer.from(bytes).toString('hex')}`),
  uuid: fc.uuid(),
  json,
  jsonb: json,
  'numeric[]': arrayOf(decimal),
  'text[]': arrayOf(text),
  'bigint[][]': fc.tuple(int64, int64).map(([a, b]) => `[0:1][1:1]={{${a}},{${b}}}`),
  mood: fc.constantFrom('calm', 'on edge'),
  int8range: fc.constantFrom('[1,9007199254740993)', 'empty'),
};
const COLUMNS = Object.keys(TYPES).map((_, i) => `c${i}`);
const table = (name) => `create table ${name} (id int, ${Object.keys(TYPES).map((type, i) => `c${i} ${type}`)});`;
const MOOD = "create type mood as enum ('calm', 'on edge');";
const insert = (name, root) =>
  `insert into ${name} values (${['id', ...COLUMNS].map((column) => `/* ${root}.${column} */ null`)})`;
const literal = (value) => (value === null ? 'null' : `'${value.replaceAll("'", "''")}'`);

// Each of these is a way that a value can take from `source` to the table of that name.
const PATHS = ['by_row', 'folded', 'spooled', 'by_context'];
const from = (datasource) => ({ text: 'select * from source order by id', datasource });
const copy = (name, datasource, rest) => {
  const step = chunk(name, '', insert(name, 'row'), rest);
  return { ...step, chunk: { ...step.chunk, reader: { sql: from(datasource) } } };
};
const pipeline = (datasource) => [
  copy('by_row', datasource),
  copy('folded', datasource, { batch: true }),
  spool('extract', '', from(datasource)),
  query('read', '', from(datasource)),
  // The first run fails here, so the spool and the rows have to come back from the store.
  update('gate', 'select from gate'),
  chunk('spooled', ['extract'], insert('spooled', 'row')),
  update('by_context', `/*%for item : rows */ ${insert('by_context', 'item')}; /*%end*/`, {
    params: { rows: 'steps.read.rows' },
  }),
];

async function expectExact(app, origin, env) {
  const rows = fc.sample(fc.tuple(...Object.values(TYPES).map((value) => fc.option(value, { freq: 10 }))), {
    seed: 53,
    numRuns: 150,
  });
  const values = rows.map((cells, id) => `(${id}, ${cells.map(literal)})`);
  await app.query(`${MOOD} ${[...PATHS, 'expected'].map(table).join('')} insert into expected values ${values}`);
  await origin.query(
    `set intervalstyle = postgres; ${origin === app ? '' : MOOD} ${table('source')} insert into source values ${values}`,
  );

  const first = await app.cli('job run copy', { env });
  expect(first.stdout).toMatch(/gate +FAILED/);
  await app.query('create table gate ()');
  const resumed = await app.cli('job run copy --resume', { env });
  expect(resumed.code, resumed.stdout).toBe(0);

  const everything = ['expected', ...PATHS]
    .map((name) => `select '${name}', t::text from ${name} t`)
    .join(' union all ');
  const stored = await app.query(`set datestyle = iso; set extra_float_digits = 3; ${everything}`);
  const rowsOf = (name) =>
    stored
      .filter(([of]) => of === name)
      .map(([, row]) => row)
      .sort();
  expect(rowsOf('expected')).toHaveLength(rows.length);
  for (const name of PATHS) expect(rowsOf(name), name).toEqual(rowsOf('expected'));
}

describeOn(['postgres', 'embedded'], 'values', (database) => {
  test("survive reader, spool, context and writer, whatever the process's zone", async () => {
    const app = await createApp({ database, files: withFiles('copy', { pipeline: pipeline('main') }) });
    await expectExact(app, app, { TZ: 'Pacific/Chatham' });
  });
});

describeOn('postgres', 'values', () => {
  test('survive a copy between databases that print them differently', async () => {
    const [origin, main] = [await createDatabase(), await createDatabase()];
    const settings = [
      [
        origin,
        "datestyle = 'SQL, DMY'",
        'intervalstyle = sql_standard',
        'extra_float_digits = -3',
        'bytea_output = escape',
        "timezone = 'Europe/Amsterdam'",
      ],
      [main, "datestyle = 'Postgres, MDY'", 'intervalstyle = iso_8601', "timezone = 'America/St_Johns'"],
    ];
    for (const [{ database, query: run }, ...changes] of settings)
      await run(changes.map((change) => `alter database ${database} set ${change};`).join(''));
    const app = await createApp({
      database: main,
      config: { datasources: { origin: { url: origin.url } } },
      files: withFiles('copy', { pipeline: pipeline('origin') }),
    });
    await expectExact(app, origin, { TZ: 'Asia/Tokyo' });
  });
});
