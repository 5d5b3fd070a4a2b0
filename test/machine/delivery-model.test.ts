import fc from 'fast-check';
import { expect, test } from 'vitest';
import { afterFailure } from '../../engine/messages/back-off.ts';
import { deliveryAfter, deliveryChange } from '../../machines/delivery.ts';
import { describeOn } from '../support/app.ts';
import { consumerFiles, createEventApp, STYLES } from '../support/events.ts';

const SEED = 20_270_105;

// Written apart from the machine: for each event, the statuses that take it and where it leads.
const RULES = {
  claim: ['PENDING WAITING FAILED', 'CLAIMED'],
  park: ['PENDING FAILED', 'WAITING'],
  promote: ['WAITING', 'PENDING'],
  ack: ['CLAIMED', 'DONE'],
  defer: ['CLAIMED', 'PENDING'],
  conflict: ['CLAIMED', 'DUPLICATE'],
  replay: ['FAILED DONE DEAD DUPLICATE DISCARDED', 'PENDING'],
  discard: ['PENDING WAITING FAILED DEAD DUPLICATE', 'DISCARDED'],
  withdraw: ['PENDING CLAIMED FAILED', 'CANCELLED'],
  fail: ['CLAIMED'],
};

test('a delivery moves as its rules say, and only a failure spends an attempt', () => {
  const types = fc.constantFrom(...Object.keys(RULES), 'claim', 'claim', 'fail', 'fail');
  const property = fc.property(
    fc.integer({ min: 1, max: 4 }),
    fc.array(types, { maxLength: 40, size: 'max' }),
    (maxAttempts, events) => {
      let delivery = { status: 'PENDING', attempts: 0 };
      for (const type of events) {
        const [from, to] = RULES[type];
        const next = () => deliveryAfter(delivery, { type, maxAttempts });
        if (from.split(' ').includes(delivery.status)) {
          const attempts = delivery.attempts + Number(type === 'fail');
          expect(next()).toEqual({ status: to ?? (attempts >= maxAttempts ? 'DEAD' : 'FAILED'), attempts });
          delivery = next();
        } else expect(next).toThrow(/cannot take/);
      }
    },
  );
  fc.assert(property, { seed: SEED, numRuns: 300 });
  for (const [type, [from, to]] of Object.entries(RULES).slice(0, -1))
    expect(deliveryChange(type)).toEqual({
      from: expect.toSatisfy((all) => all.toSorted().join() === from.split(' ').sort().join()),
      to,
    });
});

test('under default settings, the retries of a failing delivery last for more than ten minutes', () => {
  for (let round = 0; round < 200; round++) {
    const waits = Array.from(
      { length: 10 },
      (_, attempts) => afterFailure(attempts, { maxAttempts: 10, backoffMs: 2000 }).retryInMs,
    );
    expect(waits.pop()).toBeUndefined();
    expect(waits.reduce((sum, ms) => sum + ms)).toBeGreaterThan(600_000);
  }
});

const MAX_ATTEMPTS = 3;

/** What a consumer must make of the messages, taken one at a time. */
function model(messages, dedups) {
  const outcome = { applied: [], held: [] };
  const firsts = new Map();
  for (const { key, n, fails } of messages) {
    const first = dedups && key !== null ? firsts.get(key) : undefined;
    if (first) {
      if (first.n !== n || first.fails !== fails) outcome.held.push(`${key}${n} DUPLICATE 0`);
    } else if (fails >= MAX_ATTEMPTS) outcome.held.push(`${key ?? ''}${n} DEAD ${MAX_ATTEMPTS}`);
    else {
      outcome.applied.push(`${key ?? ''}${n}`);
      firsts.set(key, { n, fails });
    }
  }
  return outcome;
}

/** Only a key's own order is promised, and none for messages without one. */
const byKey = (names) =>
  [...'abcd']
    .map((key) => names.filter((name) => name[0] === key))
    .concat([names.filter((name) => /^\d/.test(name)).sort()]);

describeOn('postgres', 'the store', () => {
  test('agrees with a model, through failures, repeats, restarts and rival nodes', async () => {
    const message = fc.record({
      key: fc.constantFrom('a', 'b', 'c', 'd', null),
      n: fc.nat(3),
      fails: fc.constantFrom(0, 0, 0, 0, 1, 2, MAX_ATTEMPTS),
      topic: fc.constantFrom('orders', 'refunds'),
    });
    const round = fc.record({
      messages: fc.array(message, { minLength: 1, maxLength: 30, size: 'max' }),
      next: fc.constantFrom('go on', 'wait', 'restart'),
    });
    const property = fc.asyncProperty(
      fc.constantFrom(...Object.values(STYLES)),
      fc.boolean(),
      fc.array(round, { minLength: 2, maxLength: 6 }),
      async (arm, dedups, rounds) => {
        const app = await createEventApp({}, { config: { outbox: { maxAttempts: MAX_ATTEMPTS, backoff: '5ms' } } });
        // Keys are remembered for each topic, which the model need not know.
        const consume = dedups ? { idempotencyKey: undefined } : { topic: ['orders', 'refunds'] };
        app.write(consumerFiles('billing', { arm, consume }));
        const nodes = [await app.node(), await app.node()];
        for (const { messages, next } of rounds) {
          await app.publish(
            ...messages.map(({ key, n, fails, topic }) => [key, { n, fails }, dedups ? 'orders' : topic]),
          );
          if (next === 'wait') await app.untilDrained();
          if (next === 'restart') nodes.push(await nodes.shift().stop().then(app.node));
        }
        await app.untilDrained();
        await Promise.all(nodes.map((node) => node.stop()));
        const expected = model(
          rounds.flatMap(({ messages }) => messages),
          dedups,
        );
        expect(byKey(await app.applied('billing'))).toEqual(byKey(expected.applied));
        expect(await app.held()).toEqual(expected.held);
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: 16, endOnFailure: true });
  });
});
