import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import type { NewAlert } from '../../adapters/store/alerts.ts';
import type { Execution } from '../../adapters/store/executions.ts';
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
  readonly businessDate: string;
  send(event: 'cancel' | 'drain' | 'reap'): void;
}

/** What everything that runs jobs shares, once the databases are open. */
export interface Services {
  readonly app: App;
  readonly log: Logger;
  readonly store: Store;
  readonly datasources: Datasources;
  readonly live: Map<string, LiveRun>;
  /** This process's runs whose verdicts could not be stored. */
  readonly givenUp: Set<string>;
  /** The tenants whose migrations have failed in this process. */
  readonly unmigratedTenants: Set<string>;
  /** Aborted when the engine begins to stop. */
  readonly stopping: AbortSignal;
  /** Shows other processes that an execution is alive, until the returned function is called. */
  showAlive(executionId: string): () => void;
  /** Makes `stop` wait for work that no caller is waiting for. */
  track(work: Promise<unknown>): void;
  /** Says that a waiting run may be able to start. */
  wakeQueue(): void;
  /** Says that this process has committed something to the outbox: that of `main`, or a tenant's own. */
  wakeOutbox(tenant?: string): void;
  /** What works less well on this node than it should. */
  readonly degraded: Set<string>;
  onTransition(transition: Transition): void;
  onProgress(progress: Progress): void;
}

export type TransitionDetails = Omit<TransitionWrite, 'executionId' | 'node' | 'event' | 'from' | 'to'>;

export function keyOfJob({ app }: Services, jobId: string, tenant?: string): JobKey {
  return { app: app.settings.appName, jobId, tenant };
}

export const stoppingError = (): DaybookError =>
  new DaybookError(codes.engineStopped, 'Daybook is stopping, so nothing was started.');

export function refuseWhenStopping({ stopping }: Pick<Services, 'stopping'>): void {
  if (stopping.aborted) throw stoppingError();
}

/** A job, and its tenant if it has one, for a message. */
export const nameOf = ({ jobId, tenant }: Omit<JobKey, 'app'>): string =>
  tenant === undefined ? jobId : `${jobId} [${tenant}]`;

/** Stores alerts, and logs and enqueues those that no node has raised before. */
export async function raiseAlerts(
  { app, store, log, wakeOutbox }: Services,
  alerts: readonly NewAlert[],
  { isQuiet = false } = {},
): Promise<void> {
  const redacted = alerts.map((alert) => ({ ...alert, message: app.config.redact(alert.message) }));
  const raised = await store.alerts.raise(app.settings.appName, redacted, app.alerts.channel);
  if (raised.length > 0) wakeOutbox();
  for (const { code, message } of isQuiet ? [] : raised) log.warn(`${code}: ${message}`);
}

type ExecutionName = Pick<Execution, 'id' | 'key' | 'businessDate'>;

function failureAlert({ app, store }: Services, execution: ExecutionName, error = ''): Statement[] {
  const { id: executionId, key, businessDate } = execution;
  const alert: NewAlert = {
    source: 'ops.jobFailure',
    code: codes.runFailed,
    subject: [executionId],
    message: `Execution ${executionId} of ${nameOf(key)} for ${businessDate} failed: ${error}`,
    payload: { jobId: key.jobId, executionId, app: key.app, tenant: key.tenant, businessDate, error },
  };
  return store.alerts.raising(key.app, alert, app.alerts.channel);
}

/** Stores the transition that the machine gives for `event`. False if another came first. */
export async function writeTransition(
  services: Services,
  execution: ExecutionName,
  from: Phase,
  event: LifecycleEvent,
  details: TransitionDetails = {},
): Promise<boolean> {
  const change = statusChange(from, event);
  if (!change) return false;
  const node = services.app.settings.nodeId;
  const message = details.message && services.app.config.redact(details.message);
  const alerts = change.to === 'FAILED' ? failureAlert(services, execution, message) : [];
  const atMs = await services.store.transitions.write({
    ...details,
    ...change,
    message,
    alongside: [...(details.alongside ?? []), ...alerts],
    executionId: execution.id,
    node,
  });
  if (atMs === undefined) return false;
  if (alerts.length > 0) services.wakeOutbox();
  const at = new Date(atMs).toISOString();
  services.onTransition({
    executionId: execution.id,
    jobId: execution.key.jobId,
    tenant: execution.key.tenant ?? null,
    businessDate: execution.businessDate,
    at,
    ...change,
    stepId: details.step?.id ?? null,
    node,
    message: message ?? null,
  });
  return true;
}
