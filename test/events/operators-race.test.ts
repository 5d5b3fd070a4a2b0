import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Runtime } from '../../engine/operations.ts';
import { describeOn } from '../support/app.ts';
import { createOperatedApp, MISPLACED } from './operators.ts';

// The database checks each commit, so a fault that heals before the test looks is caught too. No message may be
// applied while an earlier one of its key is still to be.
const WITNESSES = `
  create table faults (what text);
  create function check_heads() returns trigger language plpgsql as $$ begin
    insert into faults select 'misplaced ' || misplaced::text from (${MISPLACED}) misplaced;
    return null;
  end $$;
  create constraint trigger heads after update on tql_event_consumer deferrable initially deferred
    for each row execute function check_heads();
  create function check_turn() returns trigger language plpgsql as $$ begin
    insert into faults select concat(new.key, new.n, ' jumped the line')
      from tql_event_delivery d join tql_event using (stream, event_number)
      where d.msg_key = new.key and status in ('PENDING', 'FAILED', 'WAITING') and (payload_json::json ->> 'n')::int < new.n;
    insert into faults select concat(new.key, new.n, ' is out of order in its batch') from applied
      where key = new.key and xmin = (select xmin from applied where seq = new.seq) and seq < new.seq and n >= new.n;
    return null;
  end $$;
  create constraint trigger turn after insert on applied deferrable initially deferred
    for each row execute function check_turn()`;

const key = fc.constantFrom('a', 'b', 'c');
const limit = fc.option(fc.integer({ min: 1, max: 4 }), { nil: undefined });
const message = fc.record({
  key: fc.option(key),
  fails: fc.constantFrom(0, 0, 0, 1, 3, 4),
  topic: fc.constantFrom('orders', 'refunds'),
});
const statuses = (...names) => fc.subarray(names, { minLength: 1 });
const operation = fc.oneof(
  fc.tuple(
    fc.constant('replay'),
    fc.record({ status: statuses('DEAD', 'FAILED', 'DISCARDED'), force: fc.boolean(), limit }),
  ),
  fc.tuple(fc.constant('replay'), fc.record({ key, includeConsumed: fc.constant(true), limit })),
  fc.tuple(fc.constant('discard'), fc.record({ key, status: statuses('PENDING', 'WAITING', 'FAILED', 'DEAD'), limit })),
  fc.tuple(fc.constantFrom('pause', 'resume', 'resume')),
);
const round = fc.record({
  messages: fc.array(message, { maxLength: 12, size: 'max' }),
  operations: fc.array(operation, { minLength: 1, maxLength: 3 }),
});

describeOn('postgres', 'replays, discards and pauses that race two nodes', () => {
  test('leave each key one head, keep its order, and lose and double nothing', async () => {
    const app = await createOperatedApp(
      { billing: { consume: { topic: ['orders', 'refunds'] } } },
      { config: { outbox: { maxAttempts: 3, backoff: '5ms' } } },
    );
    await app.node();
    await app.node();
    await app.query(WITNESSES);
    const operator = new Runtime({ app: app.folder });
    let [n, repeats, changes] = [0, 0, 0];

    async function operate([verb, request]) {
      if (!request) return operator.messages[verb]('billing');
      const { count, byStatus } = await operator.messages.changeEvents(verb, { ...request, consumer: 'billing' });
      repeats += byStatus.CONSUMED ?? 0;
      changes += count;
    }

    const property = fc.asyncProperty(fc.array(round, { minLength: 4, maxLength: 8 }), async (rounds) => {
      [n, repeats] = [0, 0];
      await app.query('delete from tql_event_delivery; delete from tql_event; delete from applied');
      for (const { messages, operations } of rounds) {
        const events = messages.map(({ key, fails, topic }) => [key, { n: ++n, fails }, topic]);
        await Promise.all([app.publish(...events), ...operations.map(operate)]);
      }
      await operator.messages.resume('billing');
      await app.untilDrained();

      expect(await app.query('select what from faults')).toEqual([]);
      expect(await app.count("tql_event_delivery where status not in ('DEAD', 'DISCARDED')")).toBe(0);
      // Each publish and each repeat has ended as one application, or as one message that is set aside.
      expect((await app.count('applied')) + (await app.count('tql_event_delivery'))).toBe(n + repeats);
    });
    try {
      await fc.assert(property, { seed: 20_270_131, numRuns: 15, endOnFailure: true });
    } finally {
      await operator.stop();
    }
    expect(changes).toBeGreaterThan(100);
  });
});
