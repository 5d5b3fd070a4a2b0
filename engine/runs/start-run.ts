import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { thisProcess } from '../../adapters/liveness/process-identity.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import type { NewExecution, StepRecord } from '../../adapters/store/transitions.ts';
import type { Job } from '../jobs/job.ts';
import type { StartedExecution } from '../steps/step-run.ts';
import { driveExecution } from './drive-execution.ts';
import { PlaceInLine } from './place-in-line.ts';
import type { PassedOver } from './plan-resumption.ts';
import { planRun, type RunPlan } from './plan-run.ts';
import { awaitVerdict, isStillRunning } from './reap-abandoned-runs.ts';
import type { Intent, Occasion, RunRequest } from './run-request.ts';
import { refuseWhenStopping, type Services, writeTransition } from './services.ts';

const LINE_POLL_MS = 200;

/** An execution that is on record. */
export interface Started {
  readonly executionId: string;
  readonly wasAlreadyComplete?: boolean;
  /** Absent if it has its verdict. Rejects if that could not be stored. */
  readonly ended?: Promise<void>;
}

type Unrun = Occasion & { readonly params: string };

function newExecution(services: Services, occasion: Unrun, datasource: string): StartedExecution & NewExecution {
  const { key, businessDate, params, triggerType, sourceId, fireMs, purpose } = occasion;
  const id = randomUUID();
  return {
    id,
    key,
    businessDate,
    params,
    triggerType,
    sourceId,
    fireMs,
    purpose,
    datasource,
    lineageId: id,
    ownerProcess: thisProcess(),
    livenessWindowMs: services.app.settings.livenessWindowMs,
    afterStartCount: undefined,
    passedOver: [],
  };
}

/** Records a start that does not run, so that it leaves a trace. Undefined if its claim has gone to another process. */
export async function recordUnrun(
  services: Services,
  occasion: Unrun,
  event: 'overlap' | 'refuse',
  message: string,
): Promise<Started | undefined> {
  const create = newExecution(services, occasion, services.store.records.database.name);
  const isWritten = await writeTransition(services, create, 'PENDING', event, {
    create,
    message,
    alongside: occasion.claim,
  });
  return isWritten ? { executionId: create.id } : undefined;
}

const waitsItsTurn = ({ job, waits }: RunRequest): boolean => waits === true || job.overlap === 'queue';

const stillRunning = ({ id, ownerNode }: Execution): string => `Execution ${id} is still running on ${ownerNode}.`;

/** The live run that a request has to give way to. Abandoned ones are reaped on the way. */
async function findRival(
  services: Services,
  request: RunRequest,
  running: readonly Execution[],
): Promise<Execution | undefined> {
  for (const run of running) {
    // Even a job that may overlap does not continue a run that is still going.
    const isRival =
      request.job.overlap === 'skip' || waitsItsTurn(request) || run.lineageId === request.sourceLineageId;
    // A run is skipped only for one that is seen alive. A node takes a heartbeat that is on time for that.
    const isOnTime = run.nowMs - run.heartbeatMs < 1.5 * services.app.settings.heartbeatIntervalMs;
    const untilCertain = isRival && !waitsItsTurn(request) && !(request.isUnattended && isOnTime);
    if ((await isStillRunning(services, run, { untilCertain })) && isRival) return run;
  }
  return undefined;
}

function passedOverRecord(job: Job, step: PassedOver): StepRecord {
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
): Promise<Started | undefined> {
  const { job, key, businessDate, triggerType, purpose, claim = [] } = request;
  const fresh = newExecution(services, request, job.datasource);
  const mayOverlap = job.overlap === 'concurrent' && !request.waits && plan.lineageId === undefined;
  const create = {
    ...fresh,
    lineageId: plan.lineageId ?? fresh.id,
    afterStartCount: mayOverlap ? undefined : startCount,
    passedOver: plan.passedOver.map((step) => passedOverRecord(job, step)),
  };
  // A run by hand makes the chained run that is due for its date needless.
  const isInstead = job.trigger.kind === 'after' && triggerType !== 'after' && purpose !== 'skippedOnly';
  const alongside = isInstead ? [services.store.queue.dropChained(key, businessDate)] : claim;

  const stopShowing = services.showAlive(create.id);
  let ended: Promise<void> | undefined;
  try {
    if (!(await writeTransition(services, create, 'PENDING', 'start', { create, alongside }))) return undefined;
    for (const notice of plan.notices) services.log.warn(notice);
    ended = driveExecution(services, request, create, plan).finally(stopShowing);
    return { executionId: create.id, ended };
  } finally {
    if (!ended) stopShowing();
  }
}

/**
 * Starts what `decide` asks for. The execution is created only if no other start of the job has happened since the
 * decision, the overlap check and the plan; otherwise all three are made again. Undefined if there is nothing to
 * start, or if an unattended run has to wait its turn.
 */
export async function startRun(
  services: Services,
  key: JobKey,
  decide: () => Promise<Intent>,
): Promise<Started | undefined> {
  const place = new PlaceInLine(services, key);
  try {
    return await startInTurn(services, key, decide, place);
  } finally {
    place.leave();
  }
}

async function startInTurn(
  services: Services,
  key: JobKey,
  decide: () => Promise<Intent>,
  place: PlaceInLine,
): Promise<Started | undefined> {
  const { executions } = services.store;
  for (;;) {
    refuseWhenStopping(services);
    const { startCount, running } = await executions.startState(key);
    const intent = await decide();
    if (!intent) return undefined;
    if ('complete' in intent) return { executionId: intent.complete.id, wasAlreadyComplete: true };

    const rival = await findRival(services, intent, running);
    if (rival && !waitsItsTurn(intent)) return recordUnrun(services, intent, 'overlap', stillRunning(rival));
    if (rival || (waitsItsTurn(intent) && (await place.isBehindAnother()))) {
      if (intent.isUnattended) return undefined;
      // A run that has a claim has its place in the queue.
      if (!intent.claim) await place.take();
      if (rival) services.log.info(`${stillRunning(rival)} Waiting for it to end.`);
      await (rival ? awaitVerdict(services, rival.id) : sleep(LINE_POLL_MS));
      continue;
    }
    // A run that was going a moment ago may have completed.
    const request = running.length > 0 ? await decide() : intent;
    if (!request || 'complete' in request) continue;

    const plan = await planRun(services, request).catch(async (error) => {
      // What it ran into may be a run that has started since the overlap check.
      if ((await executions.startState(key)).startCount === startCount) throw error;
    });
    refuseWhenStopping(services);
    const started = plan && (await tryToRun(services, request, plan, startCount));
    if (started) return started;
  }
}
