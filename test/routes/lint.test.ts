import { expect, test } from 'vitest';
import { lint, load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';
import { consumerFiles } from '../support/events.ts';
import { JWT, routeFiles } from './support.ts';

const PUBLISH = { channel: 'events', topic: 'orders' };
const BEARER = { security: { auth: 'bearer', policy: 'write' } };
const CONFIG = {
  messaging: { channels: { events: {} } },
  datasources: { books: { url: 'postgres://localhost/books' } },
  security: { jwt: JWT, policies: { write: { anyOf: [{ role: 'clerk' }] } } },
  connectors: { webhooks: { bank: { secret: 's' } } },
};

const command = (document, address = 'POST /a') => ({ files: routeFiles(address, { sql: 'select 1', ...document }) });
const steps = (...list) => command({ sql: undefined, steps: list });
const step = (id, arm) => ({ id, sql: { text: 'select 1', ...arm } });
const webhook = (document) => command({ recipe: 'webhook', webhook: { provider: 'bank' }, ...document });
const consumer = (document) => ({ files: JSON.parse(JSON.stringify(consumerFiles('billing', document))) });
const secured = (security, document = BEARER) => ({
  ...command(document),
  config: { security: { ...CONFIG.security, ...security } },
});
const withJwt = (jwt) => secured({ jwt: JSON.parse(JSON.stringify({ ...JWT, ...jwt })) });
const rs256 = (keys) => withJwt({ algorithm: 'RS256', secret: undefined, ...keys });
const tenanted = (tenancy, document) => ({
  ...command(document),
  rootConfig: { tenancy: { enabled: true, ...tenancy } },
});

const create = ({ config, ...options }) => createApp({ config: { ...CONFIG, ...config }, ...options });
const codesIn = (app) => [...new Set(lint(app).map((finding) => finding.replace(/: .*/s, '')))];

test.each([
  ['YAML-1002', 'a misspelt recipe', command({ recipe: 'comand-json' })],
  ['YAML-1009', 'a consumer without a topic', consumer({ consume: { topic: undefined } })],
  ['YAML-1009', 'a consumer without SQL', consumer({ sql: undefined })],
  ['YAML-1010', 'consume on a command', command({ consume: PUBLISH })],
  ['YAML-1010', 'a response on a consumer', consumer({ response: { json: {} } })],
  ['YAML-1010', 'a command under consume/', consumer({ recipe: 'command-json' })],
  ['YAML-1010', 'a consumer under web/', command({ recipe: 'queue-consume' })],
  ['YAML-1036', 'publishing off main', command({ datasource: 'books', publish: PUBLISH })],
  [
    'YAML-1036',
    'a sequence off main',
    command({ datasource: 'books', sql: undefined, steps: [{ id: 'n', sequence: 'a' }] }),
  ],
  ['YAML-1037', 'a step on another datasource', steps(step('a', { datasource: 'books' }))],
  ['YAML-1043', 'a misspelt guard', command({ security: { auth: 'bearer', polcy: 'write' } })],
  ['YAML-1051', 'sources on a consumer', consumer({ sources: {} })],
  ['YAML-1056', 'a webhook without SQL', webhook({ sql: undefined })],
  [
    'YAML-1406',
    "another app's permission",
    secured({ policies: { write: { anyOf: [{ permission: 'shop.write' }] } } }),
  ],
  ['YAML-7001', 'a policy with an unread condition', secured({ policies: { write: { anyOf: [], allOf: [] } } })],
  [
    'YAML-7001',
    'a default with a misspelt key',
    secured({ defaults: { routes: [{ match: '/*', polcy: 'write' }] } }, { security: { auth: 'bearer' } }),
  ],
  ['YAML-7003', 'two steps with one id', steps(step('a'), step('a'))],
  ...['browser', 'api-key', 'mtls'].map((auth) => ['YAML-7004', `auth: ${auth}`, command({ security: { auth } })]),
  ['APP-4205', 'a file that is no method', command({}, 'SEND /a')],
  ['APP-4205', 'a parameter inside a folder name', command({}, 'POST /a-{id}')],
  ['FIELD-2009', 'enrich on a step', steps({ ...step('a'), enrich: {} })],
  ['FIELD-2010', 'publishing without a topic', command({ publish: { channel: 'events' } })],
  ['ROUTE-3102', 'a command without SQL', command({ sql: undefined })],
  ['ROUTE-3102', 'a reference to a later step', steps(step('a', { params: { n: 'steps.b.affectedRows' } }), step('b'))],
  ['ROUTE-3102', 'keys on a query', steps(step('a', { mode: 'query', keys: ['id'] }))],
  ['ROUTE-3102', 'a bind called audit', steps(step('a', { params: { audit: 'audit.now' } }))],
  ['ROUTE-7005', 'a reserved path', command({}, 'GET /_tesseraql/health')],
  ['SQL-7001', 'a response that reads nothing', command({ response: { json: { body: { state: 'queued' } } } })],
  ['SQL-7003', 'a commit', command({ sql: 'select 1; commit' })],
  ['SEC-4040', 'no key', rs256({})],
  ['SEC-4040', 'keys over plain HTTP', rs256({ jwksUri: 'http://idp.test/keys' })],
  ['SEC-4041', 'two keys', rs256({ publicKey: 'a', jwksUri: 'https://idp.test' })],
  ['SEC-4042', 'a secret for RS256', withJwt({ algorithm: 'RS256' })],
  ['SEC-4042', 'a key that is none', rs256({ publicKey: 'a' })],
  ['SEC-4043', 'another algorithm', withJwt({ algorithm: 'none' })],
  ['SEC-4047', 'no JWT settings', secured({ jwt: null })],
  ['SEC-4048', 'no audience', withJwt({ audience: undefined })],
  ['SEC-4082', 'a webhook without a provider', webhook({ webhook: undefined })],
  ['SEC-4083', 'an unknown provider', webhook({ webhook: { provider: 'bnak' } })],
  ['SEC-4090', 'consuming an unknown channel', consumer({ consume: { channel: 'other' } })],
  ['SEC-4091', 'publishing to an unknown channel', command({ publish: { ...PUBLISH, channel: 'other' } })],
  ['SEC-4136', 'principal in a consumer', consumer({ text: "select /* principal.subject */ 'a'" })],
  ['SEC-4136', 'principal in a webhook', webhook({ sql: "select /* principal.subject */ 'a'" })],
  ['SEC-4136', 'principal in a public response', command({ response: { json: { body: 'principal.subject' } } })],
  ['SEC-7001', 'no security', command({ security: undefined })],
  [
    'SEC-7001',
    'a default for other paths',
    secured({ defaults: { routes: [{ match: '/a/*', auth: 'public' }] } }, { security: undefined }),
  ],
  [
    'SEC-7001',
    'a policy under a public default',
    secured({ defaults: { routes: [{ match: '/**', auth: 'public' }] } }, { security: { policy: 'write' } }),
  ],
  ['TENANT-4001', 'tenant.id without tenancy', command({ sql: "select /* tenant.id */ 'a'" })],
  [
    'TENANT-4001',
    'a claimed tenant without a token',
    tenanted({ mode: 'schema-per-tenant', resolver: { type: 'claim' } }),
  ],
])('TQL-%s blocks a route with %s', async (code, _, fixture) => {
  const app = await create(fixture);
  expect(codesIn(app)).toEqual([`error TQL-${code}`]);
  expect(load(app).routes.runnable).toEqual([]);
});

test.each([
  [
    ['warning TQL-SQL-2104'],
    'expect and no version',
    command({ sql: { text: 'update a set n = 1 where id = 1', expect: { rowCount: 1 } } }),
  ],
  [['warning TQL-SQL-2105'], 'a version and no expect', command({ sql: 'update a set n = 1 where version = 1' })],
  [['error TQL-SEC-4030'], 'an undeclared policy', command({ security: { auth: 'bearer', policy: 'wirte' } })],
  [['warning TQL-SEC-4049'], 'no policy', command({ security: { auth: 'bearer' } })],
  [['warning TQL-SEC-7003'], 'a short secret', withJwt({ secret: 'short' })],
  [['warning TQL-TENANT-3001'], 'shared tables and no tenant', tenanted({})],
  [[], 'shared tables and a tenant', tenanted({}, { sql: "select /* tenant.id */ 'a'" })],
  [[], 'a caller', command({ ...BEARER, sql: "select /* principal.subject */ 'a'" })],
  [[], 'a signature', webhook()],
  [[], 'a subscription', consumer()],
])('lint says %j of a route with %s, which is served', async (expected, _, fixture) => {
  const app = await create(fixture);
  expect(codesIn(app)).toEqual(expected);
  expect(load(app).routes.runnable).toHaveLength(1);
});

test.each([
  ['YAML-1106', { messaging: { channels: { events: 'pg-notify' } } }],
  ['YAML-1106', { messaging: { channels: { events: { transport: 'kafka' } } } }],
  ['YAML-1043', { security: { jwt: { ...JWT, isuer: 'idp' } } }],
])('TQL-%s refuses the settings %j', async (code, config) => {
  expect(codesIn(await create({ config }))).toEqual([`error TQL-${code}`]);
});

test('lint needs no secret, though a route is not served without it', async () => {
  const app = await create(withJwt({ secret: '${secret.env.JWT_SECRET}' }));
  expect([lint(app), load(app).routes.runnable]).toEqual([[], []]);
});
