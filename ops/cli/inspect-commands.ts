import type { Status } from '../../engine/index.ts';
import { describeTrigger } from '../../engine/operations.ts';
import type { AppFlags } from './flags.ts';
import { formatDetail, formatHistory } from './format-execution.ts';
import { print, printJson } from './terminal.ts';
import { withRuntime } from './with-runtime.ts';

interface HistoryFlags extends AppFlags {
  readonly businessDate?: string;
  readonly tenant?: string;
  readonly status?: Status;
  readonly limit: number;
}

const listLine = (job: string, recipe: string, datasource: string, trigger: string): string =>
  [job.padEnd(40), recipe.padEnd(16), datasource.padEnd(12), trigger].join(' ');

export function list(flags: AppFlags): Promise<void> {
  return withRuntime(flags, (runtime) => {
    const { jobs, settings } = runtime.app;
    const listed = jobs.runnable.map(({ id, recipe, datasource, trigger, overlap }) => ({
      id,
      app: settings.appName,
      recipe,
      datasource,
      trigger: describeTrigger(trigger),
      overlap,
    }));
    const lines = listed.map(({ id, recipe, datasource, trigger }) => listLine(id, recipe, datasource, trigger));
    if (flags.json) printJson(listed);
    else if (lines.length === 0) print('No jobs to list. A job is a .yml file under batch/.');
    else print([listLine('JOB', 'RECIPE', 'DATASOURCE', 'TRIGGER'), ...lines].join('\n'));
    runtime.warnOfBrokenJobs();
  });
}

export function history(jobId: string | undefined, flags: HistoryFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const { tenant, businessDate, status, limit } = flags;
    const executions = await runtime.history({ jobId, tenant, businessDate, status, limit });
    if (flags.json) printJson(executions);
    else print(executions.length === 0 ? 'No executions.' : formatHistory(executions));
  });
}

export function show(executionId: string, flags: AppFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const detail = await runtime.show(executionId);
    if (flags.json) printJson(detail);
    else print(formatDetail(detail));
  });
}
