import { DatabaseFailure } from '../../adapters/database/failure.ts';
import type { Connection, TransactionOptions } from '../../adapters/database/port.ts';
import { SliceWriter } from '../../adapters/database/write-slice.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import type { Context } from '../routes/bind-request.ts';
import type { Home } from '../routes/home.ts';
import type { Pipeline, RenderedRun } from '../routes/pipeline.ts';
import type { Consumer } from '../routes/route.ts';
import { failureBehind, routeError } from '../routes/route-errors.ts';
import type { Services } from '../runs/services.ts';
import { SLOW_MS } from './pace.ts';
import type { Prepared } from './prepare.ts';

// A long-lived plan may have been made for tables that have changed since.
const WRITER_LIFE_MS = 60_000;

export interface MessageFault {
  readonly prepared: Prepared;
  readonly error: unknown;
}

/** These messages' own statements failed. The first one's error is the cause. */
export class MessagesFailed extends Error {
  readonly faults: readonly MessageFault[];

  constructor(...faults: MessageFault[]) {
    super('messages failed', { cause: faults[0]?.error });
    this.faults = faults;
  }
}

/** The error may well not recur, and so proves nothing against a message. */
export function isTransient(error: unknown): boolean {
  const kind = failureBehind(error)?.kind;
  return kind === 'connection' || kind === 'contention';
}

/** Goes on past a message that fails, to find the others that do. Then it throws, so that nothing is committed. */
async function findFaults(
  messages: readonly Prepared[],
  attempt: (prepared: Prepared) => Promise<void>,
): Promise<void> {
  const faults: MessageFault[] = [];
  const failedKeys = new Set<string>();
  const startedAt = performance.now();
  for (const prepared of messages) {
    const { key } = prepared.message;
    if (key !== undefined && failedKeys.has(key)) continue;
    if (faults.length > 0 && performance.now() - startedAt > SLOW_MS) break;
    try {
      await attempt(prepared);
    } catch (error) {
      if (!(error instanceof MessagesFailed) || isTransient(error.cause)) throw error;
      faults.push(...error.faults);
      if (key !== undefined) failedKeys.add(key);
    }
  }
  if (faults.length > 0) throw new MessagesFailed(...faults);
}

/** Runs a consumer's pipeline for some messages, and commits that with their bookkeeping, or commits nothing. */
export class Applier {
  readonly #services: Services;
  readonly #route: Consumer;
  readonly #pipeline: Pipeline;
  readonly #options: TransactionOptions;
  readonly #writers = new WeakMap<Connection, { writer: SliceWriter; openedAt: number }>();

  constructor(services: Services, route: Consumer, pipeline: Pipeline, label: string) {
    this.#services = services;
    this.#route = route;
    this.#pipeline = pipeline;
    this.#options = { timeoutSeconds: pipeline.timeoutSeconds, label };
  }

  /** Returns how long it took once it had its connection. The wait for that says nothing about these messages. */
  async apply(
    home: Home,
    messages: readonly Prepared[],
    bookkeeping: readonly Statement[],
    expectsFailures: boolean,
  ): Promise<number> {
    let startedAt = 0;
    const main = this.#services.store.records.database;
    const applyAtHome = (alongside: readonly Statement[]): Promise<boolean> =>
      home.database.routes.use(async (connection) => {
        startedAt = performance.now();
        try {
          if (!this.#pipeline.isStraight)
            return await this.#converse(connection, home, messages, alongside, expectsFailures);
          return await (expectsFailures
            ? this.#sendEach(connection, home, messages, alongside)
            : this.#send(connection, home, messages, alongside));
        } finally {
          if (this.#pipeline.mayLeaveState) await connection.reset();
        }
      });
    // Elsewhere, the cursor stays locked meanwhile, so that no other node can get ahead of a slow write.
    const hasEnqueued = await (home.database === main
      ? applyAtHome(bookkeeping)
      : main.routes.use((connection) =>
          connection.transaction(this.#options, async (tx) => {
            await tx.run(bookkeeping);
            return applyAtHome([]);
          }),
        ));
    if (hasEnqueued) this.#services.wakeOutbox(home.away?.tenant);
    return performance.now() - startedAt;
  }

  async #send(
    connection: Connection,
    { database, store }: Home,
    messages: readonly Prepared[],
    bookkeeping: readonly Statement[],
  ): Promise<boolean> {
    const rows = messages.map(({ rendered }) => rendered as RenderedRun);
    const enqueuing = store?.outbox.adding(rows.flatMap((row) => row.messages)) ?? [];
    const open = this.#writers.get(connection) ?? {
      writer: new SliceWriter(connection, { ...this.#options, fold: false, isKept: true }),
      openedAt: performance.now(),
    };
    this.#writers.delete(connection);
    try {
      await open.writer.stage(rows).commit({ allowedSkips: 0, bookkeeping: () => [...bookkeeping, ...enqueuing] });
      // What is prepared on the embedded database outlives its connection.
      if (database.settings.kind === 'server' && performance.now() - open.openedAt < WRITER_LIFE_MS)
        this.#writers.set(connection, open);
      return enqueuing.length > 0;
    } catch (error) {
      throw this.#blamed(error, messages);
    } finally {
      if (!this.#writers.has(connection)) await open.writer.close();
    }
  }

  /** Like `#send`, with a savepoint and a round trip for each message. */
  async #sendEach(
    connection: Connection,
    { store }: Home,
    messages: readonly Prepared[],
    bookkeeping: readonly Statement[],
  ): Promise<boolean> {
    const enqueuing =
      store?.outbox.adding(messages.flatMap(({ rendered }) => (rendered as RenderedRun).messages)) ?? [];
    const sender = connection.sender({ ...this.#options, fold: false });
    try {
      await connection.transaction(this.#options, async (tx) => {
        await tx.run(bookkeeping);
        await findFaults(messages, (prepared) =>
          sender
            .attempt([prepared.rendered as RenderedRun], { checkDeferred: false })
            .catch((error) => Promise.reject(this.#blamed(error, [prepared]))),
        );
        tx.runLast(enqueuing);
      });
      return enqueuing.length > 0;
    } finally {
      await sender.close();
    }
  }

  #blamed(error: unknown, messages: readonly Prepared[]): unknown {
    if (!(error instanceof DatabaseFailure) || error.row === undefined) return error;
    const prepared = messages[error.row] as Prepared;
    return new MessagesFailed({
      prepared,
      error: routeError(error, this.#route, prepared.rendered?.shape.placeOf(error)),
    });
  }

  #converse(
    connection: Connection,
    home: Home,
    messages: readonly Prepared[],
    bookkeeping: readonly Statement[],
    expectsFailures: boolean,
  ): Promise<boolean> {
    const { app } = this.#services;
    return connection.transaction(this.#options, async (tx) => {
      let hasEnqueued = false;
      const run = async (prepared: Prepared): Promise<void> => {
        const origin = { app, tenant: prepared.message.tenant };
        try {
          if (await this.#pipeline.run(tx, { ...(prepared.context as Context) }, origin, home)) hasEnqueued = true;
        } catch (error) {
          throw new MessagesFailed({ prepared, error: routeError(error, this.#route) });
        }
      };
      await tx.run(bookkeeping);
      if (expectsFailures) await findFaults(messages, (prepared) => tx.attempt(() => run(prepared)));
      else for (const prepared of messages) await run(prepared);
      return hasEnqueued;
    });
  }
}
