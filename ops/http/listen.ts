import Fastify, { type FastifyInstance } from 'fastify';
import { DaybookError } from '../../engine/index.ts';
import { codes, type Runtime, type ServerSettings } from '../../engine/operations.ts';
import { healthRoutes } from './health-routes.ts';

export async function listen(
  runtimes: readonly Runtime[],
  { address, port, basePath }: ServerSettings,
): Promise<{ server: FastifyInstance; url: string }> {
  const server = Fastify({ forceCloseConnections: true });
  await server.register(healthRoutes, { runtimes, prefix: basePath });
  try {
    return { server, url: (await server.listen({ host: address, port })) + basePath };
  } catch (cause) {
    const text = `Cannot listen on ${address}:${port}: ${(cause as Error).message}. Choose another with --port, or server.port and server.address.`;
    throw new DaybookError(codes.cannotListen, text, { cause });
  }
}
