import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { expectOutcomes, serveRoutes } from './support.ts';

const TABLES = `
  create table customers (id int primary key, is_blocked boolean default false);
  insert into customers values (1, false), (2, true);
  create table orders (id bigserial primary key, number bigint, ref text not null constraint one_ref unique,
    customer int references customers deferrable initially deferred, total numeric check (total <> 13),
    version int not null default 1)`;

const ROUTES = {
  'POST /orders': {
    input: {
      ref: {},
      customer: { type: 'integer', default: 1 },
      total: { type: 'number', default: 1 },
      n: { type: 'integer', default: 0 },
    },
    validate: {
      positive: { rule: 'params.total > 0', field: 'total', message: 'Must be positive.' },
      small: { rule: 'params.total < 100', when: 'params.customer == 2', code: 'limit' },
      blocked: {
        text: "select 'Customer ' || id || ' is blocked.' as message from customers where is_blocked and id = /* who */ 1",
        params: { who: 'params.customer' },
        field: 'customer',
      },
    },
    steps: [
      { id: 'number', sequence: 'orders' },
      {
        id: 'save',
        sql: {
          text: "insert into orders (number, ref, customer, total) values (/* number */ 1, /* params.ref */ 'a', /* params.customer */ 1, /* params.total */ 1)",
          params: { number: 'steps.number.value' },
          keys: ['id'],
        },
      },
      {
        id: 'large',
        when: 'params.total > 1000',
        sql: { text: 'select count(*) as orders from orders', mode: 'query' },
      },
    ],
    errors: { constraints: { one_ref: { field: 'ref', code: 'taken', message: 'That reference is taken.' } } },
    publish: { channel: 'events', topic: 'orders', key: 'params.ref', payload: { n: 'params.n' } },
    response: {
      json: {
        status: 201,
        statusWhen: [{ when: '!steps.large.skipped', status: 202 }],
        body: {
          id: 'steps.save.keys.id',
          number: 'steps.number.value',
          total: 'params.total',
          large: 'steps.large.rows',
          event: 'publish.eventId',
          fixed: ["'queued'", 1, true, null],
        },
      },
    },
  },
  'PUT /orders/{ref}': {
    input: { version: { type: 'integer', required: true } },
    sql: {
      text: "update orders set version = version + 1 where ref = /* path.ref */ 'a' and version = /* params.version */ 1",
      expect: { rowCount: 1 },
    },
    response: { json: { status: 204 } },
  },
  'POST /unanswerable': {
    sql: "insert into orders (ref) values ('unanswerable')",
    publish: { channel: 'events', topic: 'orders' },
    response: { json: { body: '1 / (sql.affectedRows - 1)' } },
  },
};

describeOn(['postgres', 'pooler', 'embedded'], 'a command', (database) => {
  const start = () =>
    serveRoutes(ROUTES, {
      database,
      sql: TABLES,
      consumers: { billing: {} },
      transport: database === 'pooler' ? 'db-poll' : 'pg-notify',
    });

  test('commits its steps with its event, and one that fails leaves no row, event or gap', async () => {
    const { app, call } = await start();
    const first = await call('POST /orders', '{"ref": "a", "total": 10.50, "n": 1}');
    expect(first.status).toBe(201);
    expect(first.text).toBe(
      `{"id":1,"number":1,"total":10.50,"large":null,"event":"${first.json.event}","fixed":["queued",1,true,null]}`,
    );

    const taken = await call('POST /orders', { ref: 'a' });
    expect(taken.json.error).toEqual({
      code: 'TQL-SQL-4090',
      message: 'Conflict',
      details: {
        fields: [{ field: 'ref', code: 'taken', messageKey: 'tql.input.taken', message: 'That reference is taken.' }],
      },
    });
    const invalid = await call('POST /orders', { ref: 'x', customer: 2, total: 500 });
    expect(invalid.outcome).toBe('422 TQL-FIELD-4220');
    expect(invalid.json.error.details.fields).toMatchObject([
      { field: '', code: 'limit' },
      { field: 'customer', code: 'blocked', message: 'Customer 2 is blocked.' },
    ]);
    await expectOutcomes({
      rule: [() => call('POST /orders', { ref: 'x', total: -1 }), '422 TQL-FIELD-4220'],
      'not null': [() => call('POST /orders', {}), '400 TQL-SQL-4001'],
      check: [() => call('POST /orders', { ref: 'x', total: 13 }), '400 TQL-SQL-4002'],
      'foreign key, at the commit': [() => call('POST /orders', { ref: 'x', customer: 9 }), '409 TQL-SQL-4091'],
      'key too long': [() => call('POST /orders', { ref: 'x'.repeat(401) }), '400 TQL-FIELD-7001'],
      'response fails': [() => call('POST /unanswerable'), '500 TQL-SQL-7002'],
      'current version': [() => call('PUT /orders/a', { version: 1 }), '204'],
    });
    const stale = await call('PUT /orders/a', { version: 1 });
    expect(stale.outcome).toBe('409 TQL-SQL-4092');
    expect(stale.json.error.details.conflict).toMatchObject({ step: 'sql', expectedRows: 1, actualRows: 0 });

    const second = await call('POST /orders', { ref: 'b', total: 5000, n: 2 });
    expect([second.status, second.json.number, second.json.large]).toEqual([202, 2, [{ orders: 2 }]]);
    const many = await Promise.all(Array.from({ length: 20 }, (_, i) => call('POST /orders', { ref: `c${i}` })));
    expect(many.map(({ json }) => json.number).sort((a, b) => a - b)).toEqual(
      Array.from({ length: 20 }, (_, i) => i + 3),
    );

    await app.untilApplied(22);
    await app.untilDrained();
    expect((await app.applied()).slice(0, 2)).toEqual(['a1', 'b2']);
    expect([await app.count('orders'), await app.count('tql_event')]).toEqual([22, 22]);
    expect(await app.value("select event_id from tql_event where msg_key = 'a'")).toBe(first.json.event);
  });

  test('goes on working when a migration changes its table under the node', async () => {
    const { app, call } = await serveRoutes(
      {
        'POST /notes': {
          input: { ref: {} },
          steps: [
            { id: 'save', sql: { text: "insert into notes (ref) values (/* params.ref */ '1')" } },
            { id: 'read', sql: { text: "select * from notes where ref = /* params.ref */ '1'", mode: 'query' } },
          ],
          response: { json: { body: 'steps.read.first' } },
        },
      },
      { database, sql: 'create table notes (ref int)', transport: 'db-poll' },
    );
    const notes = async (ref) => {
      const answers = await Promise.all(Array.from({ length: 8 }, () => call('POST /notes', { ref })));
      return [...new Set(answers.map(({ text }) => text))];
    };
    expect(await notes('1')).toEqual(['{"ref":1}']);
    await app.query('alter table notes add seen boolean default true');
    expect(await notes('2')).toEqual(['{"ref":2,"seen":true}']);
    await app.query('alter table notes alter ref type bigint');
    expect(await notes('3000000000')).toEqual(['{"ref":3000000000,"seen":true}']);
    await app.query('alter table notes alter ref type text');
    expect(await notes('007')).toEqual(['{"ref":"007","seen":true}']);
  });
});
