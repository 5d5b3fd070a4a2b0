import type { Dialect } from '../database/port.ts';
import { raw, sql } from '../sql/statement.ts';
import { postgresSyntax } from './syntax.ts';

export const postgres: Dialect = {
  name: 'postgres',
  urlPattern: /^(?:jdbc:)?postgres(?:ql)?:/i,
  fileSuffixes: ['postgresql', 'postgres'],
  syntax: postgresSyntax,
  notInNothing: "<> all ('{}')",
  maxIdentifierLength: 63,
  columnTypes: {
    longText: 'text',
    bigint: 'bigint',
    instant: 'timestamptz',
    localTimestamp: 'timestamp',
    boolean: 'boolean',
  },
  now: raw('clock_timestamp()'),
  startedAt: raw('pg_postmaster_start_time()'),
  epochMs: (instant) => sql`cast(extract(epoch from ${instant}) * 1000 as bigint)`,
  limit: (select, rows) => sql`${select} limit ${rows}`,
  unlessPresent: (insert) => sql`${insert} on conflict do nothing`,
  currentSchema: raw('select quote_ident(current_schema())'),
  tableNames: raw('select tablename from pg_catalog.pg_tables where schemaname = current_schema()'),
  // Compression would cost more time than the space is worth.
  tuneBulkColumn: (table, column) => [`alter table ${table} alter column ${column} set storage external`],
  openDriver: async (settings) => (await import('./driver.ts')).openServerDriver(settings),
};
