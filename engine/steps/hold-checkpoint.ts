import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Checkpoint, Checkpoints, Claim } from '../../adapters/store/checkpoints.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import type { Step } from '../jobs/job.ts';
import { hasProgress, settle } from '../runs/settle-checkpoints.ts';
import { failed, lostCheckpoint } from './step-failure.ts';
import type { StepRun } from './step-run.ts';

const handled = (checkpoint: Checkpoint | undefined): number =>
  checkpoint ? checkpoint.written + checkpoint.skipped : 0;

/** What this run's last attempt at the step committed, once any commit that it left in doubt is decided. */
async function leftByLastAttempt({ work }: Step, home: Checkpoints, claim: Claim): Promise<Checkpoint | undefined> {
  const found = await home.find(claim);
  const left = found?.ownerId === claim.ownerId ? await home.revoke(found, { endSessions: true }) : undefined;
  if (!left || left.outcome || (claim.kind === 'chunk' && work.kind === 'chunk' && work.isResumable)) return left;
  await home.remove(left);
  return undefined;
}

/** Takes a step's checkpoint, as long as it stands where the run's plan found it or its last attempt left it. */
async function take(
  { services, plan, attempt }: StepRun,
  step: Step,
  home: Checkpoints,
  claim: Claim,
): Promise<Checkpoint> {
  const planned =
    (attempt > 1 ? await leftByLastAttempt(step, home, claim) : undefined) ??
    plan.resumed.find(({ checkpoint }) => checkpoint.stepId === claim.stepId)?.checkpoint;
  for (let released = planned; ; ) {
    const taken = await home.take(claim, released);
    if (taken) return taken;
    const found = await home.find(claim);
    const standing = found && (await settle(services, { checkpoint: found, home }));
    if (
      standing?.isOwnerRunning ||
      handled(standing?.checkpoint) !== handled(planned) ||
      Boolean(standing) !== Boolean(planned)
    ) {
      throw new DaybookError(
        codes.checkpointOwned,
        `Another run has been at step '${claim.stepId}' for ${claim.businessDate} since this one started. Run again once it has ended.`,
      );
    }
    released = standing?.checkpoint;
  }
}

/** Lets go of a checkpoint after a failure, and learns from it what really committed. */
async function afterFailure(
  run: StepRun,
  step: Step,
  home: Checkpoints,
  held: Checkpoint,
  error: unknown,
): Promise<StepOutcome> {
  let committed: Checkpoint | undefined;
  try {
    committed = await home.revoke(held, { endSessions: true });
  } catch {
    return failed(
      run,
      step,
      error,
      'Whether its last commit took effect is not known yet; the run that resumes it will find out.',
    );
  }
  if (committed && (committed.outcome || !hasProgress(committed)))
    run.removeOnceRecorded({ checkpoint: committed, home });
  // The commit went through, and only its answer was lost.
  if (committed?.outcome) return committed.outcome;
  const counts =
    committed && step.work.kind === 'chunk' ? { affectedRows: committed.written, skippedRows: committed.skipped } : {};
  return { ...failed(run, step, error), ...counts };
}

/**
 * Does a step's work while holding its checkpoint. The work has to commit through `home.advance`, which fails from
 * the moment that the run is reaped.
 */
export async function holdingCheckpoint(
  run: StepRun,
  step: Step,
  home: Checkpoints,
  kind: Pick<Claim, 'kind' | 'reader'>,
  work: (held: Checkpoint) => Promise<StepOutcome>,
): Promise<StepOutcome> {
  const { id: ownerId, key, businessDate, lineageId, params } = run.execution;
  const held = await take(run, step, home, { ...kind, key, businessDate, stepId: step.id, ownerId, lineageId, params });
  try {
    // A reaper writes its verdict and then revokes checkpoints; this takes one and then reads the verdict. So
    // either the reaper sees this checkpoint, or this sees the verdict.
    if ((await run.services.store.executions.byId(ownerId))?.status !== 'RUNNING') throw lostCheckpoint(step);
    const outcome = held.outcome ?? (await work(held));
    if (outcome.status === 'COMPLETED') run.removeOnceRecorded({ checkpoint: held, home });
    else await home.revoke(held, { endSessions: false });
    return outcome;
  } catch (error) {
    return afterFailure(run, step, home, held, error);
  }
}
