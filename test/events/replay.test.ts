import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { until } from '../support/processes.ts';
import { BREAKABLE, createOperatedApp, MISPLACED } from './operators.ts';

const DYING = { outbox: { maxAttempts: 2 } };
const PATIENT = { outbox: { backoff: '1h' } };

async function serving(config, consumers = { billing: BREAKABLE('billing') }, options = {}) {
  const app = await createOperatedApp(consumers, { config, ...options });
  await app.node();
  return app;
}

describeOn(['postgres', 'embedded'], 'a replay', (database) => {
  test('gives a dead letter one more try, and keeps its attempts', async () => {
    const app = await serving(DYING, undefined, { database });
    await app.breakOn(1);
    await app.deliver(['a', 1], ['b', 2]);
    const id = await app.idOf(1);

    expect(await app.ok(`events replay ${id}`)).toBe('Replayed 1 message: 1 DEAD.\n');
    await app.untilDrained();
    expect(await app.held()).toEqual(['a1 DEAD 3']);

    await app.breakOn();
    expect(await app.json('events replay --status DEAD --dry-run')).toMatchObject({ isDryRun: true, count: 1 });
    expect(await app.held()).toEqual(['a1 DEAD 3']);
    await app.ok('events replay --consumer billing');
    await app.untilDrained();
    expect(await app.applied()).toEqual(['b2', 'a1']);
    expect(await app.refusal(`events replay ${id}`)).toContain('is CONSUMED for billing');
  });
});

describeOn('postgres', 'a replay', () => {
  test('needs --force for a dead letter that its key has left behind, on any topic', async () => {
    const app = await serving(DYING, {
      billing: { ...BREAKABLE('billing'), consume: { topic: ['orders', 'refunds'] } },
    });
    await app.breakOn(1, 3, 4);
    await app.deliver(['a', 1], ['a', 2, 'refunds'], ['b', 3], ['b', 4]);
    await app.breakOn();
    const id = await app.idOf(1);

    expect(await app.refusal(`events replay ${id}`)).toContain('--force');
    const some = await app.cli('events replay --status DEAD --json');
    expect([some.code, JSON.parse(some.stdout)]).toMatchObject([1, { count: 2, overtaken: 1, overtakenIds: [id] }]);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a2', 'b3', 'b4']);

    await app.ok(`events replay ${id} --force`);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a2', 'b3', 'b4', 'a1']);
  });

  test('applies consumed messages again in order, before the backlog, for one consumer alone', async () => {
    const app = await serving(DYING, { billing: BREAKABLE('billing'), audit: {} });
    await app.deliver(['a', 1]);
    await app.breakOn(3);
    await app.deliver(['a', 2], ['a', 3], ['a', 4]);
    await app.breakOn();
    await app.ok('events pause billing');
    await app.publish(['a', 5]);
    await until(async () => (await app.applied('audit')).length === 5);
    const { publishedAt } = await app.json(`events show ${await app.idOf(2)}`);

    const replay = `events replay --consumer billing --since ${publishedAt} --include-consumed`;
    expect(await app.ok(`${replay} --dry-run`)).toBe('Dry run: would replay 3 messages: 2 CONSUMED, 1 DEAD.\n');
    expect(await app.held()).toEqual(['a3 DEAD 2']);
    await app.ok(replay);
    expect(await app.held()).toEqual(['a2 PENDING 0', 'a3 WAITING 2', 'a4 WAITING 0']);
    await app.ok('events resume billing');
    await app.untilDrained();
    expect(await app.applied('billing')).toEqual(['a1', 'a2', 'a4', 'a2', 'a3', 'a4', 'a5']);
    expect(await app.applied('audit')).toEqual(['a1', 'a2', 'a3', 'a4', 'a5']);
  });

  test('goes ahead of a failing head of its key, and a limit takes the oldest', async () => {
    const app = await serving(PATIENT);
    await app.breakOn(3);
    await app.publish(['a', 1], ['a', 2], ['a', 3], ['a', 4]);
    await until(async () => (await app.held()).length === 2);
    await app.ok('events pause billing');
    await app.ok('events replay --consumer billing --key a --include-consumed --limit 1');
    expect(await app.held()).toEqual(['a1 PENDING 0', 'a3 WAITING 1', 'a4 WAITING 0']);
    await app.breakOn();
    await app.ok('events resume billing');
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a1', 'a2', 'a1', 'a3', 'a4']);
  });

  test('tries a failing message at once', async () => {
    const app = await serving(PATIENT);
    await app.publish(['a', 1], ['a', { n: 'one' }]);
    await app.breakOn(2);
    await app.publish(['b', 2], ['b', 3]);
    await until(async () => (await app.held()).length === 3);
    await app.breakOn();
    await app.ok('events replay --key b');
    await app.untilApplied(3);
    expect(await app.applied()).toEqual(['a1', 'b2', 'b3']);
  });

  test('skips a repeat again, and applies a kept duplicate only when it is named', async () => {
    const app = await serving({}, { billing: { consume: { idempotencyKey: undefined } } });
    await app.deliver(['a', 1], ['a', 1], ['a', 2]);
    await app.ok('events replay --consumer billing --since 1h --include-consumed');
    await app.untilDrained();
    expect([await app.applied(), await app.held()]).toEqual([['a1', 'a1'], ['a2 DUPLICATE 0']]);
    await app.ok('events replay --status duplicate');
    await app.untilDrained();
    expect([await app.applied(), await app.held()]).toEqual([['a1', 'a1', 'a2'], []]);
  });

  test.for([100, 100_000])(
    'of 100,000 consumed messages with %i keys keeps their order',
    async (keys, { annotate }) => {
      const app = await createOperatedApp({ billing: {} });
      await app.ok('migrate');
      await app.fill(100_000, { keys });
      await app.passAll();
      await app.node();

      const startedAt = performance.now();
      expect(await app.json('events replay --consumer billing --since 1h --include-consumed')).toMatchObject({
        count: 100_000,
      });
      const queuedAt = performance.now();
      await app.untilDrained({ intervalMs: 100, timeoutMs: 150_000 });
      const rate = Math.round(100_000_000 / (performance.now() - queuedAt));
      await annotate(`queued in ${Math.round(queuedAt - startedAt)} ms, then ${rate} a second`);
      expect(
        await app.query(`select count(*), count(distinct n), count(*) filter (where n < previous)
        from (select n, lag(n) over (partition by key order by seq) as previous from applied) steps`),
      ).toEqual([['100000', '100000', '0']]);
    },
  );
});

