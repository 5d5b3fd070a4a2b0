import { DatabaseFailure } from '../database/failure.ts';
import { hasTopLevel, verbOf } from '../sql/classify.ts';
import { lex } from '../sql/lexer.ts';
import type { StatementShape } from '../sql/statement.ts';
import { isServerError } from './classify-error.ts';
import { Flight, type Parsed } from './flight.ts';
import { locate, textOf } from './statement-text.ts';
import { postgresSyntax } from './syntax.ts';
import { BIGINT, INTEGER, idOfType, TEXT, typeOfId, UNTYPED, VARCHAR } from './type-ids.ts';
import type { Wire } from './wire.ts';

// The driver reads the count of a statement's binds as a signed 16-bit number, and throws outside any handler.
const MAX_DESCRIBED_BINDS = 32_767;
// Each costs a round trip. More than this are a long list, whose elements are alike.
const MAX_BINDS_TO_RESTORE = 100;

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

/** The types that the server gives a statement's binds, or why it refuses the statement. */
async function describe(wire: Wire, statement: Parsed): Promise<readonly number[] | DatabaseFailure> {
  // A statement that does not parse would otherwise abort the transaction that it is to be tried in again.
  const { isInTransaction } = wire;
  const inTransaction = (...commands: string[]): string[] => (isInTransaction ? commands : []);
  const isDescribed = statement.typeIds.length <= MAX_DESCRIBED_BINDS;
  const trial = new Flight().commands(inTransaction('savepoint tql_describe')).parse('', statement);
  if (isDescribed) trial.describeStatement('');
  const { failure } = await wire.send([trial.commands(inTransaction('release tql_describe'))]);
  if (!failure) return isDescribed ? wire.describedTypeIds : statement.typeIds;
  if (isInTransaction) await wire.send([new Flight().commands(['rollback to tql_describe', 'release tql_describe'])]);
  return failure;
}

/** The server does not say which bind it could not work with, so all of a kind were retyped. Most need not be. */
async function restoreTypes(
  wire: Wire,
  accepted: Parsed,
  original: readonly number[],
  retyped: readonly number[],
): Promise<Parsed> {
  let statement = accepted;
  for (const bind of retyped.length > 1 && retyped.length <= MAX_BINDS_TO_RESTORE ? retyped : []) {
    const typeIds = await describe(wire, {
      ...statement,
      typeIds: statement.typeIds.with(bind, original[bind] as number),
    });
    if (!(typeIds instanceof DatabaseFailure)) statement = { ...statement, typeIds };
  }
  return statement;
}

/** An empty array is spelt `{}`, which a JSON column would take for an object. */
function refuseListAsJson({ types }: StatementShape, { typeIds }: Parsed): void {
  if (!types.some((type, i) => type === 'text[]' && /^jsonb?$/.test(typeOfId(typeIds[i] ?? UNTYPED)))) return;
  throw new DatabaseFailure('other', "a list is bound where JSON is wanted; write to_jsonb(/* list */ '{}'::text[])");
}

/** A user's statement, with bind types that the server accepts. It is described but not run. */
export async function settleTypes(wire: Wire, shape: StatementShape, prefix = '', suffix = ''): Promise<Parsed> {
  const text = prefix + textOf(shape) + suffix;
  refuseCopyStream(text);
  if (shape.types.length === 0) return { text, typeIds: [] };

  const original = shape.types.map(idOfType);
  let firstFailure: DatabaseFailure | undefined;
  for (let typeIds = original; ; ) {
    const answer = await describe(wire, { text, typeIds });
    if (!(answer instanceof DatabaseFailure)) {
      const retyped = firstFailure ? original.flatMap((id, bind) => (id === typeIds[bind] ? [] : bind)) : [];
      const settled = await restoreTypes(wire, { text, typeIds: answer }, original, retyped);
      refuseListAsJson(shape, settled);
      return settled;
    }
    // A failure that only asks for a type says nothing of what else is wrong.
    if (!(isServerError(answer.cause) && answer.cause.code === '42P18')) firstFailure ??= answer;
    const alternative = alternativeTypes(answer, typeIds);
    if (!alternative) throw locate(firstFailure ?? answer, shape, prefix);
    typeIds = alternative;
  }
}

/**
 * A statement that outlasts migrations. A prepared one keeps the type that was inferred for a text, and would still read
 * `007` as a number after its column has become text. So such binds stay untyped, and it has to be parsed each time.
 */
export function lastingForm(shape: StatementShape, settled: Parsed): Parsed {
  const typeIds = settled.typeIds.map((id, i) =>
    id !== TEXT && id !== VARCHAR && idOfType(shape.types[i] ?? 'text') === UNTYPED ? UNTYPED : id,
  );
  return { ...settled, typeIds, isInferred: typeIds.includes(UNTYPED) };
}
