import { DatabaseFailure } from '../../adapters/database/failure.ts';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import type { FieldFault, Route } from './route.ts';

const VIOLATION_CODES = {
  foreignKey: codes.foreignKeyViolated,
  notNull: codes.notNullViolated,
  check: codes.checkViolated,
};

function codeOf({ kind, violation }: DatabaseFailure): Code {
  if (kind === 'duplicate') return codes.uniqueViolated;
  if (kind === 'contention') return codes.lostRace;
  return violation ? VIOLATION_CODES[violation] : codes.commandFailed;
}

export type Violation = { readonly field: string; readonly code: string; readonly message: string };

/** `name` is that of the rule or constraint. */
export function violationOf(name: string, { field, code, message }: FieldFault): Violation {
  return { field: field ?? '', code: code ?? name, message: message ?? `'${name}' is not satisfied.` };
}

export function validationError({ file }: Route, fields: readonly Violation[]): DaybookError {
  const text = fields.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join(' ');
  return new DaybookError(codes.invalidRequest, text, { place: { file }, details: { fields } });
}

/** A database's failure as the route's. Other errors pass through. */
export function routeError(error: unknown, route: Route, place: Place = { file: route.file }): unknown {
  if (!(error instanceof DatabaseFailure) || error.kind === 'guard') return error;
  const { constraint = '' } = error;
  const mapped = route.constraints.get(constraint) ?? route.constraints.get(constraint.toUpperCase());
  // A constraint that the route maps, such as an exclusion, is the caller's fault, whatever its kind.
  const code = mapped && codeOf(error) === codes.commandFailed ? codes.checkViolated : codeOf(error);
  return new DaybookError(code, `${route.id} failed: ${error.message}.`, {
    place,
    details: mapped && { fields: [violationOf(constraint, mapped)] },
    cause: error,
  });
}

/** The database's failure behind an error, if there is one. */
export function failureBehind(error: unknown): DatabaseFailure | undefined {
  if (error instanceof DaybookError) return failureBehind(error.cause);
  return error instanceof DatabaseFailure ? error : undefined;
}
