import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { until } from '../support/processes.ts';
import { expectOutcomes, nowSeconds, SECRET, serveRoutes, signed, startNode } from './support.ts';

const PAYMENTS = 'create table payments (n int constraint open check (n < 100))';
const connectors = { webhooks: { bank: { secret: SECRET, idHeader: 'X-Delivery' } } };
const SEEN = '409 TQL-SEC-4014';

const hook = (document) => ({
  recipe: 'webhook',
  webhook: { provider: 'bank' },
  input: { n: { type: 'integer' } },
  sql: 'insert into payments values (/* params.n */ 1)',
  ...document,
});

/** A signed delivery, as a function that sends it with an id. */
function delivery(call, n, options) {
  const body = `{ "n":  ${n} }\n`;
  const headers = signed(body, options);
  return (id, more, address = 'POST /hook') =>
    call(address, body, { ...headers, ...(id && { 'x-delivery': id }), ...more });
}

async function expectEachOnce(call, home) {
  const now = nowSeconds();
  const [first, resent, bare, failing, retried] = [
    [1, 0],
    [1, 1],
    [2, 0],
    [100, 0],
    [100, 1],
  ].map(([n, later]) => delivery(call, n, { timestamp: now + later }));
  await expectOutcomes({
    first: [() => first('a'), '200'],
    replayed: [() => first('a'), SEEN],
    'under another id': [() => first('b'), SEEN],
    'without its id': [() => first(), SEEN],
    'signed anew': [() => resent('a'), SEEN],
    'signed anew, under another id': [() => resent('b'), SEEN],
    'no id': [() => bare(), '200'],
    'no id, replayed': [() => bare(), SEEN],
    failing: [() => failing('b'), '400 TQL-SQL-4002'],
    'failing again': [() => failing('b'), '400 TQL-SQL-4002'],
  });
  await home.query('alter table payments drop constraint open');
  await expectOutcomes({
    retried: [() => retried('b'), '200'],
    'the failed attempt, under another id': [() => failing('c'), SEEN],
  });
  const raced = delivery(call, 3);
  const outcomes = await Promise.all(Array.from({ length: 6 }, async () => (await raced('d')).outcome));
  expect(outcomes.sort()).toEqual(['200', ...Array(5).fill(SEEN)]);
  expect((await home.query('select n from payments order by n')).flat()).toEqual(['1', '2', '3', '100']);
}

describeOn(['postgres', 'pooler', 'embedded'], 'a webhook', (database) => {
  test('takes a signed, recent delivery once, and again only if it failed', async () => {
    const { app, call } = await serveRoutes(
      { 'POST /hook': hook() },
      { database, sql: PAYMENTS, config: { connectors }, transport: 'db-poll' },
    );
    const [wrong, stale] = ['401 TQL-SEC-4012', '401 TQL-SEC-4013'];
    await expectOutcomes({
      unsigned: [() => call('POST /hook', '{'), wrong],
      'other secret': [delivery(call, 9, { secret: 'other' }), wrong],
      'other bytes': [() => call('POST /hook', '{"n":9}', signed('{"n": 9}')), wrong],
      'short signature': [() => delivery(call, 9)('a', { 'x-tesseraql-signature': 'sha256=' }), wrong],
      'changed timestamp': [() => delivery(call, 9)('a', { 'x-tesseraql-timestamp': String(nowSeconds() + 9) }), wrong],
      old: [delivery(call, 9, { timestamp: nowSeconds() - 400 }), stale],
      ahead: [delivery(call, 9, { timestamp: nowSeconds() + 400 }), stale],
      'no number': [delivery(call, 9, { timestamp: 'now' }), stale],
    });
    await expectEachOnce(call, app);
  });
});

describeOn('postgres', 'a webhook off main', () => {
  test('is marked as done beside its work, and expired marks are removed', async () => {
    const books = await createSchema();
    await books.query(PAYMENTS);
    const config = { connectors, datasources: { books: { url: books.url } } };
    const { app, call } = await serveRoutes({ 'POST /hook': hook({ datasource: 'books' }) }, { config });
    await expectEachOnce(call, books);

    const marks = async (home) => Number((await home.query('select count(*) from tql_webhook_seen'))[0][0]);
    const live = [await marks(app), 4];
    for (const home of [app, books])
      await home.query(
        "insert into tql_webhook_seen select n, null, now() - interval '2 hours' from generate_series(1, 2500) n",
      );
    await startNode(app);
    await until(async () => (await marks(app)) + (await marks(books)) <= live[0] + live[1]);
    expect([await marks(app), await marks(books)]).toEqual(live);
  });

  test('cannot be replayed to another tenant or route', async () => {
    const [acme, globex] = [await createSchema(), await createSchema()];
    for (const tenant of [acme, globex]) await tenant.query(PAYMENTS);
    const tenancy = { enabled: true, datasources: { acme: { url: acme.url }, globex: { url: globex.url } } };
    const { call } = await serveRoutes(
      { 'POST /hook': hook(), 'POST /refund': hook() },
      { config: { connectors }, rootConfig: { tenancy } },
    );
    const payment = delivery(call, 1);
    await expectOutcomes({
      first: [() => payment('a', { 'x-tenant-id': 'acme' }), '200'],
      again: [() => payment('a', { 'x-tenant-id': 'acme' }), SEEN],
      tenant: [() => payment('a', { 'x-tenant-id': 'globex' }), SEEN],
      route: [() => payment('a', { 'x-tenant-id': 'acme' }, 'POST /refund'), SEEN],
      "another tenant's own id": [() => delivery(call, 2)('a', { 'x-tenant-id': 'globex' }), '200'],
    });
    expect([await acme.query('table payments'), await globex.query('table payments')]).toEqual([[['1']], [['2']]]);
  });
});
