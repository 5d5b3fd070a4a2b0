import { constants } from 'node:os';
import type { Run } from '../../engine/index.ts';
import type { Progress, Runtime } from '../../engine/operations.ts';
import { EXIT } from './exit-codes.ts';
import { type AppFlags, repeatedFlags } from './flags.ts';
import { formatExecution } from './format-execution.ts';
import { clearStatus, print, printError, printJson, showStatus } from './terminal.ts';
import { withRuntime } from './with-runtime.ts';

interface RunFlags extends AppFlags {
  readonly businessDate?: string;
  readonly param?: Readonly<Record<string, string>>;
  readonly resume?: boolean;
  readonly restart?: boolean;
  readonly fromFailedStep?: boolean;
}

// Ctrl-C under npm or npx arrives twice: from the terminal, and passed on by the parent.
const SAME_SIGNAL_MS = 50;

function exitCodeOf({ status, chained, unstarted }: Run): number {
  if (status === 'SKIPPED') return EXIT.skippedByPolicy;
  const isComplete =
    status === 'COMPLETED' && chained.every((child) => child.status === 'COMPLETED') && unstarted.length === 0;
  return isComplete ? EXIT.done : EXIT.failed;
}

function showProgress({ stepId, rows, skippedRows, rowsPerSecond }: Progress): void {
  const number = (n: number): string => n.toLocaleString('en-US');
  showStatus(
    `  ${stepId}: ${number(rows)} rows${skippedRows ? `, ${number(skippedRows)} skipped` : ''}, ${number(rowsPerSecond)} rows/s`,
  );
}

/** The first signal stops the run at its next checkpoint, and the second quits. */
function stopOnSignals(runtime: Runtime, beforeQuitting: () => void): void {
  let firstAt: number | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      printError('Stopping at the next checkpoint. Interrupt again to quit now.');
      void runtime.stop();
    } else if (performance.now() - firstAt > SAME_SIGNAL_MS) {
      beforeQuitting();
      process.exit(128 + constants.signals[signal]);
    }
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
}

function runAndReport(flags: RunFlags, start: (runtime: Runtime) => Promise<Run>): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    let firstId: string | undefined;
    const sayHowToResume = (): void => {
      if (firstId) printError(`To resume: daybook job rerun ${firstId} --from-failed-step${repeatedFlags(flags)}`);
    };
    stopOnSignals(runtime, sayHowToResume);
    if (process.stderr.isTTY) runtime.progress$.subscribe(showProgress);
    runtime.transitions$.subscribe(({ event, executionId }) => {
      clearStatus();
      if (event === 'start') firstId ??= executionId;
    });
    runtime.ended$.subscribe((report) => {
      firstId ??= report.id;
      if (report.wasAlreadyComplete) printError(`${report.jobId} is already complete for ${report.businessDate}.`);
      if (!flags.json) print(formatExecution(report));
    });

    const run = await start(runtime);
    if (flags.json) printJson(run);
    for (const jobId of run.unstarted) printError(`The chained job ${jobId} did not start here.`);
    process.exitCode = exitCodeOf(run);
    if (process.exitCode === EXIT.failed) sayHowToResume();
  });
}

export function run(jobId: string, flags: RunFlags): Promise<void> {
  const { businessDate, param: params, resume, restart } = flags;
  return runAndReport(flags, (runtime) => runtime.run(jobId, { businessDate, params, resume, restart }));
}

export function rerun(executionId: string, flags: RunFlags): Promise<void> {
  return runAndReport(flags, (runtime) => runtime.rerun(executionId, flags));
}

export function cancel(executionId: string, flags: AppFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    await runtime.cancel(executionId);
    if (flags.json) printJson({ executionId, cancelRequested: true });
    else print(`Cancel requested for execution ${executionId} — it stops at its next step or checkpoint.`);
  });
}
