import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import { fromStoredForm } from '../../adapters/values/stored-form.ts';
import type { Job } from '../jobs/job.ts';
import type { Intent } from './run-request.ts';
import type { Services } from './services.ts';

export interface RerunOptions {
  /** Pass over the steps that have finished, and keep their results. */
  readonly fromFailedStep?: boolean | undefined;
  /** Start an unfinished chunk over instead of resuming it. */
  readonly restart?: boolean | undefined;
  /** Write only the rows that the run skipped, as they are now. */
  readonly skippedOnly?: boolean | undefined;
}

/** Skipped rows are taken only from the date's latest run, and a complete one. Any other may have written them since. */
async function checkSkippedOnly({ store }: Services, source: Execution, { restart }: RerunOptions): Promise<void> {
  const refusal = (text: string): DaybookError => new DaybookError(codes.badRequest, text);
  if (restart) throw refusal('--skipped-only cannot be combined with --restart.');
  const latest = await store.executions.latest(source.key, source.businessDate, { params: source.params });
  if (!latest || source.status === 'SKIPPED')
    throw refusal(`Execution ${source.id} did not run, so it has skipped no row.`);
  if (latest.lineageId !== source.lineageId)
    throw refusal(
      `Execution ${latest.id} has run for ${source.businessDate} since, and may have written those rows. Name that one instead.`,
    );
  if (latest.status !== 'COMPLETED')
    throw refusal(
      `Execution ${latest.id} is ${latest.status}. Complete it with --from-failed-step first, and then take its skipped rows.`,
    );
}

export async function rerunIntent(
  services: Services,
  job: Job,
  source: Execution,
  options: RerunOptions,
): Promise<Intent> {
  const { key, businessDate, params, lineageId } = source;
  const { fromFailedStep, restart, skippedOnly } = options;
  const rerun = {
    job,
    key,
    businessDate,
    params,
    triggerType: 'rerun',
    sourceId: source.id,
    sourceLineageId: lineageId,
  } as const;
  if (skippedOnly || source.purpose === 'skippedOnly') {
    await checkSkippedOnly(services, source, options);
    return { ...rerun, purpose: 'skippedOnly' };
  }
  const latest = fromFailedStep ? await services.store.executions.latest(key, businessDate, { lineageId }) : undefined;
  if (latest?.status === 'COMPLETED') return { complete: latest };
  // The source may be a firing that was refused for want of a parameter, or be older than the input.
  const recorded = fromStoredForm(params);
  const [missing] =
    [...(job.inputs ?? [])].find(([name, { isRequired }]) => isRequired && !Object.hasOwn(recorded, name)) ?? [];
  if (missing !== undefined) {
    throw new DaybookError(
      codes.badInput,
      `Parameter '${missing}' is required, and execution ${source.id} had none. Start a new run with it.`,
    );
  }
  return { ...rerun, fromFailedStep, restart };
}

export interface ResumeOptions {
  /** The request's parameters in stored form. Throws if they are not enough to start a run. */
  params(): string;
  readonly areParamsGiven: boolean;
  readonly restart?: boolean | undefined;
}

/**
 * Continues a date's run, or starts one if there is none. Runs with other parameters than the given ones are other
 * work; with none given, the date's latest run is meant.
 */
export async function resumeIntent(
  services: Services,
  job: Job,
  key: JobKey,
  businessDate: string,
  options: ResumeOptions,
): Promise<Intent> {
  const { params, areParamsGiven, restart } = options;
  const latest = await services.store.executions.latest(key, businessDate, areParamsGiven ? { params: params() } : {});
  if (latest) return rerunIntent(services, job, latest, { fromFailedStep: true, restart });
  return { job, key, businessDate, params: params(), triggerType: 'manual', restart };
}

/** An execution of this app. */
export async function findExecution({ store, app }: Services, id: string): Promise<Execution> {
  const wanted = String(id).trim().toLowerCase();
  const execution = /^[0-9a-f-]{36}$/.test(wanted) ? await store.executions.byId(wanted) : undefined;
  if (execution?.key.app === app.settings.appName) return execution;
  throw new DaybookError(
    codes.unknownTarget,
    `Unknown execution '${String(id).slice(0, 80)}'. \`daybook job history\` lists them.`,
  );
}
