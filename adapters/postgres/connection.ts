import pg from 'pg';
import { asStatement, DatabaseFailure, isFailure } from '../database/failure.ts';
import type {
  Connection,
  ExecuteOptions,
  Result,
  RowSender,
  SenderOptions,
  Transaction,
  TransactionOptions,
} from '../database/port.ts';
import { type Statement, sql } from '../sql/statement.ts';
import type { RowBatch } from '../values/value.ts';
import { readCursor } from './cursor.ts';
import { Flight, type Parsed } from './flight.ts';
import { KeptStatements } from './kept-statements.ts';
import { PostgresRowSender } from './row-sender.ts';
import { applicationName, type Session } from './session.ts';
import { lastingForm, settleTypes } from './settle-types.ts';
import { locate, ownStatement } from './statement-text.ts';
import type { Answer, SendOptions } from './wire.ts';

const BOOKKEEPING: TransactionOptions = { timeoutSeconds: 30 };
const ANSWER_GRACE_SECONDS = 10;

/** Unquoted names fold to lower case, so only a name that needs quotes gets them. */
const columnName = (name: string): string => (/^[a-z_]\w*$/i.test(name) ? name : pg.escapeIdentifier(name));

export class PostgresConnection implements Connection {
  readonly #session: Session;
  readonly #kept: KeptStatements;
  /** Users' frequent statements with their settled types, by their parts. */
  #settled = new WeakMap<readonly string[], Parsed>();

  constructor(session: Session) {
    this.#session = session;
    this.#kept = new KeptStatements(session);
  }

  get isBroken(): boolean {
    return this.#session.wire.isBroken;
  }

