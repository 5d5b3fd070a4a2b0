import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { queryEmbedded } from './databases.ts';
import { obtainServer } from './servers/obtain.ts';
import { startPgBouncer } from './servers/pgbouncer.ts';
import { startPostgres } from './servers/postgres.ts';

export default async function setup({ provide }) {
  const postgres = await obtainServer('PostgreSQL', 'DAYBOOK_TEST_POSTGRES_URL', () =>
    startPostgres({ max_connections: 300 }),
  );
  const pooler =
    postgres && (await obtainServer('PgBouncer', 'DAYBOOK_TEST_PGBOUNCER_URL', () => startPgBouncer(postgres.url)));
  // A new embedded database takes seconds to make, and a moment to copy.
  const template = mkdtempSync(join(tmpdir(), 'daybook-template-'));
  await queryEmbedded(template, 'select 1');

  provide('postgresUrl', postgres?.url);
  provide('poolerUrl', pooler?.url);
  provide('embeddedTemplate', template);
  return async () => {
    rmSync(template, { recursive: true, force: true });
    await pooler?.remove();
    await postgres?.remove();
  };
}
