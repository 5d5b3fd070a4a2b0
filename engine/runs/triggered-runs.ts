import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { isOutage } from '../../adapters/store/records.ts';
import { toStoredForm } from '../../adapters/values/stored-form.ts';
import { bindInputs } from '../inputs/bind-inputs.ts';
import type { Job } from '../jobs/job.ts';
import { jobForTenant } from '../tenants/tenant-job.ts';
import type { Occasion, RunRequest } from './run-request.ts';
import type { Services } from './services.ts';
import { recordUnrun, type Started, startRun } from './start-run.ts';

export const NO_PARAMS = toStoredForm({});

export const defaultParams = (job: Job): string => toStoredForm(bindInputs(job.inputs, {}));

/** Nobody asked for a triggered run, so there is nobody to refuse: one that cannot start fails, on record. */
export async function failingOnRecord(
  services: Services,
  occasion: Occasion,
  start: () => Promise<Started | undefined>,
): Promise<Started | undefined> {
  try {
    return await start();
  } catch (error) {
    if (!(error instanceof DaybookError) || services.stopping.aborted) throw error;
    // If it is `main` that is away, the run is still due when that is back.
    if (isOutage(error)) await services.store.cluster.now();
    return recordUnrun(services, { ...occasion, params: NO_PARAMS }, 'refuse', error.message);
  }
}

/** Starts a run that a schedule or a chain has made due, for as long as `isStillDue` says that nobody else has. */
export function startTriggered(
  services: Services,
  occasion: Occasion & Pick<RunRequest, 'waits' | 'isUnattended'>,
  isStillDue: () => Promise<boolean>,
): Promise<Started | undefined> {
  const { jobs, tenancy } = services.app;
  const { key } = occasion;
  return failingOnRecord(services, occasion, () =>
    startRun(services, key, async () => {
      if (!(await isStillDue())) return undefined;
      const job = jobForTenant(jobs.get(key.jobId), key.tenant, tenancy);
      return { ...occasion, job, params: defaultParams(job) };
    }),
  );
}
