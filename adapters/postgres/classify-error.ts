import { DatabaseFailure, type FailureKind } from '../database/failure.ts';
import { messageOf } from '../errors/daybook-error.ts';

/** What a guard casts to a number, in order to fail, when it has not changed one row. */
export const GUARD_REFUSAL = 'daybook: the row was changed by someone else';

export interface ServerError extends Error {
  readonly code: string;
  readonly severity: string;
  readonly detail?: string;
  readonly hint?: string;
  readonly position?: string;
  readonly routine?: string;
  readonly constraint?: string;
}

export function isServerError(error: unknown): error is ServerError {
  return error instanceof Error && 'severity' in error;
}

// Cardinality, data and constraint errors, triggered actions, check options, PL/pgSQL's own, and a value too large
// for its index.
const DATA_STATES = /^(?:21|22|23|27|09|44|P0|54000)/;
// What a trigger may raise on purpose without the row being at fault.
const ENVIRONMENT_STATES = /^(?:08|25|28|40|42|53|55|57|58|XX)/;

const VIOLATIONS: Readonly<Record<string, DatabaseFailure['violation']>> = {
  23001: 'foreignKey',
  23502: 'notNull',
  23503: 'foreignKey',
  23514: 'check',
};

function kindOf({ code, message, routine }: ServerError): FailureKind {
  if (message.includes(GUARD_REFUSAL)) return 'guard';
  if (/^(?:57P0|25P03|25P04|0800)/.test(code)) return 'connection';
  if (code === '40001' || code === '40P01' || code === '55P03') return 'contention';
  // A prepared statement that a migration has outdated, or that a user's SQL has deallocated.
  if (routine === 'RevalidateCachedQuery' || routine === 'FetchPreparedStatement') return 'contention';
  if (code === '57014') return 'timeout';
  if (code === '42501' || code === '25006') return 'privilege';
  if (code === '25001' || code === '2D000') return 'needsAutocommit';
  if (code === '23505') return 'duplicate';
  if (DATA_STATES.test(code) || (routine === 'exec_stmt_raise' && !ENVIRONMENT_STATES.test(code))) return 'data';
  return 'other';
}

export function toFailure(error: unknown): DatabaseFailure {
  if (!isServerError(error))
    return new DatabaseFailure('connection', `the connection was lost (${messageOf(error)})`, error);
  const extra = [error.detail, error.hint].filter(Boolean).map((text) => `; ${text?.replace(/\.$/, '')}`);
  const kind = error.severity === 'FATAL' ? 'connection' : kindOf(error);
  const failure = new DatabaseFailure(kind, `${error.message}${extra.join('')} (SQLSTATE ${error.code})`, error);
  return Object.assign(failure, {
    violation: VIOLATIONS[error.code],
    constraint: error.constraint,
    isUnserializable: error.code === '40001',
  });
}
