import type { BoundRow } from '../../database/port.ts';
import { isWholeType } from '../../values/value.ts';
import { type Bound, Flight, type Parsed } from '../flight.ts';
import { TEXT, typeOfId, UNTYPED, VARCHAR } from '../type-ids.ts';
import type { Wire } from '../wire.ts';
import { type Candidate, ROWS_ALIAS, readCandidate } from './read-candidate.ts';
import { type ColumnFacts, readTableFacts, type TableFacts } from './table-facts.ts';

const TEXT_ARRAY = 1009;

/** One statement that does for a run of rows what the user's statement does for each in turn. */
export interface Fold {
  readonly statement: Parsed;
  /** Where the run that starts at `start` has to end: at another shape, or at a key that it already has. */
  endOfRun(rows: readonly BoundRow[], start: number): number;
  cells(rows: readonly BoundRow[]): Bound[];
}

/** A bind that identifies a row. Two values in the given spelling name the same row only if their texts are equal. */
interface KeyPart {
  readonly bind: number;
  readonly spelling?: RegExp;
}

const WHOLE_NUMBER = /^(?:0|-?[1-9]\d*)$/;
const SPELLINGS: Readonly<Record<string, RegExp>> = {
  uuid: /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/,
  date: /^\d{4}-\d\d-\d\d$/,
};

function keyPart(bind: number, bindTypeId: number, column: ColumnFacts | undefined): KeyPart | undefined {
  if (!column) return undefined;
  const isText = (id: number): boolean => id === TEXT || id === VARCHAR;
  if (isText(column.typeId) && isText(bindTypeId)) return column.isDeterministic ? { bind } : undefined;
  const [columnType, bindType] = [typeOfId(column.typeId), typeOfId(bindTypeId)];
  if ([columnType, bindType].every((type) => isWholeType(type) || type === 'decimal'))
    return { bind, spelling: WHOLE_NUMBER };
  const spelling = columnType === bindType ? SPELLINGS[columnType] : undefined;
  return spelling && { bind, spelling };
}

/** What must differ between the rows of a run; undefined where no key makes their order irrelevant. */
function keyOf(candidate: Candidate, typeIds: readonly number[], { columns }: TableFacts): KeyPart[] | undefined {
  if (candidate.assignedColumns.some((name) => columns.get(name)?.isConstrained ?? true)) return undefined;
  // An insert takes its rows in order, and the server refuses to update one twice. This key only saves the refusal.
  if (candidate.verb === 'insert') return candidate.conflictBinds.map((bind) => ({ bind }));
  const key = candidate.matches
    .filter(({ column }) => !candidate.assignedColumns.includes(column))
    .flatMap(({ column, bind }) => keyPart(bind, typeIds[bind] ?? UNTYPED, columns.get(column)) ?? []);
  return key.length > 0 ? key : undefined;
}

function foldedStatement(candidate: Candidate, typeIds: readonly number[], { carriers }: TableFacts): Parsed {
  const isShared = (bind: number): boolean => candidate.sharedBinds.includes(bind);
  // The carriers have no length or precision, so a value that is too long still fails instead of being cut.
  // The inner select hides the arrays' length from the planner, which would trade index look-ups for a table scan.
  const columns = carriers.flatMap((carrier, bind) =>
    isShared(bind)
      ? []
      : `unnest((select $${bind + 1}))${typeof carrier === 'string' ? `::${carrier}` : ''} as tql_${bind}`,
  );
  return {
    text: candidate.rewrite(`(select ${columns.join(', ')}) as ${ROWS_ALIAS}`),
    typeIds: carriers.map((carrier, bind) => {
      if (isShared(bind)) return typeIds[bind] ?? UNTYPED;
      return typeof carrier === 'string' ? TEXT_ARRAY : carrier;
    }),
  };
}

function endOfRun(
  rows: readonly BoundRow[],
  start: number,
  key: readonly KeyPart[],
  shared: readonly number[],
): number {
  const first = rows[start] as BoundRow;
  const seen = new Set<string>();
  for (let end = start; end < rows.length; end++) {
    const { shape, cells } = rows[end] as BoundRow;
    if (shape !== first.shape || shared.some((bind) => cells[bind] !== first.cells[bind])) return end;
    if (key.length === 0) continue;
    let identity: string | undefined;
    for (const { bind, spelling } of key) {
      const text = cells[bind] ?? '';
      if (spelling && !spelling.test(text)) return Math.max(end, start + 1);
      identity = identity === undefined ? text : `${identity}\0${text}`;
    }
    if (seen.size === seen.add(identity ?? '').size) return end;
  }
  return rows.length;
}

/** Plans `batch: true` for one statement. Undefined where the same result cannot be proved. */
export async function planFold(wire: Wire, { text, typeIds }: Parsed): Promise<Fold | undefined> {
  const candidate = readCandidate(text);
  if (!candidate || candidate.sharedBinds.length === typeIds.length || wire.isInTransaction) return undefined;
  const facts = await readTableFacts(wire, candidate, typeIds);
  const key = facts.isOblivious ? keyOf(candidate, typeIds, facts) : undefined;
  if (!key) return undefined;

  const statement = foldedStatement(candidate, typeIds, facts);
  if ((await wire.send([new Flight().parse('', statement)])).failure) return undefined;
  const { sharedBinds } = candidate;
  return {
    statement,
    endOfRun: (rows, start) => endOfRun(rows, start, key, sharedBinds),
    cells: (rows) =>
      typeIds.map((_, bind) =>
        sharedBinds.includes(bind) ? (rows[0]?.cells[bind] ?? null) : rows.map(({ cells }) => cells[bind] ?? null),
      ),
  };
}
