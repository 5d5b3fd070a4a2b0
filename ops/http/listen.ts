import { EventEmitter, once } from 'node:events';
import Fastify, { type FastifyError, type FastifyInstance } from 'fastify';
import { DaybookError } from '../../engine/index.ts';
import { codes, type Runtime, readBasePath, type ServerSettings } from '../../engine/operations.ts';
import { answerOfFault, send, sendNotFound } from './answers.ts';
import { appRoutes } from './app-routes.ts';
import { healthRoutes } from './health-routes.ts';

const UPLOAD_LIMIT_MS = 60_000;
const LAST_ANSWERS_MS = 5000;
const MAX_PARAMETER_LENGTH = 2000;

/** Closing cuts every connection, so it first gives the answers that are on their way a moment to leave. */
function finishAnswersOnClose(server: FastifyInstance): void {
  const events = new EventEmitter();
  let open = 0;
  const onClosed = (): unknown => --open === 0 && events.emit('idle');
  server.addHook('onRequest', (_, reply, done) => {
    open += 1;
    reply.raw.on('close', onClosed);
    done();
  });
  server.addHook('preClose', async () => {
    if (open > 0) await once(events, 'idle', { signal: AbortSignal.timeout(LAST_ANSWERS_MS) }).catch(() => {});
  });
}

export async function listen(
  runtimes: readonly Runtime[],
  { address, port, basePath }: ServerSettings,
  logError: (message: string) => void,
): Promise<{ server: FastifyInstance; url: string }> {
  const server = Fastify({
    forceCloseConnections: true,
    return503OnClosing: false,
    requestTimeout: UPLOAD_LIMIT_MS,
    routerOptions: { maxParamLength: MAX_PARAMETER_LENGTH },
    frameworkErrors: (error, _, reply) => send(reply, answerOfFault(error)),
  });
  server.setNotFoundHandler((_, reply) => sendNotFound(reply));
  server.setErrorHandler((error: FastifyError, { method, routeOptions }, reply) => {
    const answer = answerOfFault(error);
    if (answer.status === 500) logError(`${method} ${routeOptions.url} answered 500. ${error.stack}`);
    send(reply, answer);
  });
  finishAnswersOnClose(server);
  await server.register(healthRoutes, { runtimes, prefix: basePath });
  for (const runtime of runtimes)
    await server.register(appRoutes, { runtime, prefix: readBasePath(runtime.app.config) });
  try {
    return { server, url: (await server.listen({ host: address, port })) + basePath };
  } catch (cause) {
    const text = `Cannot listen on ${address}:${port}: ${(cause as Error).message}. Choose another with --port, or server.port and server.address.`;
    throw new DaybookError(codes.cannotListen, text, { cause });
  }
}
