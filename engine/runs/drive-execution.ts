import { createActor, fromCallback, fromPromise, toPromise } from 'xstate';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { fromStoredForm } from '../../adapters/values/stored-form.ts';
import { Exact, type Value, type ValueMap } from '../../adapters/values/value.ts';
import {
  executionMachine,
  type Proposal,
  type Recorded,
  type StepCommand,
  type StepInput,
  type StepOutcome,
} from '../../machines/execution.ts';
import { hasMessages, type Job, type Step } from '../jobs/job.ts';
import { payingOwed } from '../messages/owed-messages.ts';
import { runStep } from '../steps/run-step.ts';
import type { StartedExecution, StepRun } from '../steps/step-run.ts';
import { chainedEntries } from './chained-entries.ts';
import type { RunPlan } from './plan-run.ts';
import type { RunRequest } from './run-request.ts';
import { type Services, writeTransition } from './services.ts';
import type { Located } from './settle-checkpoints.ts';

/** The context of a run's steps, less their results. */
function contextOf(job: Job, execution: StartedExecution, plan: RunPlan): ValueMap {
  const businessDate = new Exact('date', execution.businessDate);
  // A rerun may be of an execution from before an input was declared.
  const defaults = Object.fromEntries([...(job.inputs ?? [])].map(([name, { defaultValue }]) => [name, defaultValue]));
  return {
    params: {
      ...defaults,
      ...fromStoredForm(execution.params),
      businessDate: job.businessDateInput?.type === 'string' ? execution.businessDate : businessDate,
    },
    batch: { businessDate, executionId: execution.id, resuming: plan.resumed.length > 0 },
    tenant: { id: execution.key.tenant ?? null },
  };
}

/** Gives an execution that has just been stored its actor, and waits for the verdict. Throws if that cannot be stored. */
export async function driveExecution(
  services: Services,
  request: RunRequest,
  execution: StartedExecution,
  plan: RunPlan,
): Promise<void> {
  const { job } = request;
  const results = new Map<string, Value>(
    plan.passedOver.map(({ stepId, result }) => [stepId, result ? fromStoredForm(result) : null]),
  );
  const context = contextOf(job, execution, plan);
  const stepById = (id: string): Step => job.steps.find((step) => step.id === id) as Step;
  // Checkpoints to remove once their step's outcome is on record, and not before.
  const spent: Located[] = [];
  let working: Promise<unknown> = Promise.resolve();

  const stepActor = fromCallback<StepCommand, StepInput>(({ input, receive, sendBack }) => {
    const state = { isStopRequested: input.isStopRequested, mayRepeat: true };
    receive(() => {
      state.isStopRequested = true;
    });
    const run: StepRun = {
      services,
      job,
      execution,
      plan,
      context: { ...context, steps: Object.fromEntries(results) },
      attempt: input.attempt,
      isStopRequested: () => state.isStopRequested,
      tell: (type) => sendBack({ type }),
      removeOnceRecorded: (located) => spent.push(located),
      forbidRepeat: () => {
        state.mayRepeat = false;
      },
      mayRepeat: () => state.mayRepeat,
    };
    working = runStep(run, stepById(input.stepId)).then((outcome: StepOutcome) => {
      results.set(input.stepId, outcome.result ? fromStoredForm(outcome.result) : null);
      sendBack({ type: 'stepEnded', outcome });
    });
    // The machine has left the step without waiting for it, so the run was reaped.
    return () => {
      state.isStopRequested = true;
    };
  });

  async function record({ event, stepId, outcome, message }: Proposal): Promise<Recorded> {
    // Before any step, or one that empties a table could run and still leave the old position to be resumed.
    if (event === 'startStep') for (const { home, checkpoint } of discarded.splice(0)) await home.remove(checkpoint);
    const step = stepId === undefined ? undefined : { id: stepId, number: stepById(stepId).number, outcome };
    const chained = event === 'complete' ? chainedEntries(services.app, execution, request.waits) : [];
    const alongside = [...services.store.queue.add(chained), ...payingOwed(services.store, outcome)];
    if (!(await writeTransition(services, execution, 'RUNNING', event, { step, message, alongside }))) {
      return (await services.store.executions.byId(execution.id))?.status === 'RUNNING' ? 'cancelled' : 'overtaken';
    }
    if (step && outcome && hasMessages(stepById(step.id))) services.wakeOutbox();
    for (const { home, checkpoint } of spent.splice(0)) {
      await home
        .remove(checkpoint)
        .catch((error) =>
          services.log.warn(`A finished checkpoint was left for the next run to remove: ${messageOf(error)}`),
        );
    }
    return 'written';
  }

  const discarded = [...plan.discarded];
  const machine = executionMachine.provide({
    actors: { runStep: stepActor, record: fromPromise(({ input }) => record(input)) },
  });
  const actor = createActor(machine, {
    input: { steps: job.steps.map(({ id }) => id).filter((id) => !results.has(id)) },
  });
  services.live.set(execution.id, {
    key: execution.key,
    businessDate: execution.businessDate,
    send: (type) => actor.send({ type }),
  });
  try {
    const ended = toPromise(actor.start());
    actor.send({ type: 'start' });
    if (services.stopping.aborted) actor.send({ type: 'drain' });
    await ended;
    const cause = actor.getSnapshot().context.storeError;
    if (cause === undefined) return;
    services.givenUp.add(execution.id);
    const text = `Execution ${execution.id} was given up, because its progress could not be recorded: ${messageOf(cause).replace(/\.$/, '')}. Resume it once the database is back.`;
    throw new DaybookError(codes.runUnrecorded, text, { cause });
  } finally {
    services.live.delete(execution.id);
    await working;
  }
}
