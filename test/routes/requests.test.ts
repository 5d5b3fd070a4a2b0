import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { echo, expectOutcomes, serveRoutes } from './support.ts';

const nested = (depth) => `{"meta": ${'{"a":'.repeat(depth - 1)}1${'}'.repeat(depth)}`;

const ROUTES = {
  'POST /shops/{shop}/items/{id}': echo('params', {
    input: {
      id: { type: 'integer' },
      shop: {},
      name: {},
      region: {},
      priority: { default: 'normal' },
      tags: { type: 'array' },
    },
  }),
  'POST /strict': echo('params', { input: { name: { maxLength: 5 }, role: { writable: false, default: 'user' } } }),
  'POST /lenient': echo(
    { params: 'params', role: 'body.role', extra: 'body.extra' },
    {
      input: { role: { writable: false, default: 'user' } },
      inputPolicy: { unknownFields: 'ignore', readOnlyFieldBehavior: 'warn' },
    },
  ),
  'POST /values': {
    input: {
      big: { type: 'integer' },
      amount: { type: 'number' },
      meta: { type: 'object' },
      at: { type: 'datetime' },
      name: {},
    },
    sql: {
      mode: 'query',
      text: `select /* params.big */ 1 + 1 as big, /* params.amount */ 1.0 as amount, cast(/* params.meta */ '{}' as jsonb) as meta,
        cast(/* params.at */ '2027-01-01' as timestamp) at time zone 'Asia/Tokyo' as at, cast(/* params.name */ 'a' as text) as name`,
    },
    response: { json: { body: { row: 'sql.first', inner: 'params.meta.n' } } },
  },
  'GET /': echo("'root'"),
  'GET /bücher': echo(1),
  'POST /orders:cancel': echo("'cancelled'"),
};

