export type FailureKind =
  /** The values that were bound are at fault: bad data, a constraint, a trigger's refusal. */
  | 'data'
  /** Likewise, and the constraint is a unique key. */
  | 'duplicate'
  /** The connection is gone, so a commit that was under way may or may not have happened. */
  | 'connection'
  /** It lost a deadlock, a lock wait or a serialization check, or its plan was stale, and may well succeed another time. */
  | 'contention'
  | 'timeout'
  | 'privilege'
  /** The statement refuses to run inside a transaction. */
  | 'needsAutocommit'
  /** A guard did not change exactly one row. */
  | 'guard'
  | 'other';

/** An error from a database, in its own words, classified the same way for every driver. */
export class DatabaseFailure extends Error {
  override readonly name = 'DatabaseFailure';
  readonly kind: FailureKind;
  /** Which of the statements that were passed failed; for a row, which of its shape's. */
  statement: number | undefined;
  /** Where in that statement, counting each bind as one character. */
  offset: number | undefined;
  /** Which of the rows that were passed failed. Absent when it was the commit. */
  row: number | undefined;
  /** The kind of constraint that the data broke, other than a unique key, and the name of any. */
  violation: 'foreignKey' | 'notNull' | 'check' | undefined;
  constraint: string | undefined;
  /** The contention was a serialization check, which is lost without any wait and to a transaction that goes on. */
  isUnserializable = false;

  constructor(kind: FailureKind, message: string, cause?: unknown) {
    super(message, { cause });
    this.kind = kind;
  }
}

export function isFailure(error: unknown, kind: FailureKind): error is DatabaseFailure {
  return error instanceof DatabaseFailure && error.kind === kind;
}

export function isByData(error: unknown): error is DatabaseFailure {
  return isFailure(error, 'data') || isFailure(error, 'duplicate');
}

/** Runs the statement with this index, and says so on its failure. */
export async function asStatement<T>(index: number, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof DatabaseFailure) error.statement = index;
    throw error;
  }
}
