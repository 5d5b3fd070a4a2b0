import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { createActor, fromCallback, fromPromise } from 'xstate';
import { Database } from '../../adapters/database/database.ts';
import { openStore } from '../../adapters/store/store.ts';
import { executionMachine, statusChange } from '../../machines/execution.ts';
import { createSchema, DATE, describeOn } from '../support/app.ts';

/** What an execution should do, written without XState or SQL. */
class Model {
  status = 'RUNNING';
  /** Every attempt at a step, as its id and its number. */
  attempts = [];
  started = [];
  isAlive = true;
  isCancelStored = false;
  hasHeardStop = false;
  /** The write that is on its way to the store. While there is none, a step is working. */
  pending;

  constructor(steps) {
    this.steps = steps;
    this.choose();
  }

  choose() {
    if (this.started.length === this.steps.length) this.pending = 'COMPLETED';
    else this.pending = this.hasHeardStop ? 'STOPPED' : 'nextStep';
  }

  deliver() {
    const { pending } = this;
    if (!this.isAlive || !pending) return;
    this.pending = undefined;
    if (this.status !== 'RUNNING') this.isAlive = false;
    else if (pending === 'stepDone') this.choose();
    else if (pending === 'retry') this.attempts.push([this.started.at(-1), this.attempts.at(-1)[1] + 1]);
    else if (pending !== 'nextStep') [this.status, this.isAlive] = [pending, false];
    else if (this.isCancelStored) [this.hasHeardStop, this.pending] = [true, 'STOPPED'];
    else {
      this.started.push(this.steps[this.started.length]);
      this.attempts.push([this.started.at(-1), 1]);
    }
  }

  endStep(outcome) {
    if (!this.isAlive || this.pending || (outcome === 'STOPPED' && !this.hasHeardStop)) return;
    this.pending = outcome === 'COMPLETED' && this.started.length < this.steps.length ? 'stepDone' : outcome;
  }

  interfere(event, isHeard) {
    if (this.status !== 'RUNNING') return;
    if (event === 'reap') this.status = 'FAILED';
    if (event === 'cancel') this.isCancelStored = true;
    if (isHeard && event === 'reap') this.isAlive = false;
    else if (isHeard) this.hasHeardStop = true;
  }

  crash() {
    this.isAlive = false;
  }
}

/** The machine over the real store, with the test deciding when a step ends and when a write arrives. */
class Execution {
  id = randomUUID();
  attempts = [];

  constructor(store, steps) {
    this.store = store;
    const runStep = fromCallback(({ input, receive, sendBack }) => {
      this.attempts.push([input.stepId, input.attempt]);
      const step = { sendBack, mayStop: input.isStopRequested };
      receive(() => Object.assign(step, { mayStop: true }));
      this.step = step;
      return () => Object.assign(this, { step: undefined });
    });
    const record = fromPromise(
      ({ input, signal }) => new Promise((answer) => Object.assign(this, { pending: { ...input, answer, signal } })),
    );
    this.actor = createActor(executionMachine.provide({ actors: { runStep, record } }), { input: { steps } });
  }

  async write(from, event, details) {
    const change = statusChange(from, event);
    return Boolean(await this.store.transitions.write({ ...change, ...details, executionId: this.id, node: 'test' }));
  }

  async start() {
    const key = { app: 'ledger', jobId: 'close' };
    const owner = { datasource: 'main', ownerProcess: 'test', livenessWindowMs: 1, passedOver: [] };
    const create = { key, businessDate: DATE, params: '', triggerType: 'manual', lineageId: this.id, ...owner };
    await this.write('PENDING', 'start', { create });
    this.actor.start().send({ type: 'start' });
  }

  status = async () => (await this.store.executions.byId(this.id)).status;

  async deliver() {
    if (!this.pending || this.pending.signal.aborted) return;
    const { event, stepId, outcome, answer } = this.pending;
    this.pending = undefined;
    if (await this.write('RUNNING', event, { step: stepId && { id: stepId, number: 1, outcome } })) answer('written');
    else answer((await this.status()) === 'RUNNING' ? 'cancelled' : 'overtaken');
    await nextTurn();
  }

