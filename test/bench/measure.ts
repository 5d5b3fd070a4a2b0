import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export async function timedProcess(program, args, options) {
  const startedAt = performance.now();
  const output = await promisify(execFile)(program, args, options);
  return { ...output, processMs: performance.now() - startedAt };
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

export const median = (values) => percentile(values, 0.5);

export const whole = (number) => Math.round(number).toLocaleString('en-US');

/** Prints a measured figure beside its target. A miss makes the benchmark exit with 1. */
export function check(title, figure, target, holds) {
  console.log(`  ${holds ? 'ok    ' : 'MISSED'} ${title.padEnd(58)} ${figure.padStart(9)}   target ${target}`);
  if (!holds) process.exitCode = 1;
}
