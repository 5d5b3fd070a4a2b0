import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { createEventApp } from '../support/events.ts';
import { update, withFiles } from '../support/pipeline.ts';
import { serve } from '../support/serving.ts';

const [EVENTS, KEYS, WAVES] = [100_000, 100, 20];
const PER_WAVE = EVENTS / WAVES;

// A message out of its key's order leaves its mark in `disorder`.
const counting = (id, arm) => ({
  arm,
  text: `update tally set n = n + 1, disorder = disorder + (/* params.n */ 1 <> n + 1)::int
    where consumer = '${id}' and key = /* event.key */ 'k'`,
});

const wave = (
  i,
) => `select count(tql_publish('events', 'orders', 'k' || g % ${KEYS}, jsonb_build_object('n', g / ${KEYS} + 1)))
  from generate_series(${i * PER_WAVE}, ${(i + 1) * PER_WAVE - 1}) g`;

for (const [database, transport] of [
  ['postgres', 'pg-notify'],
  ['postgres', 'db-poll'],
  ['pooler', 'db-poll'],
]) {
  describeOn(database, `two nodes on ${transport} that are killed at random`, () => {
    test('apply 100,000 events once for each consumer, in order for each key', async () => {
      const app = await createEventApp(
        { billing: counting('billing'), stock: counting('stock', { expect: { rowCount: 1 } }) },
        {
          database,
          transport,
          config: { messaging: { backstop: '500ms' } },
          files: withFiles('check', { pipeline: [update('count', 'update tally set n = n')] }),
          sql: `create table tally (consumer text, key text, n int default 0, disorder int default 0, primary key (consumer, key)) with (fillfactor = 10);
            insert into tally select consumer, 'k' || k from unnest('{billing,stock}'::text[]) consumer, generate_series(0, ${KEYS - 1}) k`,
        },
      );
      const nodes = await Promise.all([serve(app), serve(app)]);
      const moments = fc.sample(fc.tuple(fc.nat(1), fc.nat(150)), { seed: 20_270_105, numRuns: WAVES, unbiased: true });
      let killsAtWork = 0;
      for (const [i, [victim, afterMs]] of moments.entries()) {
        await app.query(`begin; ${wave(i)}; rollback; ${wave(i)}`);
        await sleep(afterMs);
        const { pid } = nodes[victim];
        nodes[victim].kill('SIGSTOP');
        killsAtWork += Math.sign(await app.count(`tql_event_consumer where owner_process like '${pid} %'`));
        nodes[victim].kill('SIGKILL');
        await nodes[victim].ended;
        nodes[victim] = await serve(app);
      }
      await app.untilDrained({ timeoutMs: 400_000, intervalMs: 200 });

      expect(
        await app.query('select consumer, min(n), max(n), sum(disorder) from tally group by 1 order by 1'),
      ).toEqual(['billing', 'stock'].map((consumer) => [consumer, String(EVENTS / KEYS), String(EVENTS / KEYS), '0']));
      expect(await app.held()).toEqual([]);
      expect(killsAtWork).toBeGreaterThan(2);
      expect((await app.cli('job run check')).code).toBe(0);
    }, 600_000);
  });
}