describeOn('postgres', 'a discard', () => {
  test('of a failing head lets its key go on, and can be taken back', async () => {
    const app = await serving(PATIENT);
    await app.breakOn(1);
    await app.publish(['a', 1], ['a', 2], ['a', 3]);
    await until(async () => (await app.held()).length === 3);
    expect(await app.ok('events discard --key a --dry-run')).toBe('Dry run: would discard 1 message: 1 FAILED.\n');
    await app.ok(`events discard ${await app.idOf(2)}`);
    expect(await app.held()).toEqual(['a1 FAILED 1', 'a2 DISCARDED 0', 'a3 WAITING 0']);
    await app.ok('events discard --key a');
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a3']);

    await app.breakOn();
    await app.ok('events replay --status DISCARDED --force');
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a3', 'a1', 'a2']);
  });

  test('takes a message out of a backlog, and the rest keep their order', async () => {
    const app = await serving({}, { billing: { consume: { topic: ['orders', 'refunds'] } } });
    await app.ok('events pause billing');
    await app.publish(['a', 1], ['a', 2, 'refunds'], ['a', 3], ['a', 4, 'refunds'], ['a', 5]);
    await app.ok(`events discard ${await until(() => app.idOf(3))}`);
    expect(await app.query(MISPLACED)).toEqual([]);
    await app.ok('events resume billing');
    await app.untilDrained();
    expect([await app.applied(), await app.held()]).toEqual([['a1', 'a2', 'a4', 'a5'], ['a3 DISCARDED 0']]);
  });
});

describeOn('postgres', 'a change that is not clearly asked for', () => {
  test('is refused, with what would make it so', async () => {
    const app = await createOperatedApp({ billing: {} });
    const refusals = {
      'events replay': 'an id, or a filter',
      'events discard --limit 5': 'an id, or a filter',
      'outbox discard': 'an id, or a filter',
      'events replay --since 1h --include-consumed': 'needs --consumer',
      'events replay --consumer billing --include-consumed': 'needs an id, --key or --since',
      'events replay --status CONSUMED': 'without --include-consumed',
      'events discard --status CONSUMED': 'cannot be discarded',
      'events replay --status GONE': "no status 'GONE'",
      'events replay --consumer biling': "Did you mean 'billing'?",
      'events replay --since 2027': '--since must be a date',
      'events discard --since 1h --until 2h': 'earlier than --until',
      'events discard 12': 'which is a UUID',
      'events replay 00000000-0000-7000-8000-000000000000': 'There is no event',
    };
    for (const [args, words] of Object.entries(refusals)) expect(await app.refusal(args)).toContain(words);
  });
});

describeOn('postgres', 'held messages', () => {
  test.for([
    ['another consumer', "select 'other', 1, 'z', 'DEAD'"],
    [
      'one key',
      "select consumer_id, 1000000 + n, 'hot', 'WAITING' from tql_event_consumer, generate_series(1, 5000) n",
    ],
  ])('are found by look-ups, though the statistics know only of %s', async ([, rows]) => {
    const app = await createOperatedApp({ billing: {} });
    await app.ok('migrate');
    await app.query(`alter table tql_event_delivery set (autovacuum_enabled = off);
      insert into tql_event_delivery (consumer_id, event_number, msg_key, status, stream, attempts, is_suspect, is_forced)
        select *, 'events orders', 0, 0, 0 from (${rows}) known;
      analyze tql_event_delivery`);
    await app.fill(5000, { keys: 1000 });
    await app.passAll();
    const node = await app.node();
    await app.ok('events replay --consumer billing --since 1h --include-consumed');
    await app.untilDrained();
    // Connections report their counts as they end.
    await node.stop();
    const read = await app.value(
      "select sum(idx_tup_read) from pg_stat_user_indexes where relid = 'tql_event_delivery'::regclass",
    );
    expect(await app.count('applied')).toBe(5000);
    expect(Number(read) / 5000).toBeLessThan(100);
  });
});
