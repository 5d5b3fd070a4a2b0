import pg from 'pg';
import { openEmbeddedDriver } from '../../adapters/embedded/driver.ts';
import { postgresSyntax } from '../../adapters/postgres/syntax.ts';
import { lex } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import { raw } from '../../adapters/sql/statement.ts';

// Both query functions take any number of statements, and return the last one's rows as lists of texts.

export async function queryServer(url, text) {
  const client = new pg.Client({ connectionString: url, types: { getTypeParser: () => String } });
  client.on('error', () => {});
  await client.connect();
  try {
    return [await client.query({ text, rowMode: 'array' })].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/** Starts the database for the one call, unless another process or an engine is serving it. */
export async function queryEmbedded(folder, text) {
  const driver = openEmbeddedDriver(folder, () => {});
  const statements = [...splitStatements(lex(text, postgresSyntax))].map((tokens) =>
    raw(tokens.map((token) => token.text).join('')),
  );
  const connection = await driver.connect();
  try {
    return (await connection.executeAlone(statements, { timeoutSeconds: 0 })).at(-1).rows;
  } finally {
    await connection.close();
    await driver.close();
  }
}

export function withUrl(url, { database, schema, user, port }) {
  const changed = new URL(url);
  if (database) changed.pathname = database;
  if (user) changed.username = user;
  if (port) changed.port = port;
  if (schema) changed.searchParams.set('options', `-csearch_path=${schema}`);
  return changed.href;
}
