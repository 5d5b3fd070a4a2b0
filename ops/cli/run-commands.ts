import type { BackfillDate, Run } from '../../engine/index.ts';
import { isComplete, type Progress, type Runtime } from '../../engine/operations.ts';
import { EXIT } from './exit-codes.ts';
import { type AppFlags, repeatedFlags } from './flags.ts';
import { formatExecution } from './format-execution.ts';
import { describePause, formatBackfill } from './format-schedule.ts';
import { stopOnSignals } from './signals.ts';
import { clearStatus, print, printError, printJson, showStatus } from './terminal.ts';
import { withRuntime } from './with-runtime.ts';

interface RunFlags extends AppFlags {
  readonly businessDate?: string;
  readonly param?: Readonly<Record<string, string>>;
  readonly resume?: boolean;
  readonly restart?: boolean;
  readonly tenant?: string;
  readonly ignoreCalendar?: boolean;
  readonly ignorePause?: boolean;
  readonly fromFailedStep?: boolean;
  readonly skippedOnly?: boolean;
}

interface BackfillFlags extends RunFlags {
  readonly from: string;
  readonly to: string;
  readonly dryRun?: boolean;
}

function showProgress({ stepId, rows, skippedRows, rowsPerSecond }: Progress): void {
  const number = (n: number): string => n.toLocaleString('en-US');
  showStatus(
    `  ${stepId}: ${number(rows)} rows${skippedRows ? `, ${number(skippedRows)} skipped` : ''}, ${number(rowsPerSecond)} rows/s`,
  );
}

/** Prints executions as they end, and stops on a signal. `sayHowToResume` is told the first one's id, if any has started. */
function watch(
  runtime: Runtime,
  flags: RunFlags,
  sayHowToResume: (firstId?: string) => void,
  { showsComplete = true } = {},
): void {
  let firstId: string | undefined;
  const stop = (): void => {
    printError('Stopping at the next checkpoint. Interrupt again to quit now.');
    void runtime.stop();
  };
  stopOnSignals(stop, () => sayHowToResume(firstId));
  if (process.stderr.isTTY) runtime.progress$.subscribe(showProgress);
  runtime.transitions$.subscribe(({ event, executionId, stepId, message }) => {
    clearStatus();
    if (event === 'start') firstId ??= executionId;
    if (event === 'retryStep') printError(message ?? `Step '${stepId}' failed.`);
  });
  runtime.ended$.subscribe((report) => {
    if (report.wasAlreadyComplete && !showsComplete) return;
    if (report.wasAlreadyComplete) printError(`${report.jobId} is already complete for ${report.businessDate}.`);
    if (!flags.json) print(formatExecution(report));
  });
}

function resumeHint(flags: RunFlags): (id?: string) => void {
  return (id) => {
    if (id) printError(`To resume: daybook job rerun ${id} --from-failed-step${repeatedFlags(flags)}`);
  };
}

function report(flags: RunFlags, run: Run): void {
  if (flags.json) printJson(run);
  for (const jobId of run.unstarted) printError(`The chained job ${jobId} did not start here.`);
  if (isComplete(run)) return;
  // Of a day's several runs, one that is skipped must not hide one that failed.
  if (run.status === 'SKIPPED') process.exitCode ??= EXIT.skippedByPolicy;
  else process.exitCode = EXIT.failed;
  if (run.status !== 'SKIPPED') resumeHint(flags)(run.id);
}

export function run(jobId: string, flags: RunFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    watch(runtime, flags, resumeHint(flags));
    const outcome = await runtime.runs.fire(jobId, { ...flags, params: flags.param });
    if (outcome.kind === 'ran') {
      for (const ran of outcome.runs) report(flags, ran);
      return;
    }
    process.exitCode = EXIT.skippedByPolicy;
    if (flags.json) printJson(outcome);
    else if (outcome.kind === 'filtered')
      print(`Filtered: ${outcome.date} is ${outcome.reason}. --ignore-calendar runs ${jobId} all the same.`);
    else print(`Paused: ${jobId}, ${describePause(outcome)}. --ignore-pause runs it all the same.`);
  });
}

export function rerun(executionId: string, flags: RunFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    watch(runtime, flags, resumeHint(flags));
    report(flags, await runtime.runs.rerun(executionId, flags));
  });
}

export function backfill(jobId: string, flags: BackfillFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const sayHowToResume = (): void => printError('To go on, give the same command again.');
    watch(runtime, flags, sayHowToResume, { showsComplete: false });
    const dates = await runtime.runs.backfill(jobId, { ...flags, params: flags.param });
    if (flags.json) printJson(dates);
    else print(formatBackfill(dates, flags.dryRun ?? false));
    const isUnfinished = ({ outcome }: BackfillDate): boolean => outcome === 'incomplete' || outcome === 'due';
    if (flags.dryRun || !dates.some(isUnfinished)) return;
    process.exitCode = EXIT.failed;
    sayHowToResume();
  });
}

export function cancel(executionId: string, flags: AppFlags & { readonly now?: boolean }): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    await runtime.cancel(executionId, flags);
    const when = flags.now ? 'its statement in flight is rolled back' : 'it stops at its next step or checkpoint';
    if (flags.json) printJson({ executionId, cancelRequested: true });
    else print(`Cancel requested for execution ${executionId} — ${when}.`);
  });
}
