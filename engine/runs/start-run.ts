import { randomUUID } from 'node:crypto';
import { thisProcess } from '../../adapters/liveness/process-identity.ts';
import type { Execution, StepExecution } from '../../adapters/store/executions.ts';
import type { NewExecution, StepRecord } from '../../adapters/store/transitions.ts';
import type { Job } from '../jobs/job.ts';
import type { StartedExecution } from '../steps/step-run.ts';
import { driveExecution } from './drive-execution.ts';
import { planRun, type RunPlan, type RunRequest } from './plan-run.ts';
import { isStillRunning } from './reap-abandoned-runs.ts';
import { keyOfJob, refuseWhenStopping, type Services, writeTransition } from './services.ts';

/** A run to start, or the execution that has done its work already, or nothing if another process has taken it. */
export type Intent = RunRequest | { readonly complete: Execution } | undefined;

export interface Ended {
  readonly executionId: string;
  readonly wasAlreadyComplete?: boolean;
  /** The run failed, and the store could not be told. */
  readonly storeError?: unknown;
}

type Firing = Pick<RunRequest, 'businessDate' | 'params' | 'triggerType' | 'source'>;

function newExecution(
  services: Services,
  jobId: string,
  datasource: string,
  firing: Firing,
): StartedExecution & NewExecution {
  const id = randomUUID();
  return {
    id,
    key: keyOfJob(services, jobId),
    businessDate: firing.businessDate,
    params: firing.params,
    triggerType: firing.triggerType,
    sourceId: firing.source?.id,
    lineageId: id,
    datasource,
    ownerProcess: thisProcess(),
    livenessWindowMs: services.app.settings.livenessWindowMs,
    afterStartCount: undefined,
    passedOver: [],
  };
}

/** Records a firing that does not run, so that it leaves a trace. */
export async function recordUnrun(
  services: Services,
  job: Pick<Job, 'id' | 'datasource'>,
  firing: Firing,
  event: 'overlap' | 'refuse',
  message: string,
): Promise<Ended | undefined> {
  const create = newExecution(services, job.id, job.datasource, firing);
  return (await writeTransition(services, create, 'PENDING', event, { create, message }))
    ? { executionId: create.id }
    : undefined;
}

/** The live run that a request has to give way to. Abandoned ones are reaped on the way. */
async function findRival(
  services: Services,
  { job, source, fromFailedStep, triggerType }: RunRequest,
): Promise<Execution | undefined> {
  for (const run of await services.store.executions.running(keyOfJob(services, job.id))) {
    // Even a job that may overlap does not continue a run that is still going.
    const isRival =
      job.overlap === 'skip' ||
      ((fromFailedStep === true || triggerType === 'rerun') && run.lineageId === source?.lineageId);
    if ((await isStillRunning(services, run, { untilCertain: isRival })) && isRival) return run;
  }
  return undefined;
}

function passedOverRecord(job: Job, step: StepExecution): StepRecord {
  const { stepId, affectedRows, skippedRows, result } = step;
  const message = step.status === 'SKIPPED' ? step.message : 'Finished by an earlier execution.';
  const number = job.steps.find(({ id }) => id === stepId)?.number ?? 0;
  return { id: stepId, number, outcome: { status: 'SKIPPED', affectedRows, skippedRows, result, message } };
}

async function tryToRun(
  services: Services,
  request: RunRequest,
  plan: RunPlan,
  startCount: number,
): Promise<Ended | undefined> {
  const { job } = request;
  const fresh = newExecution(services, job.id, job.datasource, request);
  const create = {
    ...fresh,
    lineageId: plan.lineageId ?? fresh.id,
    afterStartCount: job.overlap === 'skip' || plan.lineageId !== undefined ? startCount : undefined,
    passedOver: plan.passedOver.map((step) => passedOverRecord(job, step)),
  };
  const stopShowing = services.showAlive(create.id);
  try {
    if (!(await writeTransition(services, create, 'PENDING', 'start', { create }))) return undefined;
    for (const notice of plan.notices) services.log.warn(notice);
    return { executionId: create.id, storeError: await driveExecution(services, job, create, plan) };
  } finally {
    stopShowing();
  }
}

/**
 * Starts what `decide` asks for and waits for its verdict. The execution is created only if no other start of the
 * job has happened since the decision, the overlap check and the plan; otherwise all three are made again.
 */
export async function startRun(
  services: Services,
  jobId: string,
  decide: () => Promise<Intent>,
): Promise<Ended | undefined> {
  const { executions } = services.store;
  const key = keyOfJob(services, jobId);
  for (;;) {
    refuseWhenStopping(services);
    const startCount = await executions.startCount(key);
    let intent = await decide();
    if (intent && 'job' in intent) {
      const rival = await findRival(services, intent);
      if (rival)
        return recordUnrun(
          services,
          intent.job,
          intent,
          'overlap',
          `Execution ${rival.id} is still running on ${rival.ownerNode}.`,
        );
      // A run that was going a moment ago may have completed.
      intent = await decide();
    }
    if (!intent) return undefined;
    if ('complete' in intent) return { executionId: intent.complete.id, wasAlreadyComplete: true };

    const plan = await planRun(services, intent).catch(async (error) => {
      // What it ran into may be a run that has started since the overlap check.
      if ((await executions.startCount(key)) === startCount) throw error;
    });
    refuseWhenStopping(services);
    const ended = plan && (await tryToRun(services, intent, plan, startCount));
    if (ended) return ended;
  }
}
