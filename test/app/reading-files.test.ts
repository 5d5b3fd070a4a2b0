import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { YamlDocument } from '../../engine/app/yaml-document.ts';
import { createApp, DATE, describeOn } from '../support/app.ts';
import { finding, jobText, lint, ONE_STEP } from './inspect.ts';

const MIB = 2 ** 20;
const parse = (text) => new YamlDocument(text, 'job.yml').data;
const asWindowsSaves = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
const withSql = jobText('pipeline:\n  - id: post\n    sql: { file: post.sql, mode: update }');

describeOn('embedded', 'files saved on Windows', (database) => {
  test('configuration, a job, its SQL and a migration all work with a BOM and CRLF', async () => {
    const files = {
      'config/tesseraql.yml': 'tesseraql:\n  app:\n    name: ledger\n',
      'db/migration/V1__notes.sql': '-- notes\ncreate table notes (body text);\n',
      'batch/job.yml': withSql,
      'batch/post.sql': "-- a note\ninsert into notes values ('café\n' || /* batch.businessDate */ '2027-01-01');\n",
    };
    const app = await createApp({ database });
    for (const [path, text] of Object.entries(files)) app.write({ [path]: asWindowsSaves(text) });
    const engine = await app.engine();
    expect((await engine.run('close', { businessDate: DATE })).status).toBe('COMPLETED');
    expect(await app.value('select body from notes')).toBe(`café\n${DATE}`);
  });
});

test('a BOM and CRLF move no line or column', async () => {
  const app = await createApp({
    files: {
      'batch/job.yml': asWindowsSaves(`  ${jobText(ONE_STEP).replaceAll('\n', '\n  ')}sal: 1`.replace('v1', 'v0')),
    },
  });
  expect(lint(app).map((text) => /\[.*\]$/.exec(text)[0])).toEqual(['[batch/job.yml:7:3]', '[batch/job.yml:1:3]']);
});

test.for([
  ['Latin-1', Buffer.from("select 1;\nselect 'café'", 'latin1'), 2],
  ['UTF-16', Buffer.from('\uFEFFselect 1', 'utf16le'), 1],
  ['UTF-16 with no BOM', Buffer.from('select 1', 'utf16le'), 1],
])('a file in %s is refused at its first bad line', async ([, bytes, line]) => {
  const app = await createApp({ files: { 'batch/job.yml': withSql, 'batch/post.sql': bytes } });
  expect(lint(app)).toEqual([
    expect.stringMatching(finding('error TQL-YAML-7002', 'Save it as UTF-8', `batch/post.sql:${line}`)),
  ]);
});

test('a pipe is refused rather than waited for', async () => {
  const app = await createApp({ files: { 'batch/notes.md': '' } });
  execFileSync('mkfifo', [join(app.folder, 'batch/job.yml')]);
  expect(lint(app)).toEqual([expect.stringMatching(finding('error TQL-YAML-7002', 'regular file', 'batch/job.yml'))]);
});

test.for([
  ['batch/job.yml', 1, `${withSql}#`],
  ['config/overlay.yml', 1, '#'],
  ['batch/post.sql', 4, 'delete from notes --'],
])('%s may have %i MiB and no more', async ([file, limit, start]) => {
  const files = { 'batch/job.yml': withSql, 'batch/post.sql': 'delete from notes' };
  const app = await createApp({ files: { ...files, [file]: start.padEnd(limit * MIB, 'x') } });
  expect(lint(app)).toEqual([]);
  app.write({ [file]: start.padEnd(limit * MIB + 1, 'x') });
  expect(lint(app)).toEqual([expect.stringMatching(finding('error TQL-YAML-7002', `limit of ${limit} MiB`, file))]);
});

test('a document may nest 50 levels and no more', () => {
  const nested = (levels) => `${'['.repeat(levels)}1${']'.repeat(levels)}`;
  expect(parse(nested(50)).flat(Infinity)).toEqual([1]);
  for (const levels of [51, 100_000]) expect(() => parse(nested(levels))).toThrow(/^TQL-YAML-1001: .*50 levels/);
});

test('a document may have 1000 aliases and no more', () => {
  const aliased = (count) => `[&a 1${', *a'.repeat(count)}]`;
  expect(parse(aliased(1000))).toHaveLength(1001);
  expect(() => parse(aliased(1001))).toThrow(/^TQL-YAML-1001: .*more than 1000 aliases/);
});

test.for([
  ['multiply', `- &a0 x\n${Array.from({ length: 20 }, (_, i) => `- &a${i + 1} [${`*a${i}, `.repeat(9)}]`).join('\n')}`],
  ['contain themselves', '&a [*a]'],
])('aliases that %s are refused', ([, text]) => {
  expect(() => parse(text)).toThrow(/^TQL-YAML-1001: With its aliases followed.*200000 values/);
});

test('a document with as many faults as fit has each reported', async () => {
  const app = await createApp({ files: { 'batch/job.yml': jobText(`pipeline:\n${'- 1\n'.repeat(150_000)}`) } });
  expect(lint(app).at(-1)).toMatch(finding('error TQL-YAML-7001', 'must be a map', 'batch/job.yml:150005:3'));
});

test('anchors and merge keys share settings', () => {
  expect(parse('a: &limits { x: 1, y: 2 }\nb: { <<: *limits, y: 3 }').b).toEqual({ x: 1, y: 3 });
});

test.for(['1.10', '0755', '9007199254740993', '1e3', '0x1F', '2027-01-31', '06:00', 'no'])(
  '%s stays the text that was written',
  (text) => expect(parse(`a: ${text}`)).toEqual({ a: text }),
);

test.for([
  'when: !batch.resuming',
  'when: ! batch.resuming',
  'when: !a && b',
  'cron: */5 * * * *',
  'description: Close: part 1',
  'main: { url: ${URL} }',
])('%s is refused with the advice to quote it', (line) =>
  expect(() => parse(`id: a\n${line}`)).toThrow(/^TQL-YAML-1001: .*Put it in quotes. \[job.yml:2:\d+\]$/),
);

test.for([
  ['no-break spaces for indentation', '\u00A0\u00A0b: 1'],
  ['a full-width space for indentation', '\u3000- b: 1'],
  ['a no-break space after a key', '  b:\u00A01'],
])('a line with %s is refused by name', ([, line]) => {
  expect(() => parse(`a:\n${line}`)).toThrow(finding('TQL-YAML-1001', 'no-break or full-width space', 'job.yml:2:1'));
});

test('such spaces are kept inside a text', () => {
  expect(parse('a: 1\u00A0000\nb: |\n  \u3000締め\n')).toEqual({ a: '1\u00A0000', b: '\u3000締め\n' });
});

test('a tab for indentation is refused at its line', () => {
  expect(() => parse('a:\n\tb: 1')).toThrow(/^TQL-YAML-1001: .*tab.*\[job.yml:2:\d+\]$/);
});

test('a file may have document markers, and may not have a second document', () => {
  expect(parse('---\na: 1\n---\n')).toEqual({ a: 1 });
  expect(() => parse('a: 1\n---\na: 2')).toThrow(finding('TQL-YAML-1001', 'several YAML documents', 'job.yml:3:1'));
});
