import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finding, lint, load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';

const URL = 'postgres://declared.invalid/ledger';
const OTHER = 'postgres://other.invalid/ledger';
const declared = { url: URL, username: 'batch', password: 'hunter2' };
const appWith = (datasources, files) => createApp({ config: { datasources }, files });
const mainOf = (app, options) => load(app, options).datasources.settingsOf('main');

test('an app that declares no main gets the embedded database in its work folder', async () => {
  const app = await createApp({ config: { app: { name: 'ledger', work: 'scratch' }, datasources: { erp: declared } } });
  expect(mainOf(app).driver).toMatchObject({ kind: 'embedded', folder: join(app.folder, 'scratch/database') });
});

// biome-ignore format: a table
test.for([
  ['a misspelt root', `teseraql: { datasources: { main: { url: ${URL} } } }`, 'YAML-1043'],
  ['a misspelt datasources', `tesseraql: { datasource: { main: { url: ${URL} } } }`, 'YAML-1043'],
  ['a misspelt main', `tesseraql: { datasources: { mian: { url: ${URL} } } }`, 'YAML-1043'],
  ['a misspelt url', `tesseraql: { datasources: { main: { jdbcURL: ${URL} } } }`, 'YAML-1043'],
  ['datasources at the top', `datasources: { main: { url: ${URL} } }`, 'YAML-1043'],
  ['datasources too deep', `tesseraql: { app: { datasources: { main: { url: ${URL} } } } }`, 'YAML-1043'],
  ['a dotted key', `tesseraql.datasources.main.url: ${URL}`, 'YAML-1043'],
  ['main beside datasources', `tesseraql:\n  datasources:\n  main: { url: ${URL} }`, 'YAML-7001'],
  ['a url with no main above it', `tesseraql: { datasources: { url: ${URL} } }`, 'YAML-7001'],
  ['a URL for main itself', `tesseraql: { datasources: { main: ${URL} } }`, 'YAML-7001'],
  ['a list of datasources', `tesseraql: { datasources: [{ url: ${URL} }] }`, 'YAML-7001'],
  ['both spellings of the URL', `tesseraql: { datasources: { main: { url: ${URL}, jdbcUrl: ${OTHER} } } }`, 'YAML-7001'],
  ['an empty main', 'tesseraql: { datasources: { main: } }', 'YAML-1101'],
  ['an unclosed placeholder', 'tesseraql: { datasources: { main: { url: "${URL" } } }', 'YAML-1101'],
  ['an empty URL', 'tesseraql: { datasources: { main: { url: "${URL:}" } } }', 'YAML-7004'],
  ['an unknown dialect', `tesseraql: { datasources: { main: { url: ${URL}, dialect: db2 } } }`, 'YAML-7004'],
  ['an empty pool', `tesseraql: { datasources: { main: { url: ${URL}, maximumPoolSize: 0 } } }`, 'YAML-7001'],
  ['an unknown secret provider', `tesseraql: { datasources: { main: { url: ${URL}, password: "\${secret.vault.A}" } } }`, 'YAML-1209'],
])('%s fails lint and the run, and never means the embedded database', async ([, text, code]) => {
  const app = await createApp({ files: { 'config/overlay.yml': text } });
  const fault = `TQL-${code}: .*\\[config/overlay.yml:\\d+:\\d+\\]$`;
  expect(lint(app)).toEqual([expect.stringMatching(`^error ${fault}`)]);
  expect(() => mainOf(app)).toThrow(new RegExp(fault));
});

test('a placeholder with no value passes lint and fails the run', async () => {
  const app = await appWith({ main: { url: '${URL}', password: '${secret.env.PASSWORD}' } });
  expect(lint(app)).toEqual([]);
  expect(() => mainOf(app)).toThrow(finding('TQL-YAML-1101', 'tesseraql.datasources.main.url: ${URL} has no value'));
});

test.for([
  ['jdbcUrl', 'url'],
  ['url', 'jdbcUrl'],
])("an earlier file's %s gives way to a profile's %s", async ([earlier, later]) => {
  const profile = { tesseraql: { datasources: { main: { [later]: OTHER } } } };
  const app = await appWith({ main: { [earlier]: URL } }, { 'config/env/test.yml': profile });
  expect(mainOf(app, { env: 'test' }).driver.url).toBe(OTHER);
});

test('a pool has its defaults, and its settings where they are given', async () => {
  expect(mainOf(await appWith({ main: declared }))).toMatchObject({
    driver: { connectTimeoutMs: 30_000, keepAliveMs: 10_000 },
    pool: { size: 10, idleTimeoutMs: 10_000, maxLifetimeMs: 1_800_000 },
  });
  const app = await appWith({
    main: {
      ...declared,
      dialect: 'postgres',
      maximumPoolSize: 2,
      connectionTimeoutMillis: 3,
      keepaliveTimeMillis: 4,
      idleTimeoutMillis: 9_000_000_000,
      maxLifetimeMillis: 0,
      minimumIdle: 1,
      leakDetectionThresholdMillis: 1,
    },
  });
  expect(lint(app)).toEqual([]);
  expect(mainOf(app)).toMatchObject({
    driver: { connectTimeoutMs: 3, keepAliveMs: 4 },
    pool: { size: 2, idleTimeoutMs: 2 ** 31 - 1, maxLifetimeMs: 2 ** 31 - 1 },
  });
});

test.for([
  ['another URL is not sent the declared credentials', { url: OTHER }, [OTHER, undefined, undefined]],
  ['a given password replaces only the password', { password: 'given' }, [URL, 'batch', 'given']],
  ['a named datasource lends its settings', { datasource: 'erp' }, [OTHER, 'reader', undefined]],
])('in place of main, %s', async ([, main, expected]) => {
  const app = await appWith({ main: declared, erp: { url: OTHER, username: 'reader' } });
  const { url, username, password } = mainOf(app, { main }).driver;
  expect([url, username, password]).toEqual(expected);
});
