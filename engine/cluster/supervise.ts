import { codes } from '../../adapters/errors/codes.ts';
import { messageOf } from '../../adapters/errors/daybook-error.ts';
import { nameOf, raiseAlerts, type Services } from '../runs/services.ts';
import type { Started } from '../runs/start-run.ts';

/** A run that a shutdown has stopped did not fail, and no firing is missing. Without this, nobody would hear of it. */
async function reportInterruption(services: Services, executionId: string): Promise<void> {
  const run = await services.store.executions.byId(executionId);
  if (run?.status !== 'STOPPED' || run.isCancelRequested) return;
  const message = `A shutdown stopped ${nameOf(run.key)} for ${run.businessDate}. To resume: daybook job rerun ${run.id} --from-failed-step`;
  const payload = { jobId: run.key.jobId, executionId, tenant: run.key.tenant };
  await raiseAlerts(services, [
    { source: 'ops.alert', code: codes.runInterrupted, subject: [executionId], message, payload },
  ]);
}

/** Sees a run that the node has started to its end, and then lets what waits for it start. Never rejects. */
export function supervise(services: Services, started: Started | undefined): Promise<void> {
  const supervision = Promise.resolve(started?.ended)
    .then(() => (started && services.stopping.aborted ? reportInterruption(services, started.executionId) : undefined))
    .catch((error) => services.log.warn(messageOf(error)))
    .finally(services.wakeQueue);
  services.track(supervision);
  return supervision;
}
