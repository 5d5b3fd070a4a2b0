import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finding, lint } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';
import { migrate } from './migrate.ts';

const FIRST = { 'db/migration/V1__first.sql': 'select 1' };
const datasources = { erp: { url: 'postgres://erp.invalid/erp' } };

// biome-ignore format: a table
test.for([
  ['db/migration/V2_one_underscore.sql', 'APP-4205', 'two underscores'],
  ['db/migration/v2__lower_case.sql', 'APP-4205', 'V<version>__<text>.sql'],
  ['db/migration/V2__capitals.SQL', 'APP-4205', 'V<version>__<text>.sql'],
  ['db/erp/migration/seed.sql', 'APP-4205', 'V<version>__<text>.sql'],
  ['db/migration/V1.0__same.sql', 'APP-7002', 'same version', 'db/migration/V1__first.sql'],
  ['db/migration-postgresql/V01__same.sql', 'APP-7002', 'db/migration/V1__first.sql has the same version'],
  ['db/migrations/V2__a.sql', 'APP-4205', "valid name is 'migration'", 'db/migrations'],
  ['db/erp/migrations/V2__a.sql', 'APP-4205', "valid name is 'migration'", 'db/erp/migrations'],
  ['db/migration-postgress/V2__a.sql', 'APP-4205', "valid name is 'migration-postgres'", 'db/migration-postgress'],
  ['db/epr/migration/V2__a.sql', 'APP-4201', "Did you mean 'erp'?", 'db/epr'],
])('%s fails lint, and stops a migration before any database is opened', async ([file, code, words, place = file]) => {
  const app = await createApp({ config: { datasources }, files: { ...FIRST, [file]: 'select 1' } });
  expect(lint(app)).toEqual([expect.stringMatching(finding(`error TQL-${code}`, words, place))]);
  await expect(migrate(app)).rejects.toThrow(finding(`TQL-${code}`, words, place));
  expect(existsSync(join(app.folder, 'work'))).toBe(false);
});

test("other tools' folders under db/ are left alone", async () => {
  const files = { 'db/migrations/20270131_users.sql': '', 'db/archive/V1__old.sql': '', 'db/schema.sql': '' };
  expect(lint(await createApp({ files: { ...FIRST, ...files } }))).toEqual([]);
});

test('lint finds a quote that is never closed', async () => {
  const app = await createApp({ files: { 'db/migration/V1__a.sql': 'select 1;\nselect $$a' } });
  expect(lint(app)).toEqual([expect.stringMatching(finding('error TQL-SQL-2102', '', 'db/migration/V1__a.sql:2:8'))]);
});

test("a history table's name may have 63 bytes and no more", async () => {
  const named = (name) => createApp({ config: { app: { name } }, files: FIRST });
  expect(lint(await named('a'.repeat(44)))).toEqual([]);
  for (const name of ['a'.repeat(45), '帳'.repeat(15)])
    expect(lint(await named(name))).toEqual([expect.stringMatching(finding('error TQL-APP-4208', 'historyName'))]);
});
