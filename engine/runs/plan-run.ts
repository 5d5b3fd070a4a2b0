import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Checkpoints } from '../../adapters/store/checkpoints.ts';
import { MAIN } from '../config/datasource-config.ts';
import { datasourcesOf, type Job } from '../jobs/job.ts';
import { writes } from '../jobs/step-effects.ts';
import { migrateIfBehind } from '../migrations/migrate-app.ts';
import { isFinished, mayResume, type PassedOver, stepsToKeep } from './plan-resumption.ts';
import { planSkippedOnly } from './plan-skipped-only.ts';
import type { RunRequest } from './run-request.ts';
import type { Services } from './services.ts';
import { type Located, settleCheckpoints } from './settle-checkpoints.ts';

export interface RunPlan {
  /** Undefined for a run that continues none. */
  readonly lineageId: string | undefined;
  /** The steps that will not run, as an earlier execution recorded them. */
  readonly passedOver: readonly PassedOver[];
  readonly resumed: readonly Located[];
  readonly discarded: readonly Located[];
  /** Where steps on the job's datasource keep their progress. It is `main` if that one has no tables for it. */
  readonly progress: Checkpoints;
  /** What an operator should be told of all this. */
  readonly notices: readonly string[];
}

/** The progress tables beside a job's work, or those of `main` where no write depends on their being beside it. */
async function progressHome({ datasources }: Services, job: Job): Promise<Checkpoints> {
  const writing = job.steps.filter(writes);
  if (writing.length === 0) return (await datasources.checkpointHomes(job.datasource))[0] as Checkpoints;
  try {
    return await datasources.checkpoints(job.datasource);
  } catch (error) {
    if (
      !(error instanceof DaybookError) ||
      (error.code !== codes.noProgressTables && error.code !== codes.foreignSchema)
    )
      throw error;
    const unsafe = writing.find(({ isIdempotent }) => !isIdempotent);
    if (!unsafe) return datasources.checkpoints(MAIN);
    const advice = `Step '${unsafe.id}' has to record its progress in the database that it writes to, unless it says idempotent: true.`;
    throw new DaybookError(error.code, `${advice} ${error.text}`, { place: unsafe.place, cause: error });
  }
}

async function unfinishedCheckpoints(services: Services, { job, key, businessDate }: RunRequest): Promise<Located[]> {
  const homes = await services.datasources.checkpointHomes(job.datasource);
  // Another date's matters only while a dead owner may still hold locks through it.
  const standing = await settleCheckpoints(
    services,
    key,
    homes,
    (checkpoint) => checkpoint.businessDate === businessDate || checkpoint.token !== undefined,
  );
  const unfinished = standing.filter(
    ({ checkpoint }) => checkpoint.kind === 'chunk' && checkpoint.businessDate === businessDate,
  );
  const held = unfinished.find(({ isOwnerRunning }) => isOwnerRunning)?.checkpoint;
  if (!held) return unfinished;
  throw new DaybookError(
    codes.checkpointOwned,
    `Execution ${held.ownerId} is running step '${held.stepId}' for ${businessDate}, and a chunk has one checkpoint per date. Wait for it, or cancel it.`,
  );
}

/** Decides what a run repeats, passes over and resumes. Throws, before anything has run, if it must not start. */
export async function planRun(services: Services, request: RunRequest): Promise<RunPlan> {
  const { job, key, businessDate, params, sourceLineageId, fromFailedStep, restart } = request;
  const { executions } = services.store;
  await migrateIfBehind(services, key.tenant);
  const progress = await progressHome(services, job);
  const unfinished = await unfinishedCheckpoints(services, request);
  if (request.purpose === 'skippedOnly')
    return { ...(await planSkippedOnly(services, request, progress)), resumed: [], discarded: [], progress };
  const resumed = restart ? [] : unfinished.filter(({ checkpoint }) => mayResume(job, checkpoint, params));

  const lineageId = resumed[0]?.checkpoint.lineageId ?? (fromFailedStep ? sourceLineageId : undefined);
  const previous = await executions.latest(key, businessDate, lineageId ? { lineageId } : { params });
  const recorded = previous ? await executions.steps(previous.id, { withResults: lineageId !== undefined }) : [];
  const finished = recorded.filter((step) => isFinished(step) && job.steps.some(({ id }) => id === step.stepId));
  const finishedIds = new Set(finished.map(({ stepId }) => stepId));
  const resumedIds = resumed.map(({ checkpoint }) => checkpoint.stepId);
  const kept = fromFailedStep
    ? finishedIds
    : resumed.length > 0
      ? stepsToKeep(job, resumedIds, finishedIds)
      : new Set<string>();

  // A database that is down refuses the run, before an earlier step has written anything.
  const certain = job.steps.filter(({ id, when }) => !kept.has(id) && !when);
  for (const name of new Set(certain.flatMap(datasourcesOf))) await services.datasources.database(name);

  const discarded = unfinished.filter((located) => !resumed.includes(located));
  const repeated = finished
    .filter(({ stepId, status }) => !kept.has(stepId) && status === 'COMPLETED')
    .map(({ stepId }) => stepId);
  const notices = [
    ...resumed.map(
      ({ checkpoint: { stepId, written, skipped, ownerId } }) =>
        `Resuming step '${stepId}' after row ${written + skipped}, where execution ${ownerId} left it.`,
    ),
    ...discarded.map(
      ({ checkpoint: { stepId, written } }) =>
        `Starting step '${stepId}' over. The ${written} rows that it had committed stay.`,
    ),
  ];
  if (repeated.length > 0 && (previous?.status !== 'COMPLETED' || request.triggerType === 'rerun')) {
    notices.push(
      `Repeating steps that execution ${previous?.id} finished: ${repeated.join(', ')}. --resume and --from-failed-step pass over them.`,
    );
  }
  return {
    lineageId,
    passedOver: finished.filter(({ stepId }) => kept.has(stepId)),
    resumed,
    discarded,
    progress,
    notices,
  };
}
