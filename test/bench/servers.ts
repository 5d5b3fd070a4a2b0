import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { CLI } from './bench-app.ts';

const REPORT_CPU =
  "data:text/javascript,process.on('message',()=>process.send(process.cpuUsage()));process.channel.unref()";

/** Starts a Node program, and waits for the line of JSON that has its `url`. */
export async function startServer(args) {
  const child = spawn(process.execPath, ['--import', REPORT_CPU, ...args], {
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  const url = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => line.includes('"url"') && resolve(JSON.parse(line).url));
    exited.then(() => reject(new Error('the server has ended')));
  });
  return {
    url,
    async cpuMs() {
      child.send('cpu');
      const [{ user, system }] = await once(child, 'message');
      return (user + system) / 1000;
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}

export const startNode = (folder) => startServer([CLI, 'serve', '--port', '0', '--app', folder]);
