import { assign, fromCallback, fromPromise, setup } from 'xstate';

export type NodeState = 'idle' | 'starting' | 'serving' | 'draining' | 'stopped';

function notProvided(): never {
  throw new Error('The node machine needs its actors provided.');
}

/** An engine's life. An idle one runs what it is asked to; a serving one also fires schedules and sweeps. */
export const nodeMachine = setup({
  types: {} as {
    context: { readonly startError?: unknown };
    events: { readonly type: 'start' | 'stop' };
  },
  actors: {
    /** Migrates, and joins the other nodes. */
    join: fromPromise<void>(notProvided),
    /** Subscribes to firings and sweep ticks, until the state is left. */
    serve: fromCallback(notProvided),
    /** Stops runs at their checkpoints, and closes everything. */
    drain: fromPromise<void>(notProvided),
  },
}).createMachine({
  id: 'node',
  context: {},
  initial: 'idle',
  states: {
    idle: { on: { start: 'starting', stop: 'draining' } },
    starting: {
      entry: assign({ startError: undefined }),
      invoke: {
        src: 'join',
        onDone: { description: 'joined', target: 'serving' },
        onError: {
          description: 'refused',
          target: 'idle',
          actions: assign({ startError: ({ event }) => event.error }),
        },
      },
      on: { stop: 'draining' },
    },
    serving: { invoke: { src: 'serve' }, on: { stop: 'draining' } },
    draining: { invoke: { src: 'drain', onDone: { description: 'drained', target: 'stopped' } } },
    stopped: { type: 'final' },
  },
});
