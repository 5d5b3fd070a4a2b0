import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { finding, jobText, lint, load, ONE_STEP, runnableIds } from './inspect.ts';

const plain = (id) => jobText(ONE_STEP, id);
const after = (id, parent) => jobText(`trigger: { after: ${parent} }\n${ONE_STEP}`, id);

test('each .yml file at any depth of batch/ is a job, in path order, and hidden files are passed over', async () => {
  const app = await createApp({
    files: {
      'batch/z.yml': plain('third'),
      'batch/b/deep/er/params.yml': plain('second'),
      'batch/a.yml': plain('first'),
      'batch/._a.yml': 'what macOS leaves behind',
      'batch/notes.md': 'not a job',
    },
  });
  expect(runnableIds(app)).toEqual(['first', 'second', 'third']);
  expect(lint(app)).toEqual([]);
});

test('a broken document blocks itself and the jobs chained after it, and no other', async () => {
  const app = await createApp({
    files: {
      'batch/a.yml': plain('extract'),
      'batch/b.yml': `${after('close', 'extract')}overlap: [`,
      'batch/c.yml': after('report', 'close'),
      'batch/d.yml': after('send', 'report'),
      'batch/e.yml': plain('purge'),
    },
  });
  const { jobs } = load(app);
  expect(runnableIds(app)).toEqual(['extract', 'purge']);
  expect(() => jobs.get('close')).toThrow(/^TQL-YAML-1001: .*\[batch\/b.yml:8:\d+\]$/);
  expect(() => jobs.get('send')).toThrow(finding('TQL-BATCH-4209', 'Fix batch/b.yml', 'batch/d.yml:5:12'));
});

test.for([
  ['does not parse', `${after('close', 'extract')}overlap: [`],
  ['misspells trigger', after('close', 'extract').replace('trigger', 'triger')],
])('a chained job that %s stays in its chain, so that the broken link is heard of', async ([, text]) => {
  const app = await createApp({ files: { 'batch/a.yml': plain('extract'), 'batch/b.yml': text } });
  expect(load(app).jobs.childrenOf('extract')).toEqual(['close']);
});

test('two jobs with one id are both blocked, and each names the other', async () => {
  const app = await createApp({ files: { 'batch/a.yml': plain('close'), 'batch/b.yml': plain('close') } });
  expect(lint(app)).toEqual([
    expect.stringMatching(finding('error TQL-YAML-7003', 'batch/b.yml', 'batch/a.yml:2:1')),
    expect.stringMatching(finding('error TQL-YAML-7003', 'batch/a.yml', 'batch/b.yml:2:1')),
  ]);
  expect(runnableIds(app)).toEqual([]);
});

test.for([
  ['names an unknown job', after('close', 'extrcat'), plain('extract'), "Did you mean 'extract'?"],
  ['follows itself', after('close', 'close'), plain('extract'), 'loops: close after close'],
  ['loops', after('close', 'extract'), after('extract', 'close'), 'loops: close after extract after close'],
])('a chain that %s is refused', async ([, first, second, words]) => {
  const app = await createApp({ files: { 'batch/a.yml': first, 'batch/b.yml': second } });
  expect(lint(app)[0]).toMatch(finding('error TQL-BATCH-4209', words, 'batch/a.yml:5:12'));
});

test.for(['close.yaml', 'close.YML'])('asking for a job saved as %s names the suffix', async (name) => {
  const app = await createApp({ files: { [`batch/${name}`]: plain('close') } });
  expect(() => load(app).jobs.get('close')).toThrow(finding('TQL-APP-4205', "end in '.yml'", `batch/${name}`));
  expect(lint(app)).toHaveLength(1);
});

test('an old .yaml copy is a lint error, and does not block the real job', async () => {
  const app = await createApp({ files: { 'batch/close.yaml': plain('close'), 'batch/close.yml': plain('close') } });
  expect(runnableIds(app)).toEqual(['close']);
  expect(lint(app)).toEqual([expect.stringMatching(finding('error TQL-APP-4205', '', 'batch/close.yaml'))]);
});

test('an unknown job gets the nearest id, and any file whose id cannot be told', async () => {
  const app = await createApp({ files: { 'batch/a.yml': plain('ledger.close'), 'batch/b.yml': Buffer.from([0xff]) } });
  expect(() => load(app).jobs.get('ledger.clsoe')).toThrow(/Did you mean 'ledger.close'\?.*not UTF-8.*batch\/b.yml/);
});

test.for(['job.yml', 'query.sql'])('a %s that links out of the app is refused', async (name) => {
  const files = { 'job.yml': jobText('pipeline: [{ id: a, sql: { file: query.sql } }]'), 'query.sql': 'select 1' };
  const outside = await createApp({ files });
  const [own, text] = Object.entries(files).find(([other]) => other !== name);
  const app = await createApp({ files: { [`batch/${own}`]: text } });
  symlinkSync(join(outside.folder, name), join(app.folder, 'batch', name));
  expect(lint(app)).toEqual([expect.stringMatching(finding('error TQL-YAML-1201', 'outside the app'))]);
});

test('a folder that links to its parent is read once', async () => {
  const app = await createApp({ files: { 'batch/a.yml': plain('close') } });
  symlinkSync('.', join(app.folder, 'batch/again'));
  expect(runnableIds(app)).toEqual(['close']);
});

test("an app with a web framework's files and settings runs its jobs, with one note", async () => {
  const app = await createApp({
    config: { studio: { enabled: true }, datasources: { lake: { jdbcUrl: 'jdbc:duckdb:', duckdb: { threads: 2 } } } },
    files: { 'batch/a.yml': plain('close'), 'web/users/get.yml': 'kind: route', 'workflow/leave.yml': '[' },
  });
  expect(runnableIds(app)).toEqual(['close']);
  expect(lint(app)).toEqual(['note TQL-YAML-7005: Daybook does not read web/, workflow/, tesseraql.studio.']);
});

test('a datasource that has no driver blocks only the jobs that use it', async () => {
  const app = await createApp({
    config: { datasources: { erp: { jdbcUrl: 'jdbc:db2://erp.invalid/erp' } } },
    files: { 'batch/a.yml': plain('close'), 'batch/b.yml': `${plain('copy')}datasource: erp` },
  });
  expect(runnableIds(app)).toEqual(['close']);
  expect(() => load(app).jobs.get('copy')).toThrow(finding('TQL-YAML-7004', "'jdbc:db2:'"));
});
