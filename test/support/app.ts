import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, inject, onTestFinished } from 'vitest';
import { createEngine } from '../../engine/index.ts';
import { queryEmbedded, queryServer, withUrl } from './databases.ts';
import { CLI, startNode } from './processes.ts';

export const postgresUrl = inject('postgresUrl');
export const poolerUrl = inject('poolerUrl');
export const DATE = '2027-01-31';

const isAvailable = (database) => ({ postgres: postgresUrl, pooler: poolerUrl, embedded: true })[database];

/** A suite for each of `databases` ('postgres', 'pooler', 'embedded'), skipped where its server is absent. */
export function describeOn(databases, title, suite) {
  for (const database of [databases].flat())
    describe.skipIf(!isAvailable(database))(`${title} (${database})`, () => suite(database));
}

export const uniqueName = () => `test_${randomBytes(6).toString('hex')}`;

/** An empty schema of the tests' PostgreSQL, gone when the test ends. */
export async function createSchema() {
  const schema = uniqueName();
  await queryServer(postgresUrl, `create schema ${schema}`);
  onTestFinished(() => queryServer(postgresUrl, `drop schema ${schema} cascade`));
  // With pg_catalog last, a test can move the database's clock by defining clock_timestamp().
  const url = withUrl(postgresUrl, { schema: `${schema},pg_catalog` });
  return { schema, url, query: (text) => queryServer(url, text) };
}

/** An empty database of the tests' PostgreSQL, gone when the test ends. */
export async function createDatabase() {
  const database = uniqueName();
  await queryServer(postgresUrl, `create database ${database}`);
  onTestFinished(() => queryServer(postgresUrl, `drop database ${database} with (force)`));
  const url = withUrl(postgresUrl, { database });
  return { database, url, query: (text) => queryServer(url, text) };
}

async function createMain(database, folder) {
  if (database === 'postgres') return createSchema();
  if (database === 'pooler') {
    const direct = await createDatabase();
    return { ...direct, url: withUrl(poolerUrl, { database: direct.database }) };
  }
  if (database !== 'embedded') return database ?? {};
  const home = join(folder, 'work/database');
  cpSync(join(inject('embeddedTemplate'), 'data'), join(home, 'data'), { recursive: true });
  return { query: (text) => queryEmbedded(home, text) };
}

/** A job document. */
export const job = (id, rest) => ({ version: 'tesseraql/v1', id, kind: 'job', recipe: 'batch-pipeline', ...rest });

/**
 * An app in a folder of its own, gone when the test ends.
 * - `database`: 'postgres', 'pooler', 'embedded', a `{ url, query }`, or nothing for an app that is only read.
 * - `files`: by path; an object is written as YAML.
 * - `config`: what goes under `tesseraql:`, and `rootConfig` what goes beside it.
 * - `sql`: run on `main` first.
 */
export async function createApp({ database, files = {}, config = {}, rootConfig = {}, sql } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'daybook-app-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const main = await createMain(database, folder);
  const datasources = { ...(main.url && { main: { url: main.url } }), ...config.datasources };
  const logged = [];

  const app = {
    ...main,
    folder,
    /** What the app's engines have logged. */
    logged,
    write(contents) {
      for (const [path, content] of Object.entries(contents)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(
          join(folder, path),
          typeof content === 'string' || Buffer.isBuffer(content) ? content : dump(content),
        );
      }
    },
    /** The first cell of a query. */
    value: async (text) => (await main.query(text))[0]?.[0],
    async engine(options) {
      const log = (message) => logged.push(message);
      const engine = await createEngine({ app: folder, logger: { info: log, warn: log }, ...options });
      onTestFinished(() => engine.stop());
      return engine;
    },
    /** Starts the built command in the app's folder. `args` is a list, or words with spaces between them. */
    start: (args, options) =>
      startNode([CLI, ...(Array.isArray(args) ? args : args.split(' '))], { cwd: folder, ...options }),
    cli: (args, options) => app.start(args, options).ended,
  };

  const tesseraql = { app: { name: 'ledger' }, ...config, ...(Object.keys(datasources).length > 0 && { datasources }) };
  app.write({ 'config/tesseraql.yml': { tesseraql, ...rootConfig }, ...files });
  if (sql) await app.query(sql);
  return app;
}