  async commit(statements: readonly Statement[], options = BOOKKEEPING): Promise<Result[]> {
    this.#session.wire.open(this.#session.begin(options, 'isolation level read committed'));
    // A peer that stays silent for longer than the statements may take is not going to answer.
    const patience = options.timeoutSeconds && options.timeoutSeconds + ANSWER_GRACE_SECONDS;
    const { results, finished, failure } = await this.#within(
      patience,
      () => void this.close(),
      this.#send(this.#ownFlight(statements).commands(['commit'])),
    );
    if (!failure) return results.slice(0, -1);
    failure.statement = finished;
    await this.#session.rollBack();
    throw failure;
  }

  async transaction<T>(options: TransactionOptions, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const { wire } = this.#session;
    try {
      wire.open(this.#session.begin(options));
      const last: { statement: Statement; parsed: Parsed; explain?: (failure: DatabaseFailure) => unknown }[] = [];
      const outcome = await work({
        execute: (statement, executeOptions) => this.#execute(statement, executeOptions),
        run: (statements) => this.#results(this.#ownFlight(statements)),
        runLast: (statements) =>
          void last.push(...statements.map((own) => ({ statement: own, parsed: ownStatement(own) }))),
        executeLast: async (statement, explain) =>
          void last.push({ statement, parsed: await this.#settle(statement), explain }),
        attempt: (attempted) => this.#attempt(attempted),
      });
      if (wire.isAborted) throw new DatabaseFailure('other', 'the transaction was aborted');
      const flight = last.reduce(
        (sofar, { statement, parsed }) => this.#append(sofar, statement, parsed),
        new Flight(),
      );
      const { finished, failure } = await this.#send(flight.commands(['commit']), { countOnly: true });
      if (failure) throw last[finished]?.explain?.(failure) ?? failure;
      return outcome;
    } finally {
      await this.#session.rollBack();
    }
  }

  async executeAlone(statements: Iterable<Statement>, options: TransactionOptions & ExecuteOptions): Promise<Result[]> {
    try {
      await this.#session.label(options.label);
      const results: Result[] = [];
      for (const statement of statements) {
        const running = this.#execute(statement, options);
        results.push(
          await asStatement(
            results.length,
            this.#within(options.timeoutSeconds, () => this.#session.cancel(), running),
          ),
        );
      }
      if (this.#session.wire.isInTransaction) {
        throw new DatabaseFailure('other', 'the file begins a transaction and never commits it, so it was rolled back');
      }
      return results;
    } finally {
      await this.#session.rollBack();
    }
  }

  async *read(statements: readonly Statement[], options: TransactionOptions): AsyncGenerator<RowBatch> {
    try {
      await this.#session.wire.results(this.#session.begin(options));
      for (const [i, statement] of statements.entries()) {
        if (i < statements.length - 1) await asStatement(i, this.#execute(statement, { maxRows: 0 }));
        else yield* readCursor(this.#session, statement, i);
      }
    } finally {
      await this.#session.rollBack();
    }
  }

  sender(options: SenderOptions): RowSender {
    return new PostgresRowSender(this.#session, options);
  }

  async reset(): Promise<void> {
    if (this.isBroken) return;
    const commands = ['reset role', 'reset all', 'discard temp', 'select pg_advisory_unlock_all()'];
    const { failure } = await this.#session.wire.send([new Flight().commands(commands)]);
    if (failure) await this.close();
  }

  async endSessions(label: string): Promise<string[]> {
    if (this.#session.isShared) return [];
    const sessions = sql`from pg_stat_activity where application_name = ${applicationName(label)} and pid <> pg_backend_pid()`;
    try {
      await this.commit([sql`select pg_terminate_backend(pid) ${sessions}`]);
      return [];
    } catch (error) {
      if (!isFailure(error, 'privilege')) throw error;
      const [result] = await this.commit([sql`select pid, usename ${sessions}`]);
      return (result?.rows ?? []).map(
        ([pid, user]) => `backend ${pid} of role ${user} (select pg_terminate_backend(${pid}))`,
      );
    }
  }

  close(): Promise<void> {
    return this.#session.wire.close();
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T> {
    await this.#results(new Flight().commands(['savepoint tql_attempt']));
    try {
      const outcome = await work();
      await this.#results(new Flight().commands(['release tql_attempt']));
      return outcome;
    } catch (error) {
      if (!this.isBroken)
        await this.#results(new Flight().commands(['rollback to tql_attempt', 'release tql_attempt']));
      throw error;
    }
  }

  #ownFlight(statements: readonly Statement[]): Flight {
    return statements.reduce((flight, own) => this.#append(flight, own, ownStatement(own)), new Flight());
  }

  #append(flight: Flight, { cells, isFrequent }: Statement, parsed: Parsed, maxRows = 0): Flight {
    return isFrequent ? this.#kept.query(flight, parsed, cells, maxRows) : flight.query(parsed, cells, maxRows);
  }

  async #send(flight: Flight, options?: SendOptions): Promise<Answer> {
    const answer = await this.#session.wire.send([flight], options);
    if (answer.failure) {
      this.#kept.doubt();
      this.#settled = new WeakMap();
    }
    return answer;
  }

  async #results(flight: Flight, options?: SendOptions): Promise<Result[]> {
    const { results, failure } = await this.#send(flight, options);
    if (failure) throw failure;
    return results;
  }

  async #settle(statement: Statement, keys?: ExecuteOptions['keys']): Promise<Parsed> {
    const known = this.#settled.get(statement.parts);
    if (known) return known;
    const suffix = keys ? `\nreturning ${keys.map(columnName).join(', ')}` : '';
    const parsed = await settleTypes(this.#session.wire, statement, '', suffix);
    if (!statement.isFrequent) return parsed;
    const lasting = lastingForm(statement, parsed);
    this.#settled.set(statement.parts, lasting);
    return lasting;
  }

  async #execute(statement: Statement, { maxRows, keys }: ExecuteOptions = {}): Promise<Result> {
    const parsed = await this.#settle(statement, keys);
    // A statement that is cut short never reports how many rows it changed, so only a query is.
    const stopAfter = /\b(?:insert|update|delete|merge)\b/i.test(parsed.text) ? 0 : (maxRows ?? 0);
    try {
      const flight = this.#append(new Flight(), statement, parsed, stopAfter);
      return (await this.#results(flight, { keepRows: maxRows }))[0] as Result;
    } catch (error) {
      throw locate(error, statement);
    }
  }

  /** Calls `giveUp` if `work` takes longer than `seconds`, unless that is 0. The embedded database has no limits. */
  async #within<T>(seconds: number, giveUp: () => void, work: Promise<T>): Promise<T> {
    if (seconds === 0 || this.#session.isShared) return work;
    let isDone = false;
    // After a blocked event loop, timers run before the answer that has been waiting is read.
    const timer = setTimeout(() => setImmediate(() => isDone || giveUp()), seconds * 1000);
    try {
      return await work;
    } finally {
      isDone = true;
      clearTimeout(timer);
    }
  }
}
