import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { decodeJwt, UnsecuredJWT } from 'jose';
import { expect, onTestFinished, test } from 'vitest';
import { createApp, describeOn } from '../support/app.ts';
import { bearer, echo, expectOutcomes, JWT, nowSeconds, serveRoutes } from './support.ts';

const ME = {
  'GET /me': {
    security: { auth: 'bearer' },
    sql: { mode: 'query', text: "select cast(/* audit.user */ 'a' as text) as who" },
    response: {
      json: {
        body: {
          who: 'sql.first.who',
          roles: 'principal.roles',
          tenant: 'principal.tenantId',
          desk: 'principal.claim.desk',
        },
      },
    },
  },
};
const rsaPair = () => generateKeyPairSync('rsa', { modulusLength: 2048 });

describeOn('postgres', 'a bearer route', () => {
  test('takes only a good token that meets its policy', async () => {
    const anyOf = [{ role: 'clerk' }, { permission: 'ledger.write' }, { claim: { name: 'desk', value: 7 } }];
    const { app, call } = await serveRoutes(
      {
        ...ME,
        'GET /api/orders/{id}': echo(true, { security: undefined }),
        'GET /api/status': echo(true),
        'GET /typo': echo(true, { security: { auth: 'bearer', policy: 'wirte' } }),
      },
      {
        config: {
          security: {
            jwt: { ...JWT, audience: ['ledger', 'books'], issuer: 'idp', clockSkew: '1m', permissionsClaim: 'scope' },
            policies: { write: { anyOf } },
            defaults: {
              routes: [
                { match: '/api/**', auth: 'bearer', policy: 'write' },
                { match: '/**', auth: 'public' },
              ],
            },
          },
        },
      },
    );
    const send =
      (claims, address = 'GET /me', options = {}) =>
      async () =>
        call(address, undefined, await bearer({ iss: 'idp', ...claims }, options));
    const [bad, forbidden, orders] = ['401 TQL-SEC-4011', '403 TQL-SEC-4031', 'GET /api/orders/1'];
    const unsigned = new UnsecuredJWT({ iss: 'idp', aud: 'ledger', exp: nowSeconds() + 60 }).encode();
    await expectOutcomes({
      none: [() => call('GET /me'), bad],
      malformed: [() => call('GET /me', undefined, { authorization: 'Bearer a.b.c' }), bad],
      unsigned: [() => call('GET /me', undefined, { authorization: `Bearer ${unsigned}` }), bad],
      'other secret': [send({}, 'GET /me', { key: Buffer.from('another') }), bad],
      'other algorithm': [send({}, 'GET /me', { alg: 'HS512' }), bad],
      'other issuer': [send({ iss: 'other' }), bad],
      expired: [send({ exp: nowSeconds() - 90 }), bad],
      early: [send({ nbf: nowSeconds() + 600 }), bad],
      'within the skew': [send({ exp: nowSeconds() - 1, nbf: nowSeconds() + 30 }), '200'],
      'other audience': [send({ aud: 'shop' }), '401 TQL-SEC-4143'],
      'no audience': [send({ aud: undefined }), '401 TQL-SEC-4143'],
      'one audience of several': [send({ aud: ['shop', 'books'] }), '200'],
      endless: [send({ exp: undefined }), '401 TQL-SEC-4144'],
      'default auth': [() => call(orders), bad],
      'default policy': [
        send({ roles: ['guest'], scope: 'ledger.writer', permissions: ['ledger.write'] }, orders),
        forbidden,
      ],
      role: [send({ roles: ['guest', 'clerk'] }, orders), '200'],
      permission: [send({ scope: 'openid ledger.write' }, orders), '200'],
      claim: [send({ desk: [6, 7] }, orders), '200'],
      'public under a default': [() => call('GET /api/status'), '200'],
      'undeclared policy': [send({ roles: ['clerk'] }, 'GET /typo'), forbidden],
    });
    const refused = await call('GET /me');
    expect([refused.text, refused.headers.get('www-authenticate')]).toEqual([
      '{"error":{"code":"TQL-SEC-4011","message":"Unauthorized"}}',
      'Bearer',
    ]);
    expect((await send({ preferred_username: 'ann' })()).json.who).toBe('ann');

    const { stdout } = await app.cli(
      'token --subject bob --permission ledger.write --role a --role b --tenant acme --claim desk=9',
    );
    const minted = { authorization: `Bearer ${stdout.trim()}` };
    expect((await call('GET /me', undefined, minted)).json).toEqual({
      who: 'bob',
      roles: ['a', 'b'],
      tenant: 'acme',
      desk: '9',
    });
    expect((await call(orders, undefined, minted)).outcome).toBe('200');
  });

  test('checks RS256 by a public key, which cannot stand in for a secret', async () => {
    const { publicKey, privateKey } = rsaPair();
    const pem = publicKey.export({ type: 'spki', format: 'pem' });
    const jwt = { algorithm: 'RS256', publicKey: pem, audience: 'ledger', requireExpiration: false };
    const { app, call } = await serveRoutes(ME, { config: { security: { jwt } } });
    const outcome = async (options) =>
      (await call('GET /me', undefined, await bearer({ exp: undefined }, options))).outcome;
    expect(await outcome({ alg: 'RS256', key: privateKey })).toBe('200');
    expect(await outcome({ alg: 'RS256', key: rsaPair().privateKey })).toBe('401 TQL-SEC-4011');
    expect(await outcome({ key: Buffer.from(pem) })).toBe('401 TQL-SEC-4011');
    expect(await app.cli('token --subject a')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('TQL-SEC-4042'),
    });
  });

  test('follows a key set as it rotates, and tells its outage from a bad token', async () => {
    const pairs = { a: rsaPair(), b: rsaPair() };
    let published = null;
    let fetches = 0;
    const issuer = createServer((_, response) => {
      fetches += 1;
      const keys = published?.map((kid) => ({ ...pairs[kid].publicKey.export({ format: 'jwk' }), kid }));
      response.writeHead(keys ? 200 : 500).end(JSON.stringify({ keys }));
    }).listen(0, '127.0.0.1');
    await once(issuer, 'listening');
    onTestFinished(() => issuer.close().closeAllConnections());
    const jwksUri = `http://127.0.0.1:${issuer.address().port}/keys`;
    const jwt = { algorithm: 'RS256', jwksUri, audience: 'ledger', jwks: { refreshFloor: '0' } };
    const { call } = await serveRoutes(ME, { config: { security: { jwt } } });
    const outcome = async (kid) =>
      (await call('GET /me', undefined, await bearer({}, { alg: 'RS256', kid, key: pairs[kid].privateKey }))).outcome;

    expect(await outcome('a')).toBe('503 TQL-SEC-7002');
    published = ['a'];
    expect([await outcome('a'), await outcome('a'), fetches]).toEqual(['200', '200', 2]);
    expect(await outcome('b')).toBe('401 TQL-SEC-4011');
    published = ['b'];
    expect([await outcome('b'), await outcome('a')]).toEqual(['200', '401 TQL-SEC-4011']);
  });
});

test('daybook token needs no database, and refuses what would not work', async () => {
  const datasources = { main: { url: 'postgres://${NO_SUCH_VARIABLE}/ledger' } };
  const app = await createApp({ config: { datasources, security: { jwt: JWT } } });
  const { token, expiresAt } = JSON.parse((await app.cli('token --subject ann --ttl 10m --json')).stdout);
  const { iat, ...claims } = decodeJwt(token);
  expect(claims).toEqual({ sub: 'ann', aud: 'ledger', exp: iat + 600 });
  expect(Date.parse(expiresAt)).toBe(claims.exp * 1000);
  for (const [flags, code] of [
    ['--ttl soon', 'TQL-YAML-1301'],
    ['--claim exp=1', 'TQL-YAML-7001'],
  ])
    expect(await app.cli(`token --subject ann ${flags}`)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(code),
    });
});
