import { setTimeout as sleep } from 'node:timers/promises';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { hasExited } from '../../adapters/liveness/process-identity.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import { judgeLiveness, type Liveness } from './judge-liveness.ts';
import { refuseWhenStopping, type Services, writeTransition } from './services.ts';
import { settleCheckpoints } from './settle-checkpoints.ts';

export const HEARTBEAT_RETRY_MS = 500;
// After an outage that only the owner saw, its next try comes within this time.
const LAST_CHANCE_MS = 3 * HEARTBEAT_RETRY_MS;
const WATCH_INTERVAL_MS = 100;

function look({ store, live, givenUp }: Services, run: Execution): Liveness {
  return judgeLiveness(run, {
    isLockHeld: store.records.database.driver.presence?.isHeld(run.id),
    isInThisProcess: live.has(run.id),
    hasOwnerExited: givenUp.has(run.id) || hasExited(run.ownerProcess),
    msSinceOutage: store.records.msSinceOutage,
  });
}

/** Fails a run that cannot finish, unless it has a verdict by now, and cuts off whatever is left of its owner. */
export async function reap(
  services: Services,
  run: Execution,
  reason: string,
  lastHeartbeatMs?: number,
): Promise<void> {
  const { message } = new DaybookError(
    codes.reaped,
    `The run's owner, ${run.ownerNode}, ${reason}. Its committed work stands; resume it.`,
  );
  if (!(await writeTransition(services, run, 'RUNNING', 'reap', { message, lastHeartbeatMs }))) return;
  services.live.get(run.id)?.send('reap');
  services.givenUp.delete(run.id);
  try {
    const homes = await services.datasources.checkpointHomes(run.datasource);
    for (const home of homes) await home.endSessionsOf(run.id);
    await settleCheckpoints(services, run.key, homes, ({ ownerId }) => ownerId === run.id);
  } catch (error) {
    // The job's next run does this again before it starts.
    services.log.warn(`The checkpoints of execution ${run.id} could not be released: ${messageOf(error)}`);
  }
  services.wakeQueue();
}

/**
 * Reaps a run if it is abandoned, and says whether it is still running. With `untilCertain`, the answer is yes only
 * for one that was seen alive: this waits for its next heartbeat, or for its window to pass.
 */
export async function isStillRunning(
  services: Services,
  first: Execution,
  { untilCertain }: { untilCertain: boolean },
): Promise<boolean> {
  const watchedSince = performance.now();
  let hasSaidSo = false;
  for (
    let run: Execution | undefined = first;
    run?.status === 'RUNNING';
    run = await services.store.executions.byId(first.id)
  ) {
    const liveness = look(services, run);
    const watchedMs = performance.now() - watchedSince;
    if (liveness === 'dead') await reap(services, run, 'is no longer running');
    else if (liveness === 'alive' || run.heartbeatMs !== first.heartbeatMs || (liveness === 'unknown' && !untilCertain))
      return true;
    else if (liveness === 'silent' && watchedMs >= Math.min(LAST_CHANCE_MS, run.livenessWindowMs)) {
      await reap(
        services,
        run,
        `has been silent for ${Math.round((run.nowMs - run.heartbeatMs) / 1000)} s`,
        run.heartbeatMs,
      );
    } else {
      refuseWhenStopping(services);
      if (watchedMs > LAST_CHANCE_MS && !hasSaidSo) {
        services.log.info(`Execution ${run.id} is still RUNNING on ${run.ownerNode}. Waiting for its next heartbeat.`);
        hasSaidSo = true;
      }
      await sleep(Math.min(Math.max(WATCH_INTERVAL_MS, watchedMs / 10), LAST_CHANCE_MS));
    }
  }
  return false;
}

/** Waits for a run in any process to have a verdict. */
export async function awaitVerdict(services: Services, executionId: string): Promise<void> {
  for (;;) {
    const run = await services.store.executions.byId(executionId);
    if (!run || !(await isStillRunning(services, run, { untilCertain: false }))) return;
    refuseWhenStopping(services);
    await sleep(2 * WATCH_INTERVAL_MS);
  }
}

export async function reapAbandoned(services: Services, runs: readonly Execution[]): Promise<void> {
  await Promise.all(runs.map((run) => isStillRunning(services, run, { untilCertain: false })));
}
