import type { AppFlags } from './flags.ts';
import { describePause, formatAllUpcoming, formatUpcoming } from './format-schedule.ts';
import { table } from './table.ts';
import { print, printJson } from './terminal.ts';
import { withRuntime } from './with-runtime.ts';

export function next(jobId: string | undefined, flags: AppFlags & { readonly count?: number }): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const jobs = await runtime.next(jobId, flags.count ?? (jobId === undefined ? 1 : 5));
    if (flags.json) printJson(jobs);
    else if (jobId !== undefined) print(jobs.map(formatUpcoming).join());
    else print(jobs.length > 0 ? formatAllUpcoming(jobs) : 'No job has a schedule.');
    if (jobId === undefined) runtime.warnOfBrokenJobs();
  });
}

export function pause(
  jobId: string,
  flags: AppFlags & { readonly by?: string; readonly reason?: string },
): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    await runtime.pause(jobId, flags);
    if (flags.json) printJson({ jobId, paused: true });
    else print(`Paused ${jobId} on all nodes. A run that has started goes on.`);
  });
}

export function resume(jobId: string, flags: AppFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const ended = await runtime.resume(jobId);
    if (flags.json) printJson({ jobId, paused: false });
    else print(ended ? `Resumed ${jobId}, which was ${describePause(ended)}` : `${jobId} is not paused.`);
  });
}

export function alerts(flags: AppFlags & { readonly limit: number }): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const found = await runtime.alerts(flags.limit);
    const rows = found.map(({ raisedAt, isStanding, code, message }) => [
      raisedAt.replace(/\.\d+Z$/, 'Z'),
      code,
      `${isStanding ? '(stands) ' : ''}${message.replace(/\s*\n\s*/g, ' ')}`,
    ]);
    if (flags.json) printJson(found);
    else print(found.length === 0 ? 'No alerts.' : table([['RAISED', 'CODE', 'ALERT'], ...rows]).join('\n'));
  });
}
