import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { describeOn, uniqueName } from '../support/app.ts';
import { queryServer, withUrl } from '../support/databases.ts';
import { createEventApp } from '../support/events.ts';
import { until } from '../support/processes.ts';

const order = (n, rest) => ({ channel: 'events', topic: 'orders', key: 'a', payload: { n }, ...rest });

describeOn('postgres', 'publishing', () => {
  test("an event commits or rolls back with the host's own transaction", async () => {
    const app = await createEventApp({ billing: {} });
    const engine = await app.node();
    const pool = new pg.Pool({ connectionString: app.url });
    onTestFinished(() => pool.end());
    const transaction = await pool.connect();
    for (const [n, ending] of [
      [1, 'rollback'],
      [2, 'commit'],
    ]) {
      await transaction.query('begin; set local search_path = pg_catalog');
      await engine.publish(order(n), { transaction });
      expect(await app.count('tql_outbox_event')).toBe(0);
      await transaction.query(ending);
    }
    transaction.release();
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a2']);
    await expect(engine.publish(order(3), { transaction: pool })).rejects.toThrow(/must be a pg client/);
  });

  test('a trigger publishes for a role that has been granted the function, and for no other', async () => {
    const app = await createEventApp({ billing: {} });
    await app.node();
    const role = uniqueName();
    await app.query(`create role ${role} login; create table sale (n int); grant usage on schema ${app.schema} to ${role};
      grant insert on sale to ${role};
      create function announce() returns trigger language plpgsql as
        $$ begin perform tql_publish('events', 'orders', 'a', to_jsonb(new)); return null; end $$;
      create trigger announce after insert on sale for each row execute function announce()`);
    onTestFinished(() => app.query(`drop owned by ${role}; drop role ${role}`));
    const sell = (n) => queryServer(withUrl(app.url, { user: role }), `insert into sale values (${n})`);
    await expect(sell(1)).rejects.toThrow(/permission denied for function tql_publish/);
    await app.query(`grant execute on function tql_publish to ${role}`);
    await sell(2);
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a2']);
  });

  test('values stay exact from a publisher to a consumer', async () => {
    const input = { id: { type: 'integer' }, total: { type: 'number' }, at: {}, note: {}, lines: { type: 'object' } };
    const text = `insert into applied (consumer, key) values ('billing', concat_ws(' ', /* params.id */ 1, /* params.total */ 1.0,
      /* params.at */ ''::text, /* params.note */ ''::text is null, /* params.lines.price */ 1.0, /* event.id */ ''::text))`;
    const app = await createEventApp({ billing: { input, text } });
    const engine = await app.node();
    const payload = {
      id: 2n ** 63n - 1n,
      total: '0.10',
      at: new Date(1_800_000_000_123),
      note: null,
      lines: { price: 2.5 },
    };
    const first = await engine.publish(order(0, { payload }));
    const second = await app.value(
      `select tql_publish('events', 'orders', 'a', '{"id": 9007199254740993, "lines": {"price": 1.100}}')`,
    );
    await app.untilDrained();
    expect(await app.applied()).toEqual([
      `9223372036854775807 0.10 2027-01-15T08:00:00.123Z t 2.5 ${first}`,
      `9007199254740993 t 1.100 ${second}`,
    ]);
  });

  test('a delayed event joins its key when it is due, and not before', async () => {
    const app = await createEventApp({ billing: {} });
    const engine = await app.node();
    await engine.publish(order(1, { delay: '1h' }));
    await engine.publish(order(2, { deliverAt: '2999-01-01' }));
    await engine.publish(order(3, { deliverAt: new Date(0) }));
    await app.untilApplied(1);
    await engine.publish(order(4));
    await engine.publish(order(5, { delay: '300ms' }));
    await app.untilApplied(3);
    expect(await app.applied()).toEqual(['a3', 'a4', 'a5']);
    await until(async () => (await app.count('tql_outbox_event')) === 2);
  });

  test("a deliverAt with no offset is in the app's zone", async () => {
    const app = await createEventApp({}, { config: { batch: { timezone: 'Asia/Tokyo' } } });
    const engine = await app.engine();
    for (const deliverAt of ['2999-01-02', '2999-01-02 09:30', '2999-01-02T09:30:00.000001+01:00'])
      await engine.publish(order(1, { deliverAt }));
    expect(
      (await app.query("select release_at at time zone 'UTC' from tql_outbox_event order by outbox_number")).flat(),
    ).toEqual(['2999-01-01 15:00:00', '2999-01-02 00:30:00', '2999-01-02 08:30:00.000001']);
  });

  test('a bad event is refused with its cause, and nothing is written', async () => {
    const app = await createEventApp({});
    const engine = await app.engine();
    const refusals = [
      [{ channel: 'evnets' }, /TQL-SEC-4091.*Did you mean 'events'/],
      [{ topic: 'two words' }, /TQL-FIELD-2010/],
      [{ key: 'k'.repeat(401) }, /TQL-FIELD-7001.*at most 400 characters/],
      [{ key: 'a\0' }, /TQL-FIELD-7001.*NUL/],
      [{ payload: [1] }, /must be an object/],
      [{ payload: { n: 2 ** 60 } }, /pass a bigint/],
      [{ payload: { text: 'x'.repeat(2 ** 20) } }, /the limit is 1048576/],
      [{ delay: 'soon' }, /TQL-BATCH-5317/],
      [{ deliverAt: '2027-02-30' }, /TQL-BATCH-5317.*2027-02-30/],
    ];
    for (const [change, message] of refusals) await expect(engine.publish(order(1, change))).rejects.toThrow(message);
    for (const call of [
      "null, 't', null, '{}'",
      "'c', 'a b', null, '{}'",
      "'c', 't', null, '[]'",
      "'c', 't', repeat('k', 401), '{}'",
    ])
      await expect(app.query(`select tql_publish(${call})`)).rejects.toThrow(/^tql_publish (needs|takes)/);
    expect(await app.count('tql_outbox_event')).toBe(0);
  });
});
