import assert from 'node:assert/strict';
import { Agent, request } from 'node:http';
import { fileURLToPath } from 'node:url';
import { queryServer } from '../support/databases.ts';
import { writeApp } from './bench-app.ts';
import { CHANNELS } from './event-contenders.ts';
import { check, median, whole } from './measure.ts';
import { startNode, startServer } from './servers.ts';

const [REQUESTS, ROUNDS] = [5000, 5];
const CLIENTS = [1, 32];

const FILES = {
  'web/orders/post.yml': {
    version: 'tesseraql/v1',
    id: 'orders.create',
    kind: 'route',
    recipe: 'command-json',
    security: { auth: 'public' },
    input: { id: { required: true }, total: { type: 'number' } },
    sql: { file: 'insert.sql' },
    publish: {
      channel: 'events',
      topic: 'orders',
      key: 'params.id',
      payload: { id: 'params.id', total: 'params.total' },
    },
    response: { json: { status: 201, body: { eventId: 'publish.eventId' } } },
  },
  'web/orders/insert.sql': "insert into orders values (/* params.id */ 'o1', /* params.total */ 1)",
};

let sent = 0;

function post(url, agent) {
  return new Promise((resolve, reject) => {
    request(url, { agent, method: 'POST', headers: { 'content-type': 'application/json' } }, (response) =>
      response.resume().on('end', () => resolve(response.statusCode)),
    )
      .on('error', reject)
      .end(JSON.stringify({ id: `o${++sent}`, total: 12.5 }));
  });
}

async function requestRate({ url }, clients) {
  const agent = new Agent({ keepAlive: true });
  const last = sent + REQUESTS;
  const startedAt = performance.now();
  await Promise.all(
    Array.from({ length: clients }, async () => {
      while (sent < last) assert.equal(await post(`${url}/orders`, agent), 201);
    }),
  );
  agent.destroy();
  return REQUESTS / ((performance.now() - startedAt) / 1000);
}

export async function benchCommands({ url, folder }) {
  await queryServer(
    url,
    'create table orders (id text primary key, total numeric); create table outbox (id uuid primary key, topic text, key text, payload text)',
  );
  writeApp(folder, url, FILES, 'bench', CHANNELS);
  const servers = [
    await startNode(folder),
    await startServer([fileURLToPath(new URL('hand-written-server.js', import.meta.url)), url]),
  ];
  console.log('\nA command that inserts a row and publishes, over HTTP, against a hand-written handler');
  try {
    for (const clients of CLIENTS) {
      const rates = servers.map(() => []);
      // The first round warms both up.
      for (let round = 0; round <= ROUNDS; round++)
        for (const [i, server] of servers.entries()) rates[i].push(await requestRate(server, clients));
      const [ours, theirs] = rates.map((measured) => median(measured.slice(1)));
      check(
        `${clients} at a time: ${whole(ours)} a second against ${whole(theirs)}`,
        `${(ours / theirs).toFixed(2)}×`,
        '0.8×',
        ours >= 0.8 * theirs,
      );
    }
    assert.deepEqual(await queryServer(url, 'select count(*) from orders'), [[String(sent)]]);
    assert.deepEqual(await queryServer(url, 'select count(*) from tql_event'), [[String(sent / 2)]]);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}
