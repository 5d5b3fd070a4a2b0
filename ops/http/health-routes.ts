import type { FastifyPluginAsync } from 'fastify';
import type { Health, Runtime } from '../../engine/operations.ts';

const WORST_FIRST: readonly Health[] = ['DOWN', 'WARN', 'UP'];

/** Liveness and readiness, for a process that serves these apps. They need no token, and disclose only a status. */
export const healthRoutes: FastifyPluginAsync<{ runtimes: readonly Runtime[] }> = async (server, { runtimes }) => {
  server.get('/_tesseraql/health/live', async () => ({ status: 'UP' }));
  for (const path of ['/_tesseraql/health', '/_tesseraql/health/ready']) {
    server.get(path, async (_, reply) => {
      const healths = await Promise.all(runtimes.map(({ node }) => node.health()));
      const status = WORST_FIRST.find((health) => healths.includes(health));
      return reply.code(status === 'DOWN' ? 503 : 200).send({ status });
    });
  }
};
