import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { lint, load } from '../app/inspect.ts';
import { createApp, createSchema, describeOn, job, postgresUrl } from '../support/app.ts';

const SECRET = 'hunter2';
const env = { TOKEN: SECRET };

test.for([
  `password: *${SECRET}`,
  `password: !${SECRET}`,
  `password: !!${SECRET} x`,
  `password: "${SECRET}`,
  `password: ${SECRET}: x`,
  `password: [${SECRET}]`,
  `url: postgres://batch:${SECRET}@db/ledger\n      url: again`,
  `url: mongodb://batch:${SECRET}@db/ledger`,
  `url:postgres://batch:${SECRET}@db/ledger`,
  'maximumPoolSize: ${secret.env.TOKEN}',
  'dialect: ${secret.env.TOKEN}',
])('the fault in %j is reported without the secret', async (line) => {
  const app = await createApp({
    config: { datasources: { main: { url: 'postgres://db.invalid/ledger' } } },
    files: { 'config/overlay.yml': `tesseraql:\n  datasources:\n    main:\n      ${line}\n` },
  });
  const findings = lint(app, { variables: env });
  expect(findings).toEqual([expect.stringContaining('[config/overlay.yml:')]);
  expect(findings[0]).not.toContain(SECRET);
});

test('a secret that contains another is hidden whole', async () => {
  const app = await createApp({ rootConfig: { both: '${secret.env.A}${secret.env.B}' } });
  const { config } = load(app, { variables: { A: 'hunter', B: 'hunter-gatherer' } });
  config.text('both');
  expect(config.redact('a hunter-gatherer')).toBe('a ***');
});

describeOn('postgres', 'a secret that the database repeats', () => {
  /** The secret is the connections' application name, which SQL can then put in an error. */
  async function appWith(files) {
    const { url, query } = await createSchema();
    return createApp({ database: { url: `${url}&ApplicationName=\${secret.env.TOKEN}`, query }, files });
  }
  const leak = "select cast(reset_val as int) from pg_settings where name = 'application_name'";

  test("is hidden in a failed step's output and stored error", async () => {
    const app = await appWith({
      'batch/job.yml': job('close', { pipeline: [{ id: 'leak', sql: { file: 'leak.sql' } }] }),
      'batch/leak.sql': leak,
    });
    const { code, stdout, stderr } = await app.cli('job run close', { env });
    expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringContaining('"***"') });
    const tables = await app.query('select tablename from pg_tables where schemaname = current_schema()');
    const stored = await Promise.all(tables.map(([table]) => app.query(`table ${table}`)));
    expect(stdout + stderr + stored).not.toContain(SECRET);
  });

  test("is hidden in a failed migration's message", async () => {
    const app = await appWith({ 'db/migration/V1__leak.sql': leak });
    expect(await app.cli('migrate', { env })).toMatchObject({ code: 1, stderr: expect.stringContaining('"***"') });
  });

  test("is hidden in a refused connection's error, causes included", async () => {
    const main = { url: postgresUrl, username: '${secret.env.TOKEN}' };
    const app = await createApp({ config: { datasources: { main } } });
    const error = await app.engine({ variables: env }).catch((error) => error);
    expect(error.message).toMatch(/^TQL-SQL-7004: .*"\*\*\*"/);
    expect(inspect(error, { depth: null })).not.toContain(SECRET);
  });
});
