import { DatabaseFailure } from '../database/failure.ts';
import { hasTopLevel, verbOf } from '../sql/classify.ts';
import { lex } from '../sql/lexer.ts';
import type { Statement, StatementShape } from '../sql/statement.ts';
import { GUARD_REFUSAL, isServerError } from './classify-error.ts';
import { Flight, type Parsed } from './flight.ts';
import { postgresSyntax } from './syntax.ts';
import { BIGINT, INTEGER, idOfType, TEXT, UNTYPED } from './type-ids.ts';
import type { Wire } from './wire.ts';

// The driver reads the count of a statement's binds as a signed 16-bit number, and throws outside any handler.
const MAX_DESCRIBED_BINDS = 32_767;

function textOf({ parts }: StatementShape): string {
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

function refuseCopyStream(text: string): void {
  if (!/\bstd(?:in|out)\b/i.test(text)) return;
  const tokens = [...lex(text, postgresSyntax)];
  if (verbOf(tokens) === 'copy' && (hasTopLevel(tokens, 'stdin') || hasTopLevel(tokens, 'stdout'))) {
    throw new DatabaseFailure('other', 'COPY with STDIN or STDOUT needs a client such as psql; use insert or select');
  }
}

/** Other types for the binds, where the server could not work with these. */
function alternativeTypes(error: unknown, typeIds: readonly number[]): number[] | undefined {
  if (!(error instanceof DatabaseFailure) || !isServerError(error.cause)) return undefined;
  const { code, message } = error.cause;
  const replace = (from: number, to: number, only?: number): number[] | undefined => {
    const replaced = typeIds.map((id, i) => (id === from && (only === undefined || only === i) ? to : id));
    return replaced.some((id, i) => id !== typeIds[i]) ? replaced : undefined;
  };
  // Nothing says what type a bind has, as in `$1 is null`.
  if (code === '42P18') return replace(UNTYPED, TEXT, Number(/\$(\d+)/.exec(message)?.[1]) - 1);
  // No such function or operator: `date + bigint` does not exist, though `date + integer` does.
  if (code === '42883') return replace(BIGINT, INTEGER);
  // A polymorphic or overloaded function was given an untyped bind, as in `to_jsonb($1)`.
  return code === '42804' || code === '42725' ? replace(UNTYPED, TEXT) : undefined;
}

/** A user's statement, with bind types that the server accepts. It is described but not run. */
export async function settleTypes(wire: Wire, shape: StatementShape, prefix = '', suffix = ''): Promise<Parsed> {
  const text = prefix + textOf(shape) + suffix;
  refuseCopyStream(text);
  if (shape.types.length === 0) return { text, typeIds: [] };

  // A statement that does not parse would otherwise abort the transaction that it is to be tried in again.
  const inTransaction = (...commands: string[]): string[] => (wire.isInTransaction ? commands : []);
  let firstFailure: unknown;
  for (let typeIds = shape.types.map(idOfType); ; ) {
    const isDescribed = typeIds.length <= MAX_DESCRIBED_BINDS;
    const trial = new Flight().commands(inTransaction('savepoint tql_describe')).parse('', { text, typeIds });
    if (isDescribed) trial.describeStatement('');
    const { failure } = await wire.send([trial.commands(inTransaction('release tql_describe'))]);
    if (!failure) return { text, typeIds: isDescribed ? wire.describedTypeIds : typeIds };

    // A failure that only asks for a type says nothing of what else is wrong.
    if (!(isServerError(failure.cause) && failure.cause.code === '42P18')) firstFailure ??= failure;
    const alternative = alternativeTypes(failure, typeIds);
    if (!alternative) throw locate(firstFailure ?? failure, shape, prefix);
    typeIds = alternative;
    await wire.results(new Flight().commands(inTransaction('rollback to tql_describe', 'release tql_describe')));
  }
}
