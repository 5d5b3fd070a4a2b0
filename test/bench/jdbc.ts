import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { installFromDebian, obtainProgram } from '../support/servers/programs.ts';
import { BIND } from './chunk-workloads.ts';
import { timedProcess } from './measure.ts';

/** Compiles the peer into `folder`, and returns a function that runs it. */
export function buildJdbcPeer(folder, url) {
  const driver = process.env.DAYBOOK_BENCH_PGJDBC ?? '/usr/share/java/postgresql.jar';
  if (!existsSync(driver)) installFromDebian('libpostgresql-jdbc-java');
  if (!existsSync(driver)) throw new Error('Install libpostgresql-jdbc-java, or set DAYBOOK_BENCH_PGJDBC to the jar.');
  const [javac, java] = ['javac', 'java'].map((program) =>
    obtainProgram(program, { debian: 'default-jdk-headless', conda: 'openjdk' }),
  );
  execFileSync(javac, ['-d', folder, fileURLToPath(new URL('JdbcChunk.java', import.meta.url))]);

  const { host, pathname, username, password } = new URL(url);
  const jdbcUrl = `jdbc:postgresql://${host}${pathname}?user=${username}&password=${password}`;
  return async ({ reader, writers }, mode, settings = '') => {
    const statements = writers.flatMap((writer) => [
      writer.replace(BIND, '?'),
      [...writer.matchAll(BIND)].map(([, column]) => column).join(),
    ]);
    const args = ['-cp', `${driver}:${folder}`, 'JdbcChunk', jdbcUrl + settings, mode, reader, ...statements];
    const { stdout, processMs } = await timedProcess(java, args);
    return { workMs: Number(stdout), processMs };
  };
}
