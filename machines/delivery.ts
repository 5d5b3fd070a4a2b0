import { assign, setup, transition } from 'xstate';

/** DONE is shown as CONSUMED for an event and SENT for a notification, whose CLAIMED is shown as SENDING. */
export type DeliveryStatus =
  'PENDING' | 'WAITING' | 'CLAIMED' | 'FAILED' | 'DONE' | 'DEAD' | 'DUPLICATE' | 'DISCARDED' | 'CANCELLED';

export type DeliveryEvent =
  | { readonly type: 'claim' | 'park' | 'promote' | 'ack' | 'defer' | 'conflict' | 'replay' | 'discard' | 'withdraw' }
  | { readonly type: 'fail'; readonly maxAttempts: number };

export interface Delivery {
  readonly status: DeliveryStatus;
  /** Counts failures only. */
  readonly attempts: number;
}

/** One message on its way to one consumer or channel. A batch that succeeds takes `claim` and `ack` once for all. */
export const deliveryMachine = setup({
  types: {} as { context: { readonly attempts: number }; events: DeliveryEvent },
  actions: { spendAttempt: assign({ attempts: ({ context }) => context.attempts + 1 }) },
}).createMachine({
  id: 'delivery',
  context: { attempts: 0 },
  initial: 'PENDING',
  states: {
    PENDING: { on: { claim: 'CLAIMED', park: 'WAITING', discard: 'DISCARDED', withdraw: 'CANCELLED' } },
    WAITING: { on: { promote: 'PENDING', claim: 'CLAIMED', discard: 'DISCARDED' } },
    CLAIMED: {
      on: {
        ack: 'DONE',
        defer: 'PENDING',
        conflict: 'DUPLICATE',
        withdraw: 'CANCELLED',
        fail: [
          {
            description: 'fail for the last time',
            guard: ({ context, event }) => context.attempts + 1 >= event.maxAttempts,
            target: 'DEAD',
            actions: 'spendAttempt',
          },
          { target: 'FAILED', actions: 'spendAttempt' },
        ],
      },
    },
    FAILED: {
      on: { claim: 'CLAIMED', park: 'WAITING', replay: 'PENDING', discard: 'DISCARDED', withdraw: 'CANCELLED' },
    },
    DONE: { on: { replay: 'PENDING' } },
    DEAD: { on: { replay: 'PENDING', discard: 'DISCARDED' } },
    DUPLICATE: { on: { replay: 'PENDING', discard: 'DISCARDED' } },
    DISCARDED: { on: { replay: 'PENDING' } },
    CANCELLED: { type: 'final' },
  },
});

/** What these events, in turn, make of a delivery. Throws if one of them is illegal. */
export function deliveryAfter({ status, attempts }: Delivery, ...events: DeliveryEvent[]): Delivery {
  let snapshot = deliveryMachine.resolveState({ value: status, context: { attempts } });
  for (const event of events) {
    if (!snapshot.can(event)) throw new Error(`A ${snapshot.value} delivery cannot take '${event.type}'.`);
    [snapshot] = transition(deliveryMachine, snapshot, event);
  }
  return { status: snapshot.value, attempts: snapshot.context.attempts };
}

export interface DeliveryChange {
  readonly from: readonly DeliveryStatus[];
  readonly to: DeliveryStatus;
}

/** For a change to many deliveries at once: the statuses that take an event, and the one that it leads to. */
export function deliveryChange(event: Exclude<DeliveryEvent['type'], 'fail'>): DeliveryChange {
  const states = Object.values(deliveryMachine.root.states).filter(({ transitions }) => transitions.has(event));
  return {
    from: states.map(({ key }) => key as DeliveryStatus),
    to: states[0]?.transitions.get(event)?.[0]?.target?.[0]?.key as DeliveryStatus,
  };
}
