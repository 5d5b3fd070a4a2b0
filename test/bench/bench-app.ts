import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { dump } from 'js-yaml';
import { timedProcess } from './measure.ts';

export const CLI = fileURLToPath(new URL('../../dist/daybook.js', import.meta.url));

const REPORT_MEMORY = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

export const job = (id, rest) => ({ version: 'tesseraql/v1', id, kind: 'job', recipe: 'batch-pipeline', ...rest });

/** Writes an app with default settings. An object among `files` becomes YAML. */
export function writeApp(folder, url, files, name = 'bench', settings = {}) {
  const config = { tesseraql: { app: { name }, datasources: { main: { url } }, ...settings } };
  for (const [path, content] of Object.entries({ 'config/tesseraql.yml': config, ...files })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof content === 'string' ? content : dump(content));
  }
}

export const timedCli = (...args) => timedProcess(process.execPath, [CLI, ...args]);

/** Runs a job in a process of its own. Its work is the whole execution, from its start to its verdict. */
export async function runJob(folder, id) {
  const args = ['--import', REPORT_MEMORY, CLI, 'job', 'run', id, '--app', folder, '--json'];
  const { stdout, stderr, processMs } = await timedProcess(process.execPath, args);
  const peakKiB = Number(stderr.trim().split('\n').at(-1));
  return { workMs: JSON.parse(stdout).durationMs, processMs, peakMB: (peakKiB * 1024) / 1e6 };
}
