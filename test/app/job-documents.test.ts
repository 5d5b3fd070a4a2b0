import { describe, expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { finding, jobText, lint, load, ONE_STEP, runnableIds } from './inspect.ts';

const SQL = {
  'batch/read.sql':
    "select id from accounts /*%if chunk.after != null */ where id > /* chunk.after */ '0' /*%end*/ order by id",
  'batch/write.sql': 'insert into totals values (/* row.id */ 1)',
  'batch/query.sql': 'select id from accounts order by id',
  'batch/update.sql': 'update accounts set balance = 0',
};
const config = { datasources: { archive: { url: 'postgres://archive.invalid/ledger' } } };
const appWith = (text, files) => createApp({ config, files: { ...SQL, 'batch/job.yml': text, ...files } });

const valid = jobText(ONE_STEP);
/** `keys` start on line 5. */
const withKeys = (keys) => jobText(`${keys}\n${ONE_STEP}`);
/** The step starts on line 6, and `keys` at 7:5. */
const withStep = (...keys) => jobText(`pipeline:\n  - id: work\n${keys.map((key) => `    ${key}`).join('\n')}`);
/** The reader is at 8:7, the writer at 9:7 and `more` at 10:7. */
const withChunk = ({ reader = '{ sql: { file: read.sql } }', writer = '{ sql: { file: write.sql } }', more = '' }) =>
  withStep('chunk:', `  reader: ${reader}`, `  writer: ${writer}`, `  ${more}`);
const withInput = (field) => withKeys(`input:\n  region: ${field}`);

// biome-ignore format: a table
const DOCUMENT_FAULTS = [
  ['an empty file', '', 'YAML-1001', 'must be a map, and is empty', '1:1'],
  ['a list for a document', '- a', 'YAML-1001', 'must be a map, and is a list', '1:1'],
  ...['version', 'id', 'kind', 'recipe'].map((key) => [`no ${key}`, valid.replace(new RegExp(`^${key}:.*\n`, 'm'), ''), 'YAML-1001', `'${key}' is required`, '1:1']),
  ['another version', valid.replace('/v1', '/v2'), 'YAML-1001', 'must be tesseraql/v1', '1:1'],
  ['another kind', valid.replace('kind: job', 'kind: route'), 'YAML-1001', "must be job, and is 'route'", '3:1'],
  ['a number for an id', jobText(ONE_STEP, '2027'), 'YAML-1001', 'Put it in quotes', '2:1'],
  ['a repeated key', withKeys('id: other'), 'YAML-1001', 'duplicated', '5:1'],
  ['an unknown recipe', valid.replace('batch-pipeline', 'pipeline'), 'YAML-1002', 'batch-pipeline', '4:1'],
  ['a misspelt key', withKeys('overlpa: skip'), 'YAML-1043', "nearest valid key is 'overlap'", '5:1'],
  ['a misspelt required key', withStep('sql: { flie: query.sql }'), 'YAML-1043', "nearest valid key is 'file'", '7:12'],
  ['a key that objects inherit', withKeys('constructor: 1'), 'YAML-1043', "no key 'constructor'", '5:1'],
  ['a key that sets a prototype', withKeys('__proto__: { overlap: concurrent }'), 'YAML-1043', "no key '__proto__'", '5:1'],
  ['the retired params key', withKeys('params: {}'), 'YAML-1044', "under 'input'", '5:1'],
  ['an undeclared datasource', withKeys('datasource: archiv'), 'YAML-1035', "Did you mean 'archive'?", '5:1'],
  ['two triggers', withKeys('trigger: { schedule: { fixedDelay: 5m }, poll: {} }'), 'YAML-1054', 'schedule and poll', '5:1'],
  ['both cron and fixedDelay', withKeys('trigger: { schedule: { cron: "0 0 2 * * ?", fixedDelay: 5m } }'), 'YAML-1054', 'cron or fixedDelay', '5:12'],
  ['an empty schedule', withKeys('trigger: { schedule: {} }'), 'YAML-1054', 'cron or fixedDelay', '5:12'],
  ['a fractional delay', withKeys('trigger: { schedule: { fixedDelay: 1.5h } }'), 'YAML-1054', 'whole number', '5:24'],
  ['an unknown overlap policy', withKeys('overlap: wait'), 'BATCH-4210', 'skip, concurrent', '5:1'],
  ['an empty sla', withKeys('sla: {}'), 'BATCH-4210', 'needs completeBy', '5:1'],
  ['an impossible deadline', withKeys('sla: { completeBy: "25:00" }'), 'BATCH-4210', 'a time like', '5:8'],
  ['a compound duration', withKeys('sla: { runningLongerThan: 1h30m }'), 'BATCH-4210', 'whole number', '5:8'],
  ['a pattern that does not compile', withInput('{ pattern: "[" }'), 'YAML-1012', 'pattern', '6:3'],
  ['an unknown format', withInput('{ type: string, format: postcode }'), 'YAML-1013', 'format', '6:3'],
  ['a broken requiredWhen', withInput('{ requiredWhen: "a ==" }'), 'YAML-1014', 'requiredWhen', '6:3'],
  ['no steps', jobText('pipeline: []'), 'FIELD-2004', 'no steps', '5:1'],
  ['a step with no work', withStep('when: true'), 'FIELD-2004', 'declares no work', '6:5'],
  ['a step with two kinds of work', withStep('sequence: a', 'sql: { file: query.sql }'), 'FIELD-2004', 'sql and sequence', '6:5'],
  ['a repeated step id', jobText(`${ONE_STEP}\n  - { id: number, sequence: b }`), 'YAML-7003', "called 'number'", '7:7'],
  ['an unknown mode', withStep('sql: { file: update.sql, mode: updat }'), 'YAML-7001', 'query, update, query-spool', '7:30'],
  ['the mode query-one', withStep('sql: { file: query.sql, mode: query-one }'), 'YAML-7001', "is 'query-one'", '7:29'],
  ['a negative timeout', withStep('sql: { file: query.sql, timeoutSeconds: -1 }'), 'YAML-1021', 'at least 0', '7:29'],
  ['expect on a query', withStep('sql: { file: query.sql, expect: { rowCount: 1 } }'), 'YAML-7001', 'needs mode: update', '7:29'],
  ['a spool of a write', withStep('sql: { file: update.sql, mode: query-spool }'), 'YAML-7001', 'may only read', '7:30'],
  ['a write on another datasource', withStep('sql: { file: update.sql, datasource: archive }'), 'YAML-1037', 'a step that reads', '7:30'],
  ["a step's undeclared datasource", withStep('sql: { file: query.sql, datasource: erp }'), 'YAML-1035', 'main, archive', '7:29'],
  ['a missing SQL file', withStep('sql: { file: qeury.sql }'), 'SQL-2103', "Did you mean 'query.sql'?", '7:12'],
  ['a path above the app', withStep('sql: { file: ../../query.sql }'), 'YAML-1201', 'outside the app', '7:12'],
  ['an absolute path', withStep('sql: { file: /query.sql }'), 'YAML-1201', 'outside the app', '7:12'],
  ['a guard that does not parse', withStep('when: params.a ==', 'sequence: a'), 'SQL-2101', '', '7:5'],
  ['a guard on its own step', withStep('when: steps.work.value > 1', 'sequence: a'), 'SQL-7001', 'no earlier step', '7:5'],
  ['a param from nowhere', withStep('sql: { file: query.sql, params: { a: batch.date } }'), 'SQL-7001', "has no 'date'", '7:39'],
  ['a literal for a param', withStep('sql: { file: query.sql, params: { a: 1 } }'), 'YAML-7001', 'must be a path', '7:39'],
  ['a chunk with no writer', withStep('chunk: { reader: { sql: { file: read.sql } } }'), 'BATCH-4206', "writer' is required", '7:5'],
  ['a reader with no source', withChunk({ reader: '{}' }), 'BATCH-4206', 'sql: or spool:', '8:7'],
  ['a spool that no step made', withChunk({ reader: '{ spool: steps.a.spool }' }), 'BATCH-4206', 'earlier step', '8:17'],
  ['commitEvery below 1', withChunk({ more: 'commitEvery: 0' }), 'BATCH-4206', 'at least 1', '10:7'],
  ['a number in quotes', withChunk({ more: 'commitEvery: "100"' }), 'BATCH-4206', 'Remove the quotes', '10:7'],
  ['a negative skipLimit', withChunk({ more: 'skipLimit: -1' }), 'BATCH-4206', 'at least 0', '10:7'],
  ['batch with skip', withChunk({ more: 'batch: true\n      onError: skip' }), 'BATCH-4206', 'cannot be combined', '10:7'],
  ['a writer on another datasource', withChunk({ writer: '{ sql: { file: write.sql, datasource: archive } }' }), 'YAML-1037', "job's datasource", '9:41'],
  ...['http', 'export', 'push', 'enrich'].map((key) => [`a step with ${key}`, withStep(`${key}: {}`, 'sql: { file: query.sql }'), 'YAML-7004', `'${key}:'`, '7:5']),
  ['a poll trigger', withKeys('trigger: { poll: {} }'), 'YAML-7004', "'poll:'", '5:12'],
  ['an import', withKeys('import: {}'), 'YAML-7004', "'import:'", '5:1'],
  ['the recipe file-import', valid.replace('batch-pipeline', 'file-import'), 'YAML-7004', 'file-import', '4:1'],
];

const asStep = withStep('sql: { file: own.sql }');
const asReader = withChunk({ reader: '{ sql: { file: own.sql } }', more: 'idempotent: true' });
const asWriter = withChunk({ writer: '{ sql: { file: own.sql } }' });

// biome-ignore format: a table
const SQL_FAULTS = [
  ['an unclosed string', asStep, "select\n  'a", 'SQL-2102', 'never closed', '2:3'],
  ['a bind that can have no value', asStep, 'select\n  /* region */ 1', 'SQL-7001', 'region', '2:3'],
  ['an embedded parameter with no enum', asStep, 'select 1\n  /*# order by {params.sort} */', 'SQL-2109', 'enum', '2:3'],
  ['a scope directive', asStep, 'select 1 where\n  /*%scope own */ (1=1)', 'SQL-2106', 'a job has none', '2:3'],
  ['a file placeholder', asStep, "select\n  /* ${scope.meters}/a.csv */ 'a'", 'SQL-2111', 'DuckDB', '2:3'],
  ['a reader with no order', asReader, '-- all\nselect id from accounts', 'BATCH-4207', 'order by id', '2:1'],
  ['a reader ordered only in a window', asReader, 'select rank() over (order by id) id from accounts', 'BATCH-4207', '', '1:1'],
  ['a reader ordered only in a remark', asReader, 'select id from accounts -- order by id', 'BATCH-4207', '', '1:1'],
  ['a reader that locks its rows', asReader, 'select id from accounts order by id for update', 'SQL-7003', 'for update', '1:1'],
  ['a reader that writes', asReader, 'delete from accounts returning id', 'BATCH-4206', 'must be a query', '1:1'],
  ['a writer that commits', asWriter, 'delete from totals;\ncommit', 'SQL-7003', "'commit'", '2:1'],
];

describe('a job is blocked by one error, with its code and place, for', () => {
  test.for(DOCUMENT_FAULTS)('%s', async ([, text, code, words, place]) => {
    const app = await appWith(text);
    expect(lint(app)).toEqual([expect.stringMatching(finding(`error TQL-${code}`, words, `batch/job.yml:${place}`))]);
    expect(runnableIds(app)).toEqual([]);
  });

  test.for(SQL_FAULTS)('%s', async ([, text, sql, code, words, place]) => {
    const app = await appWith(text, { 'batch/own.sql': sql });
    expect(lint(app)).toEqual([expect.stringMatching(finding(`error TQL-${code}`, words, `batch/own.sql:${place}`))]);
    expect(runnableIds(app)).toEqual([]);
  });
});

const clearingFirst = (guard) =>
  withChunk({}).replace('pipeline:', `pipeline:\n  - { id: clear, sql: { file: own.sql, mode: update }${guard} }`);

// biome-ignore format: a table
test.for([
  ['a reader that cannot resume', withChunk({ reader: '{ sql: { file: query.sql } }' }), '', 'BATCH-4208', 'query.sql:1:1'],
  ['a write in the default mode', asStep, 'delete from totals', 'SQL-7005', 'job.yml:7:5'],
  ['a reader ordered by another column than its key', withChunk({ more: 'key: code' }), '', 'SQL-7005', 'read.sql:1:1'],
  ["an unguarded step that empties the writer's table", clearingFirst(''), 'truncate totals', 'BATCH-7006', 'job.yml:6:5'],
])('%s gets a warning, and still runs', async ([, text, sql, code, place]) => {
  const app = await appWith(text, { 'batch/own.sql': sql });
  expect(lint(app)).toEqual([expect.stringMatching(finding(`warning TQL-${code}`, '', `batch/${place}`))]);
  expect(runnableIds(app)).toEqual(['close']);
});

// biome-ignore format: a table
test.for([
  ['descriptions', withStep('description: Numbers it', 'sequence: a').replace('pipeline:', 'description: Closes\npipeline:')],
  ['an sla with an unquoted time', withKeys('sla: { completeBy: 06:00, runningLongerThan: 2h }')],
  ['an idempotent step whose reader cannot resume', withChunk({ reader: '{ sql: { file: query.sql } }' }).replace('chunk:', 'idempotent: true\n    chunk:')],
  ['a guarded step that empties a table', clearingFirst(', when: "!batch.resuming"')],
  ['a key written in capitals', withChunk({ more: 'key: ID' })],
  ['a read on another datasource', withStep('sql: { file: query.sql, datasource: archive }')],
  ['a Windows path', withStep('sql: { file: ..\\batch\\query.sql }')],
  ['a spool reader, which needs no order', withChunk({ reader: '{ spool: steps.all.spool }' }).replace('pipeline:', 'pipeline:\n  - { id: all, sql: { file: query.sql, mode: query-spool } }')],
])('lint finds nothing in a job with %s', async ([, text]) => {
  expect(lint(await appWith(text, { 'batch/own.sql': 'truncate totals' }))).toEqual([]);
});

test('one pass reports the faults of every step', async () => {
  const steps = '  - { id: a, sql: { file: a.sql } }\n  - { id: b, sql: { file: b.sql } }';
  expect(lint(await appWith(jobText(`pipeline:\n${steps}`)))).toEqual([
    expect.stringContaining('no file batch/a.sql'),
    expect.stringContaining('no file batch/b.sql'),
  ]);
});

test('what a document leaves out has the defaults of the format', async () => {
  const text = withChunk({ more: 'onError: skip' }).concat('  - { id: count, sql: { file: query.sql } }');
  expect(load(await appWith(text)).jobs.get('close')).toMatchObject({
    datasource: 'main',
    overlap: 'skip',
    trigger: { kind: 'demand' },
    steps: [
      { work: { key: 'id', commitEvery: 500, skipLimit: 100, mayFold: false } },
      { work: { mode: 'query', timeoutSeconds: 30, maxRows: 10_000, onOverflow: 'fail' } },
    ],
  });
});

test("a step's own limits beat the app's", async () => {
  const own =
    '  - { id: own, sql: { file: query.sql, timeoutSeconds: 0, materialize: { maxRows: 7, onOverflow: fail } } }';
  const app = await createApp({
    config: { sql: { timeoutSeconds: 5 }, resultMaterialization: { maxRows: -1, onOverflow: 'warn' } },
    files: { ...SQL, 'batch/job.yml': withStep('sql: { file: query.sql }') + own },
  });
  expect(load(app).jobs.get('close').steps).toMatchObject([
    { work: { timeoutSeconds: 5, maxRows: -1, onOverflow: 'warn' } },
    { work: { timeoutSeconds: 0, maxRows: 7, onOverflow: 'fail' } },
  ]);
});

test.for([
  ['query.postgresql.sql', 'query.postgresql.sql'],
  ['query.postgres.sql', 'query.postgres.sql'],
  ['query.mysql.sql', 'query.sql'],
])('with %s beside query.sql, PostgreSQL gets %s', async ([variant, chosen]) => {
  const app = await appWith(withStep('sql: { file: query.sql }'), { [`batch/${variant}`]: 'select 2' });
  expect(load(app).jobs.get('close').steps[0].work.template.file).toBe(`batch/${chosen}`);
});
