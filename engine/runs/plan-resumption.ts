import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Checkpoint } from '../../adapters/store/checkpoints.ts';
import type { StepExecution } from '../../adapters/store/executions.ts';
import { fromStoredForm } from '../../adapters/values/stored-form.ts';
import { toJson } from '../../adapters/values/structured.ts';
import { type ChunkWork, isChunk, type Job, type Step } from '../jobs/job.ts';
import { tableEmptiedUnder } from '../jobs/step-effects.ts';

/** What a checkpoint's position is a position in: a spool, or the order of a key column. */
export interface ReaderIdentity {
  readonly spoolId?: string;
  readonly key?: string;
}

export function readerOf({ reader }: Checkpoint): ReaderIdentity {
  return JSON.parse(reader ?? '{}');
}

function obstacleTo(checkpoint: Checkpoint, { work }: Step<ChunkWork>, params: string): string | undefined {
  if (checkpoint.params !== params)
    return `it was made with other parameters, ${toJson(fromStoredForm(checkpoint.params)).slice(0, 500)}`;
  if (checkpoint.outcome) return undefined;
  if (!work.isResumable) return 'its reader never binds chunk.after, so it would apply those rows again';
  const { key } = readerOf(checkpoint);
  return key === ('template' in work.reader ? work.key : undefined)
    ? undefined
    : 'its reader or key has been changed since';
}

/** Whether a run resumes an unfinished checkpoint or starts its step over. Throws where only an operator may choose. */
export function mayResume(job: Job, checkpoint: Checkpoint, params: string): boolean {
  const step = job.steps.filter(isChunk).find(({ id }) => id === checkpoint.stepId);
  const obstacle = step ? obstacleTo(checkpoint, step, params) : 'the job no longer has a chunk of that name';
  if (obstacle === undefined || step?.isIdempotent) return obstacle === undefined;
  throw new DaybookError(
    codes.cannotResume,
    `Execution ${checkpoint.ownerId} left step '${checkpoint.stepId}' unfinished for ${checkpoint.businessDate}, with ` +
      `${checkpoint.written} rows committed, and this run cannot resume it: ${obstacle}. Nothing was run. ` +
      'Remove that difference, or pass --restart to start the step over on top of those rows.',
    { place: step?.place },
  );
}

/** A step that a run does not repeat, as an earlier execution recorded it. */
export type PassedOver = Pick<StepExecution, 'stepId' | 'status'> & Partial<StepExecution>;

export function isFinished({ status }: StepExecution): boolean {
  return status === 'COMPLETED' || status === 'SKIPPED';
}

/**
 * The finished steps that a run must not repeat when it resumes `chunks`, though it repeats the others: chunks,
 * whose rows would apply twice; steps whose results those use; and steps that would empty what those have filled.
 */
export function stepsToKeep(job: Job, chunks: readonly string[], finished: ReadonlySet<string>): Set<string> {
  const kept = new Set<string>();
  const protectedChunks = job.steps
    .filter(isChunk)
    .filter(({ id, isIdempotent }) => chunks.includes(id) || (finished.has(id) && !isIdempotent));
  const needed = new Set(protectedChunks.flatMap(({ uses }) => [...uses]));
  // Backwards, because what a kept step used must be kept too.
  for (const step of job.steps.toReversed().filter(({ id }) => finished.has(id))) {
    const isProtected = protectedChunks.some((chunk) => chunk === step || tableEmptiedUnder(step, chunk) !== undefined);
    if (!isProtected && !needed.has(step.id)) continue;
    kept.add(step.id);
    for (const id of step.uses) needed.add(id);
  }
  return kept;
}
