import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../database/database.ts';
import { DatabaseFailure, isFailure } from '../database/failure.ts';
import type { ColumnCells, Result, TransactionOptions } from '../database/port.ts';
import { codes } from '../errors/codes.ts';
import { DaybookError } from '../errors/daybook-error.ts';
import { raw, type Statement, sql } from '../sql/statement.ts';
import { fromHost } from '../values/host-values.ts';
import { type Cell, Exact, type ScalarType } from '../values/value.ts';

// Long enough for a database to restart.
export const OUTAGE_PATIENCE_MS = 15_000;
const MAX_MESSAGE_LENGTH = 4000;
// Oracle reads an empty string as null, which a key may not be.
export const NO_TENANT = '*';

export interface JobKey {
  readonly app: string;
  readonly jobId: string;
  readonly tenant?: string | undefined;
}

export type Fields = Readonly<Record<string, Cell>>;

export function keyColumns({ app, jobId, tenant }: JobKey): Record<string, string> {
  return { app_name: app, job_id: jobId, tenant_id: tenant ?? NO_TENANT };
}

export function matchesKey({ app, jobId, tenant }: JobKey): Statement {
  return sql`app_name = ${app} and job_id = ${jobId} and tenant_id = ${tenant ?? NO_TENANT}`;
}

export function keyOf(fields: Fields): JobKey {
  const tenant = fields.tenant_id === NO_TENANT ? undefined : String(fields.tenant_id);
  return { app: String(fields.app_name), jobId: String(fields.job_id), tenant };
}

export function date(isoDate: string): Exact {
  return new Exact('date', isoDate);
}

export function instantAt(epochMs: number): Exact {
  return fromHost(new Date(epochMs)) as Exact;
}

/** A key of fixed length for any list of names. */
export function digest(...parts: readonly unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

export function column(type: ScalarType, values: readonly (string | number | null | undefined)[]): ColumnCells {
  return { type, cells: values.map((value) => value?.toString() ?? null) };
}

export function optionalNumber(cell: Cell | undefined): number | undefined {
  return cell === null || cell === undefined ? undefined : Number(cell);
}

/** Text that every database can hold, so that a failure can always be recorded. */
export function storable(message: string | undefined): string | undefined {
  if (message === undefined) return undefined;
  const half = MAX_MESSAGE_LENGTH / 2;
  const short = message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, half)} […] ${message.slice(-half)}` : message;
  return short.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** Whether an error, or what caused it, is a lost or refused connection. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof DaybookError)) return isFailure(error, 'connection');
  return error.code === codes.unreachable || isOutage(error.cause);
}

export function fieldsOf(result: Result | undefined): Fields[] {
  return (result?.rows ?? []).map((row) =>
    Object.fromEntries(result?.columns.map(({ name }, i) => [name.toLowerCase(), row[i] ?? null]) ?? []),
  );
}

/**
 * Reads and writes Daybook's tables in one database, riding out a short outage. A write may be sent twice, so each
 * must be harmless to repeat, or fail by a guard or a key.
 */
export class Records {
  readonly database: Database;
  /** How long an outage is waited out. */
  patienceMs = OUTAGE_PATIENCE_MS;
  #lastOutageAt = -Infinity;

  constructor(database: Database) {
    this.database = database;
  }

  get msSinceOutage(): number {
    return performance.now() - this.#lastOutageAt;
  }

  /** A column or expression as milliseconds since 1970. */
  ms(instant: string | Statement): Statement {
    return this.database.dialect.epochMs(typeof instant === 'string' ? raw(instant) : instant);
  }

  async select(statement: Statement): Promise<Fields[]> {
    return fieldsOf((await this.write([statement]))[0]);
  }

  /** Undefined when a guard or a key refused the transaction. */
  async tryWrite(statements: readonly Statement[]): Promise<Result[] | undefined> {
    try {
      return await this.write(statements);
    } catch (error) {
      if (error instanceof DaybookError && (isFailure(error.cause, 'guard') || isFailure(error.cause, 'duplicate')))
        return undefined;
      throw error;
    }
  }

  write(statements: readonly Statement[], options?: TransactionOptions): Promise<Result[]> {
    return this.retrying(() => this.database.commit(statements, options));
  }

  /** For the queues. It does not wait out an outage, since whoever works a queue comes back to it anyway. */
  async writeByIndex(statements: readonly Statement[], options?: TransactionOptions): Promise<Result[]> {
    const { database } = this;
    return (await this.retrying(() => database.commit([database.dialect.byIndex.on, ...statements], options), 0)).slice(
      1,
    );
  }

  async retrying<T>(work: () => Promise<T>, patienceMs?: number): Promise<T> {
    let firstFailureAt: number | undefined;
    for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 2, 1000)) {
      try {
        return await work();
      } catch (error) {
        if (isOutage(error)) this.#lastOutageAt = performance.now();
        firstFailureAt ??= performance.now();
        const isPatient = performance.now() - firstFailureAt < (patienceMs ?? this.patienceMs);
        if (!isOutage(error) || !isPatient) throw storeError(this.database, error);
        await sleep(pauseMs);
      }
    }
  }
}

/** The name in the result of `Dialect.currentSchema`. */
export function requireSchema({ name }: Database, result: Result | undefined): string {
  const schema = result?.rows[0]?.[0];
  if (schema) return schema;
  const text = `The schema that datasource '${name}' names does not exist, or its user may not use it.`;
  throw new DaybookError(codes.storeFailed, text);
}

export function storeError({ name }: Database, cause: unknown): unknown {
  if (!(cause instanceof DatabaseFailure)) return cause;
  return new DaybookError(
    codes.storeFailed,
    `Daybook's tables in datasource '${name}' could not be used: ${cause.message}.`,
    { cause },
  );
}
