import { DatabaseFailure } from '../../adapters/database/failure.ts';
import type { TransactionOptions } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Purpose } from '../../adapters/store/executions.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import { toStoredForm } from '../../adapters/values/stored-form.ts';
import type { Column, ValueMap } from '../../adapters/values/value.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { Job, SqlSource, Step } from '../jobs/job.ts';
import { isListedInput, typeOfInput } from '../jobs/load-sql.ts';
import type { RunPlan } from '../runs/plan-run.ts';
import type { Services } from '../runs/services.ts';
import type { Located } from '../runs/settle-checkpoints.ts';
import { placeOfFailure, type SourcedShape } from '../sql/rendered-sql.ts';
import { Renderer } from '../sql/renderer.ts';

export interface StartedExecution {
  readonly id: string;
  readonly key: JobKey;
  readonly businessDate: string;
  /** In stored form. */
  readonly params: string;
  readonly lineageId: string;
  readonly purpose: Purpose | undefined;
}

/** What a step's runner is given. */
export interface StepRun {
  readonly services: Services;
  readonly job: Job;
  readonly execution: StartedExecution;
  readonly plan: RunPlan;
  readonly context: ValueMap;
  /** Counts from 1. */
  readonly attempt: number;
  isStopRequested(): boolean;
  /** Passes on to the machine what the step has learnt from the store. */
  tell(event: 'cancel' | 'reap'): void;
  removeOnceRecorded(checkpoint: Located): void;
  /** Says that part of the step's work may commit without a mark, so that it must not be tried again. */
  forbidRepeat(): void;
  mayRepeat(): boolean;
}

export function completed(result: ValueMap, rest: Omit<StepOutcome, 'status' | 'result'> = {}): StepOutcome {
  return { status: 'COMPLETED', result: toStoredForm(result), ...rest };
}

export function rendererOf(
  { context, job }: StepRun,
  { template }: SqlSource,
  extra: { context?: ValueMap; columns?: readonly Column[] } = {},
): Renderer {
  return new Renderer(template, {
    context: { ...context, ...extra.context },
    columns: extra.columns,
    isListed: (path) => isListedInput(job.inputs, path),
    declaredType: (path) => typeOfInput(job.inputs, path),
  });
}

export function transactionOf(
  { job, execution }: StepRun,
  { datasource, timeoutSeconds }: SqlSource,
): TransactionOptions {
  return { timeoutSeconds, label: execution.id, readOnly: datasource !== job.datasource };
}

function adviceFor({ kind }: DatabaseFailure, { timeoutSeconds }: SqlSource): string {
  if (kind === 'timeout' && timeoutSeconds > 0)
    return `The limit is ${timeoutSeconds} s; raise timeoutSeconds if it needs longer, then resume the run.`;
  return kind === 'connection' ? 'Resume the run once the database is back.' : 'Fix the cause, then resume the run.';
}

/** A database's failure as the step's. `where` names the row, if it was one. Other errors pass through. */
export function sqlError(
  error: unknown,
  step: Step,
  source: SqlSource,
  statements: readonly SourcedShape[],
  where = '',
): unknown {
  if (!(error instanceof DatabaseFailure) || error.kind === 'guard') return error;
  return new DaybookError(
    codes.stepFailed,
    `Step '${step.id}' failed${where}: ${error.message}. ${adviceFor(error, source)}`,
    {
      place: placeOfFailure(source.template.file, statements, error),
      cause: error,
    },
  );
}