  endStep(status) {
    const outcome = status === 'retry' ? { status: 'FAILED', isRetryable: true } : { status };
    if (status !== 'STOPPED' || this.step?.mayStop) this.step?.sendBack({ type: 'stepEnded', outcome });
  }

  async interfere(event, isHeard) {
    const isAlive = this.actor.getSnapshot().status === 'active';
    if ((await this.write('RUNNING', event)) && isHeard && isAlive) this.actor.send({ type: event });
  }

  crash() {
    this.actor.stop();
  }
}

const move = fc.oneof(
  { weight: 18, arbitrary: fc.constant(['deliver']) },
  { weight: 8, arbitrary: fc.constant(['endStep', 'COMPLETED']) },
  { weight: 5, arbitrary: fc.constant(['endStep', 'retry']) },
  { weight: 3, arbitrary: fc.tuple(fc.constant('endStep'), fc.constantFrom('FAILED', 'STOPPED', 'STOPPED')) },
  {
    weight: 3,
    arbitrary: fc.tuple(fc.constant('interfere'), fc.constantFrom('cancel', 'drain', 'reap'), fc.boolean()),
  },
  { weight: 1, arbitrary: fc.constant(['crash']) },
);

describeOn('postgres', 'the execution machine', () => {
  test('reaches one verdict, never overwrites it, and starts no step or retry after it', async () => {
    const driver = { kind: 'server', dialect: 'postgres', url: (await createSchema()).url };
    const pool = { size: 1, idleTimeoutMs: 60_000, maxLifetimeMs: 600_000 };
    const database = await Database.open({ name: 'main', driver, pool }, () => {});
    onTestFinished(() => database.close());
    const store = await openStore(database);
    const endings = new Set();
    let mostRetries = 0;

    const steps = fc.constantFrom([], ['a'], ['a', 'b'], ['a', 'b', 'c']);
    const property = fc.asyncProperty(steps, fc.array(move, { minLength: 5, maxLength: 25 }), async (ids, moves) => {
      const [model, execution] = [new Model(ids), new Execution(store, ids)];
      await execution.start();
      // Whatever is left running at the end is reaped, and whatever is still on its way arrives after that.
      for (const [name, ...args] of [...moves, ['interfere', 'reap', false], ['endStep', 'COMPLETED'], ['deliver']]) {
        model[name](...args);
        await execution[name](...args);
        const snapshot = execution.actor.getSnapshot();
        expect([await execution.status(), execution.attempts, snapshot.status === 'active']).toEqual([
          model.status,
          model.attempts,
          model.isAlive,
        ]);
        if (snapshot.status === 'done') expect(snapshot.value).toBe(model.status);
      }

      const transitions = await store.executions.transitions(execution.id);
      expect(transitions.filter(({ to }) => to !== 'RUNNING')).toEqual([transitions.at(-1)]);
      const recorded = await store.executions.steps(execution.id);
      expect(recorded.map(({ stepId }) => stepId).sort()).toEqual(model.started);
      expect(recorded.filter(({ status }) => status === 'RUNNING')).toEqual([]);
      const retries = transitions.filter(({ event }) => event === 'retryStep');
      expect(retries.map(({ stepId }) => stepId)).toEqual(model.attempts.flatMap(([id, n]) => (n > 1 ? id : [])));
      mostRetries = Math.max(mostRetries, retries.length);
      endings.add(transitions.at(-1).event);
    });
    await fc.assert(property, { seed: 2027, numRuns: 300 });
    expect([...endings].sort()).toEqual(['complete', 'fail', 'reap', 'stop']);
    expect(mostRetries).toBeGreaterThan(1);
  });
});

test('no event leads out of a verdict', () => {
  const events = executionMachine.events.filter((event) => !event.startsWith('xstate.'));
  expect(events).toContain('reap');
  for (const verdict of ['COMPLETED', 'FAILED', 'STOPPED', 'SKIPPED'])
    expect(events.flatMap((event) => statusChange(verdict, event) ?? [])).toEqual([]);
});
