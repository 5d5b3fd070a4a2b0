import { assign, enqueueActions, fromCallback, fromPromise, sendTo, setup } from 'xstate';

export type Status = 'RUNNING' | 'COMPLETED' | 'FAILED' | 'STOPPED' | 'SKIPPED';

/** An execution is PENDING only inside the transaction that creates it. */
export type Phase = Status | 'PENDING';

export type StopRequest = 'cancel' | 'drain';

/** The events that are stored. */
export type LifecycleEvent =
  | 'start'
  | 'overlap'
  | 'refuse'
  | 'startStep'
  | 'retryStep'
  | 'finishStep'
  | 'complete'
  | 'fail'
  | 'stop'
  | 'reap'
  | StopRequest;

export interface StepOutcome {
  readonly status: Exclude<Status, 'RUNNING'>;
  readonly affectedRows?: number;
  readonly skippedRows?: number;
  /** The error of a failed step, or a note on any other. */
  readonly message?: string;
  /** What later steps bind, in stored form. */
  readonly result?: string;
  /** Messages that are to be written together with this outcome, in stored form. */
  readonly owed?: string;
  /** The step has failed, and is to be tried again. */
  readonly isRetryable?: boolean;
}

/** A transition that the actor wants. It takes it only once the store has accepted it. */
export interface Proposal {
  readonly event: 'startStep' | 'retryStep' | 'finishStep' | 'complete' | 'fail' | 'stop';
  readonly stepId?: string;
  readonly outcome?: StepOutcome;
  readonly message?: string;
}

/** `cancelled`: a step may not start. `overtaken`: someone else's verdict came first. */
export type Recorded = 'written' | 'cancelled' | 'overtaken';

export interface StepInput {
  readonly stepId: string;
  /** Counts from 1. */
  readonly attempt: number;
  readonly isStopRequested: boolean;
}

/** What a step's actor receives: it is to end at its next checkpoint. */
export type StepCommand = { readonly type: 'stop' };

export type ExecutionEvent =
  { readonly type: LifecycleEvent } | { readonly type: 'stepEnded'; readonly outcome: StepOutcome };

interface Context {
  /** The steps that have yet to finish, the current one first. */
  readonly steps: readonly string[];
  readonly attempt: number;
  readonly stopRequest?: StopRequest;
  readonly proposal?: Proposal;
  /** Why the store could not be written. The run has then failed without a record of it. */
  readonly storeError?: unknown;
}

const STOP_REASONS: Readonly<Record<StopRequest, string>> = {
  cancel: 'Stopped on request',
  drain: 'Stopped because its process is shutting down',
};

function nextMove({ steps: [stepId], stopRequest }: Context): Proposal {
  if (stepId === undefined) return { event: 'complete' };
  if (stopRequest) return { event: 'stop', message: `${STOP_REASONS[stopRequest]}, before step '${stepId}'.` };
  return { event: 'startStep', stepId };
}

/** The last step's outcome and the verdict are one transition, so that no crash can fall between them. */
function moveAfter({ steps: [stepId, another], stopRequest }: Context, outcome: StepOutcome): Proposal {
  if (outcome.isRetryable) return { event: 'retryStep', stepId, message: outcome.message };
  if (outcome.status === 'FAILED') return { event: 'fail', stepId, outcome, message: outcome.message };
  if (outcome.status === 'STOPPED') {
    const message = `${STOP_REASONS[stopRequest ?? 'cancel']}, at a checkpoint of step '${stepId}'.`;
    return { event: 'stop', stepId, outcome, message };
  }
  return { event: another === undefined ? 'complete' : 'finishStep', stepId, outcome };
}

function notProvided(): never {
  throw new Error('The execution machine needs its actors provided.');
}

export const executionMachine = setup({
  types: {} as { context: Context; events: ExecutionEvent; input: { readonly steps: readonly string[] } },
  actors: {
    /** Does one step's work and sends back `stepEnded`. It may send back `cancel` or `reap` on hearing of them. */
    runStep: fromCallback<StepCommand, StepInput>(notProvided),
    /** Writes a proposal, unless the execution already has a verdict. */
    record: fromPromise<Recorded, Proposal>(notProvided),
  },
  actions: {
    noteStopRequest: assign({
      stopRequest: ({ context, event }) => context.stopRequest ?? (event.type as StopRequest),
    }),
    forwardStopRequest: sendTo('step', { type: 'stop' }),
  },
}).createMachine({
  id: 'execution',
  context: ({ input }) => ({ steps: input.steps, attempt: 1 }),
  initial: 'PENDING',
  states: {
    PENDING: { on: { start: 'RUNNING', overlap: 'SKIPPED', refuse: 'FAILED' } },
    RUNNING: {
      initial: 'choosing',
      on: {
        startStep: { target: '.working', actions: assign({ attempt: 1 }) },
        retryStep: { target: '.working', actions: assign({ attempt: ({ context }) => context.attempt + 1 }) },
        finishStep: { target: '.choosing', actions: assign({ steps: ({ context }) => context.steps.slice(1) }) },
        cancel: { actions: 'noteStopRequest' },
        drain: { actions: 'noteStopRequest' },
        complete: 'COMPLETED',
        fail: 'FAILED',
        stop: 'STOPPED',
        reap: 'FAILED',
      },
      states: {
        choosing: {
          always: { target: 'recording', actions: assign({ proposal: ({ context }) => nextMove(context) }) },
        },
        recording: {
          invoke: {
            src: 'record',
            input: ({ context }) => context.proposal as Proposal,
            onDone: [
              {
                description: 'cancelled meanwhile',
                guard: ({ event }) => event.output === 'cancelled',
                target: 'choosing',
                actions: assign({ stopRequest: 'cancel' }),
              },
              {
                actions: enqueueActions(({ context, event, enqueue }) => {
                  enqueue.raise({ type: event.output === 'written' ? (context.proposal as Proposal).event : 'reap' });
                }),
              },
            ],
            onError: {
              actions: enqueueActions(({ event, enqueue }) => {
                enqueue.assign({ storeError: event.error });
                enqueue.raise({ type: 'fail' });
              }),
            },
          },
        },
        working: {
          invoke: {
            id: 'step',
            src: 'runStep',
            input: ({ context }) => ({
              stepId: context.steps[0] as string,
              attempt: context.attempt,
              isStopRequested: context.stopRequest !== undefined,
            }),
          },
          on: {
            cancel: { actions: ['noteStopRequest', 'forwardStopRequest'] },
            drain: { actions: ['noteStopRequest', 'forwardStopRequest'] },
            stepEnded: {
              target: 'recording',
              actions: assign({ proposal: ({ context, event }) => moveAfter(context, event.outcome) }),
            },
          },
        },
      },
    },
    COMPLETED: { type: 'final' },
    FAILED: { type: 'final' },
    STOPPED: { type: 'final' },
    SKIPPED: { type: 'final' },
  },
});

export interface StatusChange {
  readonly event: LifecycleEvent;
  readonly from: Phase;
  readonly to: Status;
}

/** What `event` does to an execution in status `from`, with or without a live actor. Undefined if it is illegal. */
export function statusChange(from: Phase, event: LifecycleEvent): StatusChange | undefined {
  const [transition] = executionMachine.root.states[from]?.transitions.get(event) ?? [];
  return transition && { event, from, to: (transition.target?.[0]?.path[0] ?? from) as Status };
}
