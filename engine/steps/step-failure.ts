import { isFailure } from '../../adapters/database/failure.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { isOutage } from '../../adapters/store/records.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { Step } from '../jobs/job.ts';
import type { StepRun } from './step-run.ts';

export function lostCheckpoint(step: Step): DaybookError {
  return new DaybookError(
    codes.checkpointOwned,
    `Another run has taken over step '${step.id}', so this one committed nothing more.`,
  );
}

function coded(error: unknown, step: Step): DaybookError {
  if (error instanceof DaybookError) return error;
  if (isFailure(error, 'guard')) return lostCheckpoint(step);
  return new DaybookError(codes.stepFailed, `Step '${step.id}' failed: ${messageOf(error)}.`, { cause: error });
}

function isTransient(error: unknown): boolean {
  return (
    isOutage(error) || isFailure(error, 'contention') || (error instanceof DaybookError && isTransient(error.cause))
  );
}

/** The outcome of a step that threw `error`, retryable if its cause may pass. `addition` is a further sentence. */
export function failed({ services }: StepRun, step: Step, error: unknown, addition = ''): StepOutcome {
  const { code, text, place = step.place } = coded(error, step);
  const { message } = new DaybookError(code, `${text}${addition && ` ${addition}`}`, { place });
  return { status: 'FAILED', message: services.app.config.redact(message), isRetryable: isTransient(error) };
}
