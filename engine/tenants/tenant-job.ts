import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { Job, Work } from '../jobs/job.ts';
import type { Tenancy } from './tenancy.ts';

/** A job as it runs for a tenant, whose own datasource replaces `main`, or for none. */
export function jobForTenant(job: Job, tenant: string | undefined, tenancy: Tenancy): Job {
  if (tenant === undefined) {
    if (!job.tenantUse) return job;
    throw new DaybookError(
      codes.tenantNeeded,
      `${job.id} binds tenant.id, so it needs a tenant. Name one with --tenant.`,
      { place: job.tenantUse },
    );
  }
  const datasource = tenancy.datasourceOf(tenant);
  const moved = <T extends object>(user: T): T =>
    'datasource' in user && user.datasource === MAIN ? { ...user, datasource } : user;
  const movedWork = (work: Work): Work =>
    work.kind === 'chunk' ? { ...work, reader: moved(work.reader), writer: moved(work.writer) } : moved(work);
  return { ...moved(job), steps: job.steps.map((step) => ({ ...step, work: movedWork(step.work) })) };
}
