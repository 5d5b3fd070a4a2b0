import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finding, lint, load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';

const named = { tesseraql: { app: { name: 'ledger' } } };

test('each file beats those before it, and maps merge key by key', async () => {
  const app = await createApp({
    files: {
      'config/application.yml': { own: { a: 1, b: 1, c: 1, d: 1 } },
      'config/tesseraql.yml': { ...named, own: { b: 2, c: 2, d: 2 } },
      'config/env/prod.yml': { own: { c: 3, d: 3 } },
      'config/overlay.yml': { own: { d: 4 } },
    },
  });
  expect(load(app, { env: 'prod' }).config.raw('own')).toEqual({ a: 1, b: 2, c: 3, d: 4 });
  expect(load(app).config.raw('own')).toEqual({ a: 1, b: 2, c: 2, d: 4 });
});

test('a list is replaced whole, and an empty value restores the default', async () => {
  const app = await createApp({
    config: { sql: { timeoutSeconds: 5 } },
    rootConfig: { hosts: ['a', 'b'] },
    files: { 'config/overlay.yml': 'hosts: [c]\ntesseraql:\n  sql:\n    timeoutSeconds:' },
  });
  expect(load(app).config.raw('hosts')).toEqual(['c']);
  expect(load(app).settings.timeoutSeconds).toBe(30);
});

test('any of the files may be absent or hold only comments', async () => {
  const app = await createApp({ files: { 'config/application.yml': named, 'config/overlay.yml': '# nothing yet' } });
  rmSync(join(app.folder, 'config/tesseraql.yml'));
  expect(load(app).settings.appName).toBe('ledger');
});

test('TESSERAQL_ENV chooses the profile unless the caller does', async () => {
  const app = await createApp({ files: { 'config/env/a.yml': { own: 'a' }, 'config/env/b-1.x.yml': { own: 'b' } } });
  const variables = { TESSERAQL_ENV: 'a' };
  expect(load(app, { variables }).config.text('own')).toBe('a');
  expect(load(app, { variables, env: 'b-1.x' }).config.text('own')).toBe('b');
});

test.for([
  ['prdo', "Did you mean 'prod'?"],
  ['../tesseraql', 'Available: prod.'],
  ['stage', 'config/env/stage.yml'],
])('the profile %s is refused', async ([env, words]) => {
  const app = await createApp({ files: { 'config/env/prod.yml': '', 'config/env/stage.yaml': '' } });
  expect(() => load(app, { env })).toThrow(finding('TQL-YAML-1202', words));
});

test('a fault is placed in the file whose value won', async () => {
  const app = await createApp({
    config: { sql: { timeoutSeconds: 5 } },
    files: { 'config/overlay.yml': '# slow nights\ntesseraql:\n  sql: { timeoutSeconds: 1m }' },
  });
  expect(() => load(app)).toThrow(finding('TQL-YAML-7001', 'whole number', 'config/overlay.yml:3:10'));
});

test.for(['overlay.yaml', 'Overlay.yml', 'overlays.yml'])('%s is refused rather than passed over', async (name) => {
  const app = await createApp({ files: { [`config/${name}`]: '' } });
  expect(() => load(app)).toThrow(finding('TQL-APP-4205', 'Name it overlay.yml', `config/${name}`));
});

test('a link to a file that is gone is refused rather than passed over', async () => {
  const app = await createApp();
  symlinkSync('unmounted.yml', join(app.folder, 'config/overlay.yml'));
  expect(() => load(app)).toThrow(finding('TQL-YAML-7002', 'cannot be read', 'config/overlay.yml'));
});

test('a file that is no map is refused', async () => {
  const app = await createApp({ files: { 'config/overlay.yml': 'tesseraql.app.name=ledger' } });
  expect(() => load(app)).toThrow(finding('TQL-YAML-1001', 'must be a map', 'config/overlay.yml:1:1'));
});

test('lint reports a profile that nothing could choose', async () => {
  const app = await createApp({ files: { 'config/env/prod.yaml': '' } });
  expect(lint(app)).toEqual([expect.stringMatching(finding('error TQL-APP-4205', '', 'config/env/prod.yaml'))]);
});