describeOn('postgres', 'a request', () => {
  test('gives each input from its path, body, query string or headers, and no more than the route declares', async () => {
    const { call, node } = await serveRoutes(ROUTES);
    const headers = { name: 'header', region: Buffer.from('Süd').toString('latin1'), priority: 'u=1, i' };
    const address = 'POST /shops/caf%C3%A9%2F1/items/7';
    expect((await call(`${address}?id=9&name=query&tags=a&tags=b`, { id: 8, name: 'body' }, headers)).json).toEqual({
      id: 7,
      shop: 'café/1',
      name: 'body',
      region: 'Süd',
      priority: 'normal',
      tags: ['a', 'b'],
    });
    expect((await call(`${address}?name=a+b&tags=a`, undefined, headers)).json).toMatchObject({
      name: 'a b',
      tags: ['a'],
    });

    expect((await call('POST /strict?role=admin', {}, { role: 'admin' })).json).toEqual({ name: null, role: 'user' });
    expect((await call('POST /strict', { name: 'too long' })).json).toEqual({
      error: {
        code: 'TQL-FIELD-2001',
        message: 'Bad Request',
        details: {
          fields: [
            {
              field: 'name',
              code: 'maxLength',
              messageKey: 'tql.input.maxLength',
              message: expect.stringContaining('at most 5'),
            },
          ],
        },
      },
    });
    await expectOutcomes({
      undeclared: [() => call('POST /strict', { isAdmin: true }), '400 TQL-FIELD-2002'],
      'not writable': [() => call('POST /strict', { role: 'admin' }), '400 TQL-FIELD-2002'],
      'not an object': [() => call('POST /strict', []), '400 TQL-FIELD-2002'],
      'object for text': [() => call('POST /strict', { name: {} }), '400 TQL-FIELD-2001'],
      'list for an object': [() => call('POST /values', { meta: [] }), '400 TQL-FIELD-2001'],
      repeated: [() => call('POST /strict?name=a&name=b'), '400 TQL-FIELD-2001'],
      'bad path value': [() => call('POST /shops/a/items/x'), '400 TQL-FIELD-2001'],
      'empty path value': [() => call('POST /shops/a/items/'), '404 TQL-ROUTE-7004'],
      'other method': [() => call('PUT /strict', {}), '404 TQL-ROUTE-7004'],
      HEAD: [() => call('HEAD /'), '404'],
      root: [() => call('GET /'), '200'],
      'folder beyond ASCII': [() => call('GET /b%C3%BCcher'), '200'],
      colon: [() => call('POST /orders:cancel'), '200'],
      'colon is no parameter': [() => call('POST /orders:other'), '404 TQL-ROUTE-7004'],
    });
    expect((await call('POST /lenient', { role: 'admin', extra: 1 })).json).toEqual({
      params: { role: 'user' },
      role: null,
      extra: 1,
    });
    await expect.poll(() => node.stdout).toContain("was sent 'role', which is not writable");
  });

  test('keeps its values exact, and is refused if it cannot', async () => {
    const { call, node } = await serveRoutes(ROUTES);
    const sent =
      '\uFEFF{"big": 9007199254740993, "amount": 0.10000000000000000010, "meta": {"n": 12345678901234567890.10}, "at": "2027-01-31T09:00:00.000001", "name": "\\ud83d\\ude00"}';
    expect((await call('POST /values', sent)).text).toBe(
      '{"row":{"big":9007199254740994,"amount":0.10000000000000000010,"meta":{"n": 12345678901234567890.10},"at":"2027-01-31T00:00:00.000001Z","name":"😀"},"inner":12345678901234567890.10}',
    );
    const malformed = (body, query = '') => [() => call(`POST /values${query}`, body), '400 TQL-ROUTE-7001'];
    const ofSize = (bytes) => `{"name":"${'x'.repeat(bytes - 11)}"}`;
    await expectOutcomes({
      'cut short': malformed('{"name": '),
      'trailing text': malformed('{} {}'),
      'as deep as may be': [() => call('POST /values', nested(64)), '200'],
      'too deep': malformed(nested(65)),
      'far too deep': malformed('['.repeat(1_000_000)),
      'bad UTF-8': malformed(Buffer.from('{"name": "caf\xe9"}', 'latin1')),
      proto: malformed('{"meta": {"__proto__": {"a": 1}}}'),
      'escaped proto': malformed('{"meta": {"\\u005f_proto__": 1}}'),
      NUL: malformed('{"name": "a\\u0000"}'),
      'raw NUL': malformed('{"name": "a\0"}'),
      'NUL in a key': malformed('{"meta": {"\\u0000": 1}}'),
      'lone surrogate': malformed('{"meta": {"a": ["\\ud83d"]}}'),
      'NUL in the query': malformed(undefined, '?name=%00'),
      'NUL in JSON in the query': malformed(undefined, `?meta=${encodeURIComponent('{"a":"\\u0000"}')}`),
      'bad UTF-8 in the query': malformed(undefined, '?name=caf%E9'),
      'bad UTF-8 in a header': [() => call('POST /values', {}, { name: 'caf\xe9' }), '400 TQL-ROUTE-7001'],
      'NUL in the path': [() => call('POST /shops/%00/items/1'), '400 TQL-ROUTE-7001'],
      'bad UTF-8 in the path': [() => call('POST /shops/%E9/items/1'), '400 TQL-ROUTE-7001'],
      'huge exponent': [() => call('POST /values', '{"amount": 1e999999999}'), '400 TQL-FIELD-2001'],
      form: [() => call('POST /values', '{}', { 'content-type': 'text/plain' }), '415 TQL-ROUTE-7003'],
      'JSON with a charset': [
        () => call('POST /values', '{}', { 'content-type': 'application/json; charset=UTF-8' }),
        '200',
      ],
      'as large as may be': [() => call('POST /values', ofSize(2 ** 20)), '200'],
      'too large': [() => call('POST /values', ofSize(2 ** 20 + 1)), '413 TQL-ROUTE-7002'],
    });
    expect(node.logs().filter(({ level }) => level > 30)).toEqual([]);
  });
});
