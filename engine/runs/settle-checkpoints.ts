import type { Checkpoint, Checkpoints } from '../../adapters/store/checkpoints.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import { payingOwed } from '../messages/owed-messages.ts';
import type { Services } from './services.ts';

/** A checkpoint and the database that holds it. */
export interface Located {
  readonly checkpoint: Checkpoint;
  readonly home: Checkpoints;
}

export interface Standing extends Located {
  readonly isOwnerRunning: boolean;
}

export function hasProgress({ written, skipped, outcome }: Checkpoint): boolean {
  return written + skipped > 0 || outcome !== undefined;
}

/**
 * Tidies up after an owner that has ended: cuts it off, corrects its step's record from what had really committed,
 * and removes the checkpoint unless a chunk can resume from it. Returns what remains.
 */
export async function settle(
  { store, wakeOutbox }: Services,
  { checkpoint: found, home }: Located,
): Promise<Standing | undefined> {
  const { ownerId, stepId } = found;
  if ((await store.executions.byId(ownerId))?.status === 'RUNNING')
    return { checkpoint: found, home, isOwnerRunning: true };
  const checkpoint = found.token === undefined ? found : await home.revoke(found, { endSessions: true });
  if (!checkpoint) return undefined;

  const step = (await store.executions.steps(ownerId)).find((recorded) => recorded.stepId === stepId);
  const isRecorded = step?.status === 'COMPLETED';
  if (checkpoint.kind === 'chunk' && hasProgress(checkpoint) && !isRecorded) {
    if (step?.affectedRows !== checkpoint.written || step.skippedRows !== checkpoint.skipped) {
      await store.transitions.amendCounts(ownerId, {
        stepId,
        affectedRows: checkpoint.written,
        skippedRows: checkpoint.skipped,
      });
    }
    return { checkpoint, home, isOwnerRunning: false };
  }
  const { outcome } = checkpoint;
  if (outcome && !isRecorded) {
    await store.transitions.amendOutcome(ownerId, stepId, outcome, payingOwed(store, outcome));
    wakeOutbox();
  }
  await home.remove(checkpoint);
  return undefined;
}

/** Settles the checkpoints of a job that `isWanted` picks, and returns those that remain. */
export async function settleCheckpoints(
  services: Services,
  key: JobKey,
  homes: readonly Checkpoints[],
  isWanted: (checkpoint: Checkpoint) => boolean,
): Promise<Standing[]> {
  // By id, because two datasources may be one database.
  const remaining = new Map<string, Standing>();
  for (const home of homes) {
    for (const checkpoint of (await home.ofJob(key)).filter((found) => isWanted(found) && !remaining.has(found.id))) {
      const standing = await settle(services, { checkpoint, home });
      if (standing) remaining.set(checkpoint.id, standing);
    }
  }
  return [...remaining.values()];
}
