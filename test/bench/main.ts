// npm run bench -- [suite…] [--rows n] [--workloads text]
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { queryServer, withUrl } from '../support/databases.ts';
import { obtainServer } from '../support/servers/obtain.ts';
import { startPostgres } from '../support/servers/postgres.ts';
import { benchChunks } from './chunks.ts';
import { benchCommands } from './commands.ts';
import { EVENT_SUITES } from './events.ts';
import { benchMemory } from './memory.ts';
import { benchSchedules } from './schedules.ts';
import { benchStartUp } from './start-up.ts';

const SUITES = {
  chunks: benchChunks,
  memory: benchMemory,
  'start-up': benchStartUp,
  schedules: benchSchedules,
  ...EVENT_SUITES,
  commands: benchCommands,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rows: { type: 'string', default: '200000' }, workloads: { type: 'string', default: '' } },
});
const unknown = positionals.find((name) => !Object.hasOwn(SUITES, name));
if (unknown) throw new Error(`There is no suite '${unknown}'. There are: ${Object.keys(SUITES).join(', ')}.`);

const server = await obtainServer('PostgreSQL', 'DAYBOOK_TEST_POSTGRES_URL', startPostgres);
if (!server) process.exit(1);
try {
  const [[version, fsync]] = await queryServer(
    server.url,
    "select current_setting('server_version'), current_setting('fsync')",
  );
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, PostgreSQL ${version}, fsync ${fsync}`);
  for (const name of positionals.length > 0 ? positionals : Object.keys(SUITES)) {
    const database = `daybook_bench_${process.pid}`;
    const folder = mkdtempSync(join(tmpdir(), 'daybook-bench-'));
    await queryServer(server.url, `create database ${database}`);
    try {
      await SUITES[name]({
        url: withUrl(server.url, { database }),
        folder,
        rows: Number(values.rows),
        workloads: values.workloads,
      });
    } finally {
      rmSync(folder, { recursive: true });
      await queryServer(server.url, `drop database ${database} with (force)`);
    }
  }
} finally {
  await server.remove();
}
