import type pg from 'pg';
import { serialize } from 'pg-protocol';
import type { DatabaseFailure } from '../database/failure.ts';
import type { Result } from '../database/port.ts';
import type { Cell, Column } from '../values/value.ts';
import { toFailure } from './classify-error.ts';
import type { Flight } from './flight.ts';
import { typeOfId } from './type-ids.ts';

const SYNC = serialize.sync();
const CHANGED_ROWS = /^(?:INSERT \d+|UPDATE|DELETE|MERGE|COPY) (\d+)$/;

export interface Answer {
  /** One for each statement that finished, unless results were not wanted. */
  readonly results: Result[];
  /** How many statements finished. After a failure the server runs nothing more of what was sent. */
  readonly finished: number;
  readonly failure?: DatabaseFailure;
}

export interface SendOptions {
  /** Rows to keep of each result; the rest are dropped as they arrive. */
  readonly keepRows?: number;
  readonly countOnly?: boolean;
  /** Leaves at once, behind the one exchange that is under way, instead of waiting for its answer. */
  readonly isAhead?: boolean;
}

/** Sends flights over a connected `pg` client, through its interface for custom queries. Values stay text. */
export class Wire {
  isBroken = false;
  /** The types that the server gave the binds of the last statement that was described. */
  describedTypeIds: readonly number[] = [];
  readonly client: pg.Client;
  #opening: Flight | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(client: pg.Client) {
    this.client = client;
    const markBroken = (): void => {
      this.isBroken = true;
    };
    // Without a listener, losing the connection would be an uncaught exception.
    client.on('error', markBroken).on('end', markBroken);
    client.connection.on('parameterDescription', (message: { dataTypeIDs: number[] }) => {
      this.describedTypeIds = message.dataTypeIDs;
    });
  }

  get isInTransaction(): boolean {
    return this.#opening !== undefined || this.client.getTransactionStatus() !== 'I';
  }

  /** The next statement would fail, and COMMIT would roll back and report success. */
  get isAborted(): boolean {
    return this.#opening === undefined && this.client.getTransactionStatus() !== 'T';
  }

  /** Lets a flight that starts a transaction leave with whatever is sent next. Its results are left out of that answer. */
  open(opening: Flight): void {
    this.#opening = opening;
  }

  send(flights: readonly Flight[], options: SendOptions = {}): Promise<Answer> {
    const opening = this.#opening;
    this.#opening = undefined;
    const exchange = (): Promise<Answer> =>
      this.#exchange(opening ? [opening, ...flights] : flights, options, opening?.executions);
    const answer = options.isAhead ? exchange() : this.#last.then(exchange);
    this.#last = answer;
    return answer;
  }

  /** The results of a flight, or its failure thrown. */
  async results(flight: Flight, options?: SendOptions): Promise<Result[]> {
    const { results, failure } = await this.send([flight], options);
    if (failure) throw failure;
    return results;
  }

  async close(): Promise<void> {
    this.isBroken = true;
    // A peer that has stopped answering would never acknowledge the goodbye.
    const timer = setTimeout(() => this.client.connection.stream.destroy(), 1000);
    await this.client.end();
    clearTimeout(timer);
  }

  #exchange(
    flights: readonly Flight[],
    { keepRows = Infinity, countOnly = false, isAhead }: SendOptions,
    unreported = 0,
  ): Promise<Answer> {
    return new Promise((resolve) => {
      const results: Result[] = [];
      let finished = -unreported;
      let columns: Column[] = [];
      let rows: Cell[][] = [];
      const finish = (message?: { text: string }): void => {
        finished += 1;
        if (countOnly || finished <= 0) return;
        results.push({ columns, rows, changedRows: Number(CHANGED_ROWS.exec(message?.text ?? '')?.[1] ?? 0) });
        columns = [];
        rows = [];
      };
      const write = (): void => {
        const { stream } = this.client.connection;
        stream.cork();
        for (const flight of flights) stream.write(flight.bytes);
        stream.write(SYNC);
        stream.uncork();
      };
      if (isAhead) write();
      // The driver hands a query its answer once the one before has had its own.
      const query = {
        submit: isAhead ? (): void => {} : write,
        handleRowDescription: ({ fields }: { fields: pg.FieldDef[] }): void => {
          columns = fields.map(({ name, dataTypeID }) => ({ name, type: typeOfId(dataTypeID) }));
        },
        handleDataRow: ({ fields }: { fields: Cell[] }): void => {
          if (!countOnly && rows.length < keepRows) rows.push(fields);
        },
        handleCommandComplete: finish,
        handlePortalSuspended: (): void => finish(),
        handleEmptyQuery: (): void => finish(),
        handleReadyForQuery: (): void => resolve({ results, finished }),
        handleError: (error: unknown): void => {
          const failure = toFailure(error);
          this.isBroken ||= failure.kind === 'connection';
          this.#whenReady(() => resolve({ results, finished, failure }));
        },
      };
      this.client.query(query);
    });
  }

  /** The driver reports an error at once, but the transaction's status is known only when the server is ready. */
  #whenReady(then: () => void): void {
    if (this.isBroken) {
      then();
      return;
    }
    const { connection } = this.client;
    const proceed = (): void => {
      connection.off('readyForQuery', proceed).off('end', proceed);
      then();
    };
    connection.on('readyForQuery', proceed).on('end', proceed);
  }
}
