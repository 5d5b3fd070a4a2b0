import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finding, lint, load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';

/** The value of a key at config/overlay.yml:1:1. */
async function expand(text, variables = {}, own = {}) {
  const app = await createApp({
    rootConfig: { db: { host: 'pg', port: 5432, address: '${db.host}:${db.port}' }, ...own },
    files: { 'config/overlay.yml': { value: text }, 'secrets/token': '\uFEFF s3cret${A}\r\n', 'secrets/deep/key': 'x' },
  });
  const secrets = { TESSERAQL_SECRETS_DIR: join(app.folder, 'secrets') };
  return load(app, { variables: { ...secrets, ...variables } }).config.text('value');
}

test.for([
  ['any number may sit in a value', 'a${A}b${A}$c{d}', { A: '1' }, 'a1b1$c{d}'],
  ['a path names a setting, which is expanded in turn', '${db.address}', {}, 'pg:5432'],
  ['a variable beats a setting of its name', '${db.host}', { 'db.host': 'other' }, 'other'],
  ['a setting beats the fallback', '${db.host:other}', {}, 'pg'],
  ['the first colon starts the fallback', '${URL:jdbc:postgresql://pg/ledger}', {}, 'jdbc:postgresql://pg/ledger'],
  ['a fallback may be empty', '${A:}', {}, ''],
  ['a variable set to empty is present', '${A:7}', { A: '' }, ''],
  ['fallbacks nest', '${A:${B:7}}', {}, '7'],
  ['an unused fallback is not expanded', '${A:${B}}', { A: '1' }, '1'],
  ['a variable is taken literally', '${A}', { A: '${B}$&', B: '2' }, '${B}$&'],
  ['secret.env reads a variable', '${secret.env.A}', { A: '${B}' }, '${B}'],
  ['secret.env never reads a setting', '${secret.env.db.host:none}', {}, 'none'],
  ['secret.file reads a file, trimmed and literally', '${secret.file.token}', { A: '1' }, 's3cret${A}'],
  ['a missing secret takes its fallback', '${secret.file.absent:none}', {}, 'none'],
  ['a secret in a subfolder is missing', '${secret.file.deep/key:none}', {}, 'none'],
  ['a secret above the folder is missing', '${secret.file.../config/overlay.yml:none}', {}, 'none'],
  ['what objects inherit is no value', '${constructor:a}${secret.env.toString:b}', {}, 'ab'],
  ['TESSERAQL_APP_HOME may be set', '${TESSERAQL_APP_HOME}', { TESSERAQL_APP_HOME: 'elsewhere' }, 'elsewhere'],
])('%s', async ([, text, variables, value]) => {
  expect(await expand(text, variables)).toBe(value);
});

test("TESSERAQL_APP_HOME is otherwise the app's folder", async () => {
  const app = await createApp({ config: { app: { name: 'ledger', work: '${TESSERAQL_APP_HOME}/scratch' } } });
  expect(load(app).settings.workFolder).toBe(join(app.folder, 'scratch'));
});

test.for([
  ['${A}', 'YAML-1101', '${A} has no value'],
  ['${secret.env.A}', 'YAML-1101', '${secret.env.A} has no value'],
  ['${db}', 'YAML-1101', '${db} has no value'],
  ['${A:${B}', 'YAML-1101', 'never closed'],
  ['${value}', 'YAML-1101', 'refers to itself'],
  ['${secret.vault.A:none}', 'YAML-1209', "no secret provider 'vault'"],
])('%s is refused at its key', async ([text, code, words]) => {
  await expect(expand(text)).rejects.toThrow(finding(`TQL-${code}`, words, 'config/overlay.yml:1:1'));
});

/** Settings k0 to k<count>, of which each refers to the one before it. */
const chain = (count, copies, first = 'end') =>
  Object.fromEntries(
    Array.from({ length: count + 1 }, (_, i) => [`k${i}`, i ? `\${k${i - 1}}`.repeat(copies) : first]),
  );

test('placeholders nest 32 levels and no more', async () => {
  expect(await expand('${k31}', {}, chain(31, 1))).toBe('end');
  await expect(expand('${k32}', {}, chain(32, 1))).rejects.toThrow(finding('TQL-YAML-1101', 'more than 32'));
});

test.for([
  ['in number', chain(12, 9, '')],
  ['in length', chain(12, 2, 'x'.repeat(500_000))],
])('placeholders that multiply %s are refused', async ([, settings]) => {
  await expect(expand('${k12}', {}, settings)).rejects.toThrow(/^TQL-YAML-1101/);
});

test('a key that is never read may have a missing secret', async () => {
  const app = await createApp({ rootConfig: { partner: { token: '${secret.env.TOKEN}' } } });
  expect(lint(app)).toEqual([]);
});
