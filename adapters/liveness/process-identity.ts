import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';

function orEmpty(read: () => string): string {
  try {
    return read().trim();
  } catch {
    return '';
  }
}

/** Equal for two processes only if they see the same process ids. Containers may share a host name and not these. */
function processSpace(): string {
  const bootId = orEmpty(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'));
  return [hostname(), bootId, orEmpty(() => readlinkSync('/proc/self/ns/pid'))].join(' ');
}

export function thisProcess(): string {
  return `${process.pid} ${processSpace()}`;
}

/** True only with proof: the process ran here, and here has no such process now. */
export function hasExited(identity: string): boolean {
  const [, pid, space] = /^(\d+) (.*)$/s.exec(identity) ?? [];
  if (space !== processSpace()) return false;
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
  // Killed, but not yet collected by its parent.
  return /\) Z /.test(orEmpty(() => readFileSync(`/proc/${pid}/stat`, 'utf8')));
}
