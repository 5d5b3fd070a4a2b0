import type { ValueMap } from '../../adapters/values/value.ts';
import type { Services } from '../runs/services.ts';
import { bindRequest, type Request } from './bind-request.ts';
import { homeOf } from './home.ts';
import { Pipeline } from './pipeline.ts';
import type { Route } from './route.ts';
import { failureBehind, routeError } from './route-errors.ts';

const TRIES = 3;

const pipelines = new WeakMap<Route, Pipeline>();

/** Runs a command in a transaction of its own, and returns its context once that has committed. */
export async function runCommand(services: Services, route: Route, request: Request): Promise<ValueMap> {
  const { app, log } = services;
  const pipeline = pipelines.get(route) ?? new Pipeline(route, app.settings.timeoutSeconds);
  pipelines.set(route, pipeline);
  const bound = bindRequest(route, request, log);
  const home = await homeOf(services, route, request.tenant);
  const origin = { app, tenant: request.tenant };

  return home.database.routes.use(async (connection) => {
    for (let tries = 1; ; tries++) {
      const context = { ...bound };
      try {
        const options = { timeoutSeconds: pipeline.timeoutSeconds };
        if (await connection.transaction(options, (tx) => pipeline.run(tx, context, origin, home)))
          services.wakeOutbox();
        return context;
      } catch (error) {
        // It has been rolled back whole, so the caller need not hear of a race that it can win.
        if (failureBehind(error)?.kind !== 'contention' || tries === TRIES) throw routeError(error, route);
      } finally {
        if (pipeline.mayLeaveState) await connection.reset();
      }
    }
  });
}
