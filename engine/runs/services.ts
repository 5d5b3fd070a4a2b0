import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import type { Store } from '../../adapters/store/store.ts';
import type { TransitionWrite } from '../../adapters/store/transitions.ts';
import { type LifecycleEvent, type Phase, statusChange } from '../../machines/execution.ts';
import type { App } from '../app/app.ts';
import type { Logger } from '../logger.ts';
import type { Datasources } from './datasources.ts';
import type { Progress, Transition } from './reports.ts';

/** An execution whose actor is in this process. */
export interface LiveRun {
  readonly key: JobKey;
  send(event: 'cancel' | 'drain' | 'reap'): void;
}

/** What everything that runs jobs shares, once the databases are open. */
export interface Services {
  readonly app: App;
  readonly log: Logger;
  readonly store: Store;
  readonly datasources: Datasources;
  readonly live: Map<string, LiveRun>;
  /** Aborted when the engine begins to stop. */
  readonly stopping: AbortSignal;
  /** Shows other processes that an execution is alive, until the returned function is called. */
  showAlive(executionId: string): () => void;
  onTransition(transition: Transition): void;
  onProgress(progress: Progress): void;
}

export type TransitionDetails = Omit<TransitionWrite, 'executionId' | 'node' | 'event' | 'from' | 'to'>;

export function keyOfJob({ app }: Services, jobId: string): JobKey {
  return { app: app.settings.appName, jobId };
}

export function refuseWhenStopping({ stopping }: Pick<Services, 'stopping'>): void {
  if (stopping.aborted) throw new DaybookError(codes.engineStopped, 'Daybook is stopping, so nothing was started.');
}

/** Stores the transition that the machine gives for `event`. False if another came first. */
export async function writeTransition(
  services: Services,
  execution: { readonly id: string; readonly key: JobKey },
  from: Phase,
  event: LifecycleEvent,
  details: TransitionDetails = {},
): Promise<boolean> {
  const change = statusChange(from, event);
  if (!change) return false;
  const node = services.app.settings.nodeId;
  const message = details.message && services.app.config.redact(details.message);
  const atMs = await services.store.transitions.write({
    ...details,
    ...change,
    message,
    executionId: execution.id,
    node,
  });
  if (atMs === undefined) return false;
  const at = new Date(atMs).toISOString();
  services.onTransition({
    executionId: execution.id,
    jobId: execution.key.jobId,
    at,
    ...change,
    stepId: details.step?.id ?? null,
    node,
  });
  return true;
}
