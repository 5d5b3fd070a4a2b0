import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { obtainProgram, unprivileged } from './programs.ts';
import { freePort, serverFolder } from './scratch.ts';

/** PgBouncer in transaction mode, in front of every database of the server at `serverUrl`. */
export async function startPgBouncer(serverUrl) {
  const program = obtainProgram('pgbouncer', { debian: 'pgbouncer', conda: 'pgbouncer' });
  const { hostname, port: serverPort, username, password } = new URL(serverUrl);
  const folder = serverFolder('pgbouncer');
  const port = await freePort();
  const credentials = `user=${username}${password && ` password=${decodeURIComponent(password)}`}`;
  const settings = [
    '[databases]',
    `* = host=${hostname} port=${serverPort || 5432} ${credentials}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    // Each transaction of a client is then likely to meet another server session.
    'server_round_robin = 1',
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), settings.join('\n'));

  const child = spawn(program, [join(folder, 'pgbouncer.ini')], unprivileged());
  const exited = once(child, 'exit');
  await new Promise((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => line.includes('process up') && resolve());
    exited.then(() => reject(new Error('pgbouncer ended as it started')), reject);
  });
  return {
    url: `postgres://${username}@127.0.0.1:${port}/postgres`,
    async remove() {
      child.kill('SIGKILL');
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
