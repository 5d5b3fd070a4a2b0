import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import { toStoredForm } from '../../adapters/values/stored-form.ts';
import { MAIN } from '../config/datasource-config.ts';
import { bindInputs } from '../inputs/bind-inputs.ts';
import type { Job } from '../jobs/job.ts';
import { resumeIntent } from './intents.ts';
import { type ExecutionReport, type Run, reportOf } from './reports.ts';
import type { Services } from './services.ts';
import { type Ended, type Intent, recordUnrun, startRun } from './start-run.ts';

export type OnEnded = (report: ExecutionReport, wasAlreadyComplete: boolean) => void;

const defaultParams = (job: Job): string => toStoredForm(bindInputs(job.inputs, {}));

/** A chained job starts on its parent's promise. Once that is redeemed, all that is left is to resume it. */
async function childIntent(services: Services, jobId: string, parent: Execution, isResuming: boolean): Promise<Intent> {
  const isPromised = (await services.store.executions.promisedBy(parent.id)).includes(jobId);
  if (!isPromised && !isResuming) return undefined;
  const job = services.app.jobs.get(jobId);
  const { businessDate } = parent;
  if (isPromised) return { job, businessDate, params: defaultParams(job), triggerType: 'after', source: parent };
  return resumeIntent(services, job, businessDate, { params: () => defaultParams(job), areParamsGiven: false });
}

async function startChild(
  services: Services,
  jobId: string,
  parent: Execution,
  isResuming: boolean,
): Promise<Ended | undefined> {
  try {
    return await startRun(services, jobId, () => childIntent(services, jobId, parent, isResuming));
  } catch (error) {
    if (!(error instanceof DaybookError)) throw error;
    if (services.stopping.aborted) return undefined;
    // Nobody asked for this run, so there is nobody to refuse: it fails, on record.
    const firing = {
      businessDate: parent.businessDate,
      params: toStoredForm({}),
      triggerType: 'after',
      source: parent,
    } as const;
    const refused = await recordUnrun(services, { id: jobId, datasource: MAIN }, firing, 'refuse', error.message).catch(
      () => undefined,
    );
    if (!refused) services.log.warn(`The chained job ${jobId} could not start: ${error.message}`);
    return refused;
  }
}

/** Reports an execution that has ended and, if it completed, runs the jobs chained after it. */
export async function followChain(services: Services, first: Ended, onEnded: OnEnded): Promise<Run> {
  const { executions } = services.store;
  const reports: ExecutionReport[] = [];
  const unstarted: string[] = [];

  async function follow({ executionId, wasAlreadyComplete = false, storeError }: Ended): Promise<void> {
    if (storeError !== undefined) {
      const text = `Execution ${executionId} was given up, because its progress could not be recorded: ${messageOf(storeError)} Resume it once the database is back.`;
      throw new DaybookError(codes.runUnrecorded, text, { cause: storeError });
    }
    const execution = (await executions.byId(executionId)) as Execution;
    const report = reportOf(execution, await executions.steps(executionId));
    reports.push(report);
    onEnded(report, wasAlreadyComplete);
    for (const jobId of execution.status === 'COMPLETED' ? services.app.jobs.childrenOf(execution.key.jobId) : []) {
      const ended = await startChild(services, jobId, execution, wasAlreadyComplete);
      if (ended) await follow(ended);
      else unstarted.push(jobId);
    }
  }

  await follow(first);
  const [root, ...chained] = reports as [ExecutionReport, ...ExecutionReport[]];
  return { ...root, wasAlreadyComplete: first.wasAlreadyComplete ?? false, chained, unstarted };
}
