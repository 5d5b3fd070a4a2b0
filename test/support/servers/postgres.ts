import { execFile } from 'node:child_process';
import { realpathSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { obtainProgram, unprivileged } from './programs.ts';
import { freePort, serverFolder } from './scratch.ts';

/** A throwaway PostgreSQL on loopback, with the server's default settings apart from `settings`. */
export async function startPostgres(settings = {}) {
  const programs = dirname(realpathSync(obtainProgram('initdb', { debian: 'postgresql', conda: 'postgresql' })));
  const run = (program, ...args) => promisify(execFile)(join(programs, program), args, unprivileged());
  const folder = serverFolder('postgres');
  const port = await freePort();
  const options = Object.entries({ port, listen_addresses: '127.0.0.1', unix_socket_directories: folder, ...settings })
    .map(([name, value]) => `-c ${name}=${value}`)
    .join(' ');
  const start = () => run('pg_ctl', '-D', folder, '-w', '-l', join(folder, 'log'), '-o', options, 'start');
  const crash = () => run('pg_ctl', '-D', folder, '-w', '-m', 'immediate', 'stop');

  await run('initdb', '-D', folder, '-A', 'trust', '-U', 'postgres', '-E', 'UTF8', '--locale=C', '--no-sync');
  await start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    start,
    crash,
    async remove() {
      await crash().catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
