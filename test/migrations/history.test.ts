import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finding } from '../app/inspect.ts';
import { createApp, createSchema, describeOn } from '../support/app.ts';
import { appTables, HISTORY, migrate, migrations } from './migrate.ts';

const table = (name) => `create table ${name} (\n  id int\n);\n`;
const ROWS = `select installed_rank, version, description, type, script, checksum, success from ${HISTORY} order by 1`;

describeOn(['postgres', 'embedded'], 'the migration history', (database) => {
  const appWith = (files, sql) => createApp({ database, sql, files: migrations(files) });

  test("has Flyway's rows and checksum, after a baseline where the schema had tables", async () => {
    // The checksum is the signed CRC-32 of '-- caféselect 1;'.
    const app = await appWith(
      { 'old/V1_1__first_one.sql': '\uFEFF-- café\r\nselect 1;\n', 'R__view.sql': '' },
      table('old'),
    );
    await migrate(app);
    expect(await app.query(ROWS)).toEqual([
      ['1', '0', '<< Flyway Baseline >>', 'BASELINE', '<< Flyway Baseline >>', null, 't'],
      ['2', '1.1', 'first one', 'SQL', 'old/V1_1__first_one.sql', '-634644525', 't'],
      ['3', null, 'view', 'SQL', 'R__view.sql', '0', 't'],
    ]);
    expect(await migrate(app)).toEqual([]);
  });

  test('repeats a repeatable migration whenever it changes, even back', async () => {
    const view = (n) => migrations({ 'R__view.sql': `create or replace view latest as select ${n} as n` });
    const app = await appWith({});
    for (const n of [1, 2, 1]) {
      app.write(view(n));
      expect(await migrate(app)).toEqual(['R__view.sql']);
    }
    expect(await app.value('table latest')).toBe('1');
  });

  test('stops at an edited file, before any new one is applied', async () => {
    const app = await appWith({ 'V1__a.sql': table('a') });
    await migrate(app);
    app.write(migrations({ 'V1__a.sql': table('edited'), 'V2__b.sql': table('b') }));
    await expect(migrate(app)).rejects.toThrow(finding('TQL-APP-7002', 'has changed', 'db/migration/V1__a.sql'));
    expect(await appTables(app)).toEqual(['a']);
  });
});

describeOn('postgres', 'the migration history', (database) => {
  const appWith = (files, options) => createApp({ database, files: migrations(files), ...options });

  test('accepts an applied file that was saved again on Windows, or removed', async () => {
    const app = await appWith({ 'V1__a.sql': table('a'), 'V2__b.sql': table('b') });
    await migrate(app);
    app.write(migrations({ 'V1__a.sql': `\uFEFF${table('a').replaceAll('\n', '\r\n')}`, 'V3__c.sql': table('c') }));
    rmSync(join(app.folder, 'db/migration/V2__b.sql'));
    expect(await migrate(app)).toEqual(['V3__c.sql']);
  });

  test('stops at a new version below the highest applied', async () => {
    const app = await appWith({ 'V10__a.sql': table('a') });
    await migrate(app);
    app.write(migrations({ 'V9__b.sql': table('b') }));
    await expect(migrate(app)).rejects.toThrow(finding('TQL-APP-7002', 'version 10', 'db/migration/V9__b.sql'));
  });

  const flywayHistory = (isSuccess) => `
    create table ${HISTORY} (installed_rank int primary key, version varchar(50), description varchar(200) not null,
      type varchar(20) not null, script varchar(1000) not null, checksum int, installed_by varchar(100) not null,
      installed_on timestamp not null default now(), execution_time int not null, success boolean not null);
    insert into ${HISTORY} values (1, '2', 'base', 'BASELINE', 'base', null, 'flyway', now(), 0, true),
      (2, '3', 'c', 'SQL', 'V3__c.sql', -873187034, 'flyway', now(), 5, ${isSuccess})`;
  // 0xCBF43926 is the published check value of CRC-32, for '123456789'.
  const continued = { 'V1__a.sql': table('a'), 'V3__c.sql': '1234\n56789\n', 'V4__d.sql': table('d') };

  test("continues one that is in Flyway's own layout, above its baseline", async () => {
    expect(await migrate(await appWith(continued, { sql: flywayHistory(true) }))).toEqual(['V4__d.sql']);
  });

  test('stops at a row that records a failure', async () => {
    const app = await appWith(continued, { sql: flywayHistory(false) });
    await expect(migrate(app)).rejects.toThrow(finding('TQL-APP-7002', 'V3__c.sql is recorded as failed'));
  });

  test.for([
    [{ app: { name: 'Month-End' } }, 'tql_schema_history_month_end'],
    [{ app: { name: '台帳' } }, 'tql_schema_history_台帳'],
    [{ migrations: { historyName: 'books' } }, 'tql_schema_history_books'],
  ])('of %j is in %s', async ([config, name]) => {
    const app = await appWith({ 'V1__a.sql': table('a') }, { config });
    await migrate(app);
    expect(await app.query(`select version from "${name}"`)).toEqual([['1']]);
    expect(await migrate(app)).toEqual([]);
  });

  test('of a named datasource is in that datasource, with its tables', async () => {
    const erp = await createSchema();
    const app = await appWith(
      { 'V1__a.sql': table('a'), '../erp-eu/migration/V1__b.sql': table('b') },
      { config: { datasources: { 'erp-eu': { url: erp.url } } } },
    );
    expect(await migrate(app)).toEqual(['V1__a.sql', 'V1__b.sql']);
    expect([await appTables(app), await appTables(erp)]).toEqual([['a'], ['b']]);
    expect(await erp.query(`select script from ${HISTORY}__erp_eu`)).toEqual([['V1__b.sql']]);
  });

  test('needs a schema that exists', async () => {
    const erp = await createSchema();
    const url = `${erp.url.split('?')[0]}?currentSchema=absent`;
    const app = await appWith(
      { '../erp/migration/V1__b.sql': table('b') },
      { config: { datasources: { erp: { url } } } },
    );
    await expect(migrate(app)).rejects.toThrow("The schema that datasource 'erp' names does not exist");
  });
});
