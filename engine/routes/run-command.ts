import type { Connection, Transaction } from '../../adapters/database/port.ts';
import type { Services } from '../runs/services.ts';
import type { Context } from './bind-request.ts';
import type { Home } from './home.ts';
import type { Pipeline } from './pipeline.ts';
import type { Answer, Endpoint } from './route.ts';
import { failureBehind, routeError } from './route-errors.ts';

const TRIES_AFTER_RACE = 3;

export interface Command {
  readonly route: Endpoint;
  readonly pipeline: Pipeline;
  readonly home: Home;
  readonly tenant: string | undefined;
  readonly bound: Context;
  /** Comes first in the transaction. */
  readonly first?: ((tx: Transaction) => Promise<void>) | undefined;
}

/** A transaction has been rolled back whole, so its caller need not hear of a failure that another try avoids. */
function deservesAnotherTry(error: unknown, tries: number): boolean {
  const failure = failureBehind(error);
  if (failure?.kind === 'contention') return tries < TRIES_AFTER_RACE;
  // A migration may have changed the types that the connection remembers for the binds. Failing makes it forget them.
  return tries === 1 && (failure?.kind === 'other' || (failure?.kind === 'data' && !failure.violation));
}

function warnOfTruncation({ log }: Services, route: Endpoint, context: Context): void {
  for (const { id, work } of route.steps) {
    if (work.kind === 'sql' && work.onOverflow === 'warn' && Object(context.steps)[id].truncated)
      log.warn(`Step '${id}' of ${route.id} kept only its first ${work.maxRows} rows.`);
  }
}

/** Runs a command in a transaction of its own, and returns its answer once that has committed. */
export async function runCommand(services: Services, connection: Connection, command: Command): Promise<Answer> {
  const { route, pipeline, home, tenant, first } = command;
  const origin = { app: services.app, tenant };
  for (let tries = 1; ; tries++) {
    const context = { ...command.bound };
    let hasEnqueued = false;
    try {
      const answer = await connection.transaction({ timeoutSeconds: pipeline.timeoutSeconds }, async (tx) => {
        if (first) await first(tx);
        hasEnqueued = await pipeline.run(tx, context, origin, home);
        // Before the commit, so that a caller who is told of a failure can count on nothing having happened.
        return route.http.respond(context);
      });
      if (hasEnqueued) services.wakeOutbox(home.away?.tenant);
      warnOfTruncation(services, route, context);
      return answer;
    } catch (error) {
      if (!deservesAnotherTry(error, tries)) throw routeError(error, route);
    } finally {
      if (pipeline.mayLeaveState) await connection.reset();
    }
  }
}
