import type { FastifyPluginAsync } from 'fastify';
import { MAX_BODY_BYTES, type Runtime } from '../../engine/operations.ts';
import { send, sendNotFound } from './answers.ts';

const NO_BODY = new Uint8Array();

/** The router reads a single colon as the start of a parameter. */
function routerPath(path: string): string {
  let i = 0;
  return path.replaceAll(':', '::').replace(/\{[^}]+\}/g, () => `:p${i++}`);
}

/** An app's commands and webhooks. */
export const appRoutes: FastifyPluginAsync<{ runtime: Runtime }> = async (server, { runtime }) => {
  // A signature is over the bytes, and JSON.parse would round numbers.
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body));

  for (const route of runtime.app.routes.endpoints) {
    server.route<{ Params: Record<string, string>; Body: Buffer | undefined }>({
      method: route.http.method,
      url: routerPath(route.http.path),
      bodyLimit: MAX_BODY_BYTES,
      // HEAD must not run a command.
      exposeHeadRoute: false,
      handler({ params, url, headers, body = NO_BODY }, reply) {
        const parameters = Object.values(params);
        if (parameters.includes('')) return sendNotFound(reply);
        const mark = url.indexOf('?');
        runtime.answer(route, { parameters, query: mark < 0 ? '' : url.slice(mark + 1), headers, body }).then(
          (answer) => send(reply, answer),
          (error) => reply.send(error),
        );
      },
    });
  }
};
