import type { Execution } from '../../adapters/store/executions.ts';

export type Liveness = 'alive' | 'dead' | 'silent' | 'unknown';

export interface Evidence {
  /** Where locks stand in for heartbeats: whether the run's is held. */
  readonly isLockHeld: boolean | undefined;
  readonly isInThisProcess: boolean;
  readonly hasOwnerExited: boolean;
  /** Since this process last failed to reach the database. */
  readonly msSinceOutage: number;
}

/** What can be said of a running execution from one look. Every instant is the database's own. */
export function judgeLiveness(run: Execution, evidence: Evidence): Liveness {
  if (evidence.isInThisProcess) return 'alive';
  if (evidence.isLockHeld !== undefined) return evidence.isLockHeld ? 'alive' : 'dead';
  if (evidence.hasOwnerExited) return 'dead';
  // While the database was away, nobody could have reported.
  const silenceMs = Math.min(run.nowMs - run.heartbeatMs, run.nowMs - run.databaseStartMs, evidence.msSinceOutage);
  return silenceMs > run.livenessWindowMs ? 'silent' : 'unknown';
}
