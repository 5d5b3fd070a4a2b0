import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { consumerFiles } from '../support/events.ts';
import { update, withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { BREAKABLE, createOperatedApp } from './operators.ts';

const SWEEPING = { retention: { sweep: '30ms', outbox: '30d' }, outbox: { maxAttempts: 1 } };

async function createSweptApp(consumers, { config, ...options } = {}) {
  const app = await createOperatedApp(consumers, { config: { ...SWEEPING, ...config }, ...options });
  const logged = async () =>
    (await app.query("select (payload_json::json ->> 'n')::int from tql_event order by event_number"))
      .flat()
      .map(Number);
  return Object.assign(app, {
    age: (days) => app.query(`update tql_event set published_at = published_at - interval '${days} days'`),
    expectLog: (numbers) => expect.poll(logged, { timeout: 30_000 }).toEqual(numbers),
  });
}

describeOn(['postgres', 'embedded'], 'retention', (database) => {
  test('is on by default, and spares the young, the dead, kept duplicates and what no consumer has had', async () => {
    const app = await createSweptApp(
      { billing: { ...BREAKABLE('billing'), consume: { idempotencyKey: undefined } } },
      { database, config: { retention: {} } },
    );
    const node = await app.node();
    await app.breakOn(2, 4);
    await app.deliver(['a', 1], ['b', 2], ['a', 3], ['c', 4], ['d', 5, 'refunds']);
    await app.ok('events discard --key c');
    await app.age(2);
    await app.deliver(['e', 6]);
    await app.age(29);
    await node.stop();

    await app.node();
    await app.expectLog([2, 3, 5, 6]);
    expect(await app.query('select status from tql_event_delivery order by event_number')).toEqual([
      ['DEAD'],
      ['DUPLICATE'],
    ]);
    expect(await app.count('tql_queue_consumed')).toBe(2);
  });
});

describeOn('postgres', 'retention', () => {
  test("waits for another app's consumer, until that is forgotten", async () => {
    const app = await createSweptApp({ billing: {} });
    const other = await createOperatedApp(
      { slow: {} },
      { database: { url: app.url, query: app.query }, config: { app: { name: 'other' } } },
    );
    await app.node();
    const node = await other.node();
    await app.deliver(['a', 1]);
    await node.stop();
    await app.publish(['a', 2]);
    await app.untilApplied(3);
    await app.age(31);
    await app.expectLog([2]);

    rmSync(join(other.folder, 'consume'), { recursive: true });
    await other.ok('events forget slow');
    await app.expectLog([]);
  });

  test("takes what a topic's last consumer had consumed, and leaves what waits for the next", async () => {
    const app = await createSweptApp({ billing: {} });
    const node = await app.node();
    await app.deliver(['a', 1]);
    await node.stop();
    await app.fill(1);
    await app.age(31);
    rmSync(join(app.folder, 'consume'), { recursive: true });
    await app.ok('events forget billing');
    await app.node();
    await app.expectLog([2]);
  });

  test('does not hide that a dead letter has been overtaken', async () => {
    const app = await createSweptApp({ billing: BREAKABLE('billing') });
    await app.node();
    await app.breakOn(1, 3);
    await app.deliver(['a', 1], ['a', 2], ['b', 3]);
    await app.age(31);
    await app.expectLog([1, 3]);
    const id = await app.idOf(1);
    await app.ok(`events replay ${id} --force`);
    await app.untilDrained();
    expect(await app.json('events replay --status DEAD --dry-run')).toMatchObject({ count: 1, overtakenIds: [id] });
  });

  test('removes ended outbox rows, read inbox rows and, where asked, idempotency keys, of its own app', async () => {
    const app = await createSweptApp(
      { billing: { consume: { idempotencyKey: 'body.n' } } },
      {
        config: {
          retention: { sweep: '30ms', consumedKeys: '60d' },
          notifications: { channels: { bell: { type: 'inbox' } } },
        },
      },
    );
    await app.node();
    await app.deliver(['a', 1], ['a', 2]);
    await app.query(`
      insert into tql_outbox_event (queue, event_id, app_name, source, channel, payload_json, status, attempts, created_at, ended_at)
        select 'send', gen_random_uuid(), app, concat_ws(' ', app, status, days), 'bell', '{}', status, 0, now(), now() - days * interval '1 day'
        from (values ('ledger', 'DONE', 31, 2500), ('ledger', 'CANCELLED', 31, 1), ('ledger', 'DISCARDED', 31, 1), ('ledger', 'DEAD', 400, 1),
          ('ledger', 'DONE', 29, 1), ('other', 'DONE', 31, 1)) kinds (app, status, days, copies), generate_series(1, copies);
      insert into tql_user_notification (event_id, app_name, tenant_id, subject, channel, source, title, created_at, read_at)
        select gen_random_uuid(), app, '*', 'ada', 'bell', concat_ws(' ', app, days), 'Hello', '2020-01-01', now() - days * interval '1 day'
        from (values ('ledger', 91), ('ledger', 89), ('ledger', null), ('other', 91)) kinds (app, days);
      insert into tql_queue_consumed (idem_key, event_number, consumed_at) values ('of another app', 9, '2020-01-01');
      update tql_queue_consumed set consumed_at = now() - interval '61 days' where event_number = 1`);

    const expectLeft = (column, table, kept) =>
      expect
        .poll(async () => (await app.query(`select ${column} from ${table} order by 1`)).flat(), { timeout: 30_000 })
        .toEqual(kept);
    await expectLeft('source', 'tql_outbox_event', ['ledger DEAD 400', 'ledger DONE 29', 'other DONE 31']);
    await expectLeft('source', 'tql_user_notification', ['ledger', 'ledger 89', 'other 91']);
    await expectLeft('event_number', 'tql_queue_consumed', ['2', '9']);
  });

  test('never takes an event from under a replay or a new consumer', async () => {
    const app = await createSweptApp({ billing: {} });
    await app.ok('events pause billing');
    await app.fill(60_000, { keys: 100, ago: '31 days' });
    await app.passAll();
    // Slow enough for the commands to arrive in the middle.
    await app.query(`create function dawdle() returns trigger language plpgsql as 'begin perform pg_sleep(0.1); return null; end';
      create trigger dawdle after delete on tql_event execute function dawdle()`);
    await app.node();
    await until(async () => (await app.count('tql_event')) < 60_000);

    app.write(consumerFiles('late', { consume: { startAt: 'earliest' } }));
    const { count } = await app.json('events replay --consumer billing --since 60d --include-consumed --limit 8000');
    await app.ok('migrate');
    const seen = await app.count('tql_event');
    expect([count, await app.count('tql_event_delivery join tql_event using (stream, event_number)')]).toEqual([
      8000, 8000,
    ]);
    await app.node();
    await app.untilApplied(seen);
    expect(await app.count("applied where consumer = 'late'")).toBe(seen);
  });

  test('asks nothing of the tables of messages in an app without channels', async () => {
    const app = await createSweptApp(
      {},
      {
        config: { messaging: { channels: {} }, retention: { sweep: '10ms', jobs: '3s' } },
        files: withFiles('tick', { pipeline: [update('tick', 'delete from broken')] }),
      },
    );
    await app.ok('migrate');
    await app.query(
      'drop table tql_event, tql_user_notification, tql_queue_consumed; alter table tql_outbox_event drop event_id',
    );
    await app.node();
    // Its history goes at the same interval, which shows that sweeps have run.
    await app.ok('job run tick');
    await until(async () => (await app.count('tql_job_execution')) === 0);
    expect(app.logged.filter((line) => line.includes('Retention'))).toEqual([]);
  });
});
