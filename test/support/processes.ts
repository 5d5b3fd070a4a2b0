import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const CLI = fileURLToPath(new URL('../../dist/daybook.js', import.meta.url));

/** Starts a Node program. Its output grows in `stdout` and `stderr`; `ended` gives both, with `code` and `signal`. */
export function startNode(args, { cwd, env } = {}) {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  const running = { pid: child.pid, stdout: '', stderr: '', hasEnded: false, kill: (signal) => child.kill(signal) };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      running[name] += text;
    });
  }
  running.ended = new Promise((resolve) => {
    child.on('close', (code, signal) => {
      running.hasEnded = true;
      resolve({ code, signal, stdout: running.stdout, stderr: running.stderr });
    });
  });
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await running.ended;
  });
  return running;
}

/** Polls until `check` gives something truthy, and returns that. */
export async function until(check, { timeoutMs = 60_000, intervalMs = 10 } = {}) {
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await sleep(intervalMs)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${check}`);
}
