// What a team would write instead of a route: the order and its outbox row, in one transaction.
import { randomUUID } from 'node:crypto';
import Fastify from 'fastify';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.argv[2], max: 10 });
const server = Fastify();

server.post('/orders', async ({ body: { id, total } }, reply) => {
  const eventId = randomUUID();
  const client = await pool.connect();
  try {
    await client.query('begin');
    await client.query({ name: 'order', text: 'insert into orders values ($1, $2)', values: [id, total] });
    await client.query({
      name: 'event',
      text: "insert into outbox values ($1, 'orders', $2, $3)",
      values: [eventId, id, JSON.stringify({ id, total })],
    });
    await client.query('commit');
  } catch (error) {
    await client.query('rollback');
    throw error;
  } finally {
    client.release();
  }
  return reply.code(201).send({ eventId });
});

console.log(JSON.stringify({ url: await server.listen({ host: '127.0.0.1', port: 0 }) }));
