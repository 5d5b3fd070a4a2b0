import { DatabaseFailure } from '../../adapters/database/failure.ts';
import type { Connection, TransactionOptions } from '../../adapters/database/port.ts';
import { SliceWriter } from '../../adapters/database/write-slice.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import type { Context } from '../routes/bind-request.ts';
import type { Home } from '../routes/home.ts';
import type { Pipeline, RenderedRun } from '../routes/pipeline.ts';
import type { Consumer } from '../routes/route.ts';
import { routeError } from '../routes/route-errors.ts';
import type { Services } from '../runs/services.ts';
import type { Prepared } from './prepare.ts';

// A long-lived plan may have been made for tables that have changed since.
const WRITER_LIFE_MS = 60_000;

/** One message's own statements failed. Its error is the cause. */
export class MessageFailed extends Error {
  readonly prepared: Prepared;

  constructor(prepared: Prepared, cause: unknown) {
    super('a message failed', { cause });
    this.prepared = prepared;
  }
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

  async apply(home: Home, messages: readonly Prepared[], bookkeeping: readonly Statement[]): Promise<void> {
    const main = this.#services.store.records.database;
    const applyAtHome = (alongside: readonly Statement[]): Promise<boolean> =>
      home.database.routes.use(async (connection) => {
        try {
          return await (this.#pipeline.isStraight
            ? this.#send(connection, home, messages, alongside)
            : this.#converse(connection, home, messages, alongside));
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
      if (!(error instanceof DatabaseFailure) || error.row === undefined) throw error;
      throw new MessageFailed(
        messages[error.row] as Prepared,
        routeError(error, this.#route, rows[error.row]?.shape.placeOf(error)),
      );
    } finally {
      if (!this.#writers.has(connection)) await open.writer.close();
    }
  }

  #converse(
    connection: Connection,
    home: Home,
    messages: readonly Prepared[],
    bookkeeping: readonly Statement[],
  ): Promise<boolean> {
    const { app } = this.#services;
    return connection.transaction(this.#options, async (tx) => {
      await tx.run(bookkeeping);
      let hasEnqueued = false;
      for (const prepared of messages) {
        try {
          if (
            await this.#pipeline.run(
              tx,
              { ...(prepared.context as Context) },
              { app, tenant: prepared.message.tenant },
              home,
            )
          )
            hasEnqueued = true;
        } catch (error) {
          throw new MessageFailed(prepared, routeError(error, this.#route));
        }
      }
      return hasEnqueued;
    });
  }
}
