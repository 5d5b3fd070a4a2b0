import { DatabaseFailure } from '../database/failure.ts';
import type { Statement, StatementShape } from '../sql/statement.ts';
import { GUARD_REFUSAL, isServerError } from './classify-error.ts';
import type { Parsed } from './flight.ts';
import { idOfType } from './type-ids.ts';

export function textOf({ parts }: StatementShape): string {
  return parts.reduce((text, part, i) => `${text}$${i}${part}`);
}

/** One of Daybook's own statements, ready to send. */
export function ownStatement(statement: Statement): Parsed {
  const text = textOf(statement);
  return {
    // A guard has to fail on the server, because the commit is already on its way.
    text: statement.isGuard
      ? `with changed as (${text} returning 1) select cast(case count(*) when 1 then '1' else '${GUARD_REFUSAL}' end as int) from changed`
      : text,
    typeIds: statement.types.map(idOfType),
  };
}

/** Points a failure at the place that the server named, in a statement that was sent after `prefix`. */
export function locate(error: unknown, shape: StatementShape, prefix = ''): unknown {
  if (!(error instanceof DatabaseFailure) || !isServerError(error.cause) || !error.cause.position) return error;
  // The server counts code points, from 1.
  const before = [...(prefix + textOf(shape))].slice(0, Number(error.cause.position) - 1).join('');
  let remaining = before.length - prefix.length;
  let offset = 0;
  for (const [i, part] of shape.parts.entries()) {
    if (remaining <= part.length) break;
    remaining = Math.max(0, remaining - part.length - `$${i + 1}`.length);
    offset += part.length + 1;
  }
  error.offset = offset + Math.max(0, remaining);
  return error;
}
