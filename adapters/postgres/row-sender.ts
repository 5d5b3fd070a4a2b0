import { asStatement, DatabaseFailure, isByData, isFailure } from '../database/failure.ts';
import type { BoundRow, RowSender, RowShape, SenderOptions, StagedRows } from '../database/port.ts';
import type { Statement } from '../sql/statement.ts';
import { Flight, type Parsed } from './flight.ts';
import { type Fold, planFold } from './fold/plan-fold.ts';
import { type Session, uniqueName } from './session.ts';
import { lastingForm, settleTypes } from './settle-types.ts';
import { ownStatement } from './statement-text.ts';
import type { Answer } from './wire.ts';

const MAX_PREPARED_SHAPES = 200;
const FEWEST_ROWS_TO_FOLD = 4;
const CHECK_DEFERRED = [
  'savepoint tql_check',
  'set constraints all immediate',
  'rollback to tql_check',
  'release tql_check',
];

interface Prepared extends Parsed {
  readonly name: string;
}

interface PreparedShape {
  readonly statements: readonly Prepared[];
  readonly folded?: { readonly fold: Fold; readonly statement: Prepared };
}

/** Rows as protocol messages. */
interface Encoded {
  readonly flight: Flight;
  readonly uses: Set<Prepared>;
  readonly isFolded: boolean;
}

/** A slice's transaction, on its way. */
interface Sent {
  readonly encoded: Encoded;
  readonly head: Flight;
  readonly answer: Promise<Answer>;
  /** The transaction that was sent behind this one. */
  next?: Sent | undefined;
  /** It was sent behind one that failed, so its guard has kept it from doing anything. */
  isVoid?: boolean;
}

/** An error that no row caused must not be skipped, whatever its class. */
function notByRow(error: unknown): unknown {
  if (!isByData(error)) return error;
  return Object.assign(new DatabaseFailure('other', error.message, error.cause), {
    statement: error.statement,
    offset: error.offset,
  });
}

/** Sends a slice as one flight: begin, bookkeeping, a Bind and an Execute for each row, and commit. */
export class PostgresRowSender implements RowSender {
  readonly #session: Session;
  readonly #options: SenderOptions;
  readonly #shapes = new Map<RowShape, PreparedShape>();
  readonly #guards = new Map<string, Prepared>();
  /** Statements that the server session may hold, and whether it is certain to. */
  readonly #onServer = new Map<Prepared, boolean>();
  /** The transaction whose answer is being waited for. Only behind such a one may another be sent. */
  #awaited: Sent | undefined;
  #lastSize = 4096;

  constructor(session: Session, options: SenderOptions) {
    this.#session = session;
    this.#options = options;
  }

  stage(rows: readonly BoundRow[]): StagedRows {
    const { fold } = this.#options;
    const early = rows.every(({ shape }) => this.#shapes.has(shape)) ? this.#encode(rows, { fold }) : undefined;
    let ahead: Sent | undefined;
    return {
      sendAhead: (bookkeeping) => {
        // A pooler may hand the server session to another client between two transactions that were sent together.
        if (!early || !this.#awaited || this.#session.isPooled) return false;
        ahead = this.#sendTransaction(early, bookkeeping, true);
        this.#awaited.next = ahead;
        return true;
      },
      commit: async (bookkeeping) => {
        if (!early) await this.#learnShapes(rows);
        const encoded = early ?? this.#encode(rows, { fold });
        try {
          await this.#outcome(rows, ahead && !ahead.isVoid ? ahead : this.#sendTransaction(encoded, bookkeeping));
        } catch (error) {
          if (!encoded.isFolded || isFailure(error, 'connection') || isFailure(error, 'guard')) throw error;
          // Row by row, the slice either succeeds or shows which row fails.
          await this.#outcome(rows, this.#sendTransaction(this.#encode(rows, { fold: false }), bookkeeping));
        }
      },
    };
  }

  async attempt(rows: readonly BoundRow[], { checkDeferred }: { checkDeferred: boolean }): Promise<void> {
    await this.#learnShapes(rows);
    const afterRow = checkDeferred ? CHECK_DEFERRED : [];
    const encoded = this.#encode(rows, { fold: false, afterRow });
    const head = new Flight().commands(['savepoint tql_rows']);
    const answer = await this.#send(head, encoded, 'release tql_rows');
    if (!answer.failure) return;
    const failure = this.#blame(answer, head, rows, afterRow.length);
    if (!this.#session.wire.isBroken) {
      await this.#session.wire.results(
        this.#leaving(encoded.uses).commands(['rollback to tql_rows', 'release tql_rows']),
      );
    }
    throw failure;
  }

  async close(): Promise<void> {
    this.#shapes.clear();
    const flight = [...this.#onServer.keys()].reduce((closing, { name }) => closing.close(name), new Flight());
    this.#onServer.clear();
    if (!this.#session.wire.isBroken) await this.#session.wire.send([flight]);
  }

  #sendTransaction(encoded: Encoded, bookkeeping: readonly Statement[], isAhead = false): Sent {
    const head = this.#session.begin(this.#options);
    // The guard goes first, so that an owner who has been replaced touches no row at all.
    for (const statement of bookkeeping) {
      const prepared = this.#ownPrepared(statement);
      encoded.uses.add(prepared);
      this.#ensureParsed(head, prepared).run(prepared.name, statement.cells);
    }
    return { encoded, head, answer: this.#send(head, encoded, 'commit', isAhead) };
  }

  async #outcome(rows: readonly BoundRow[], sent: Sent): Promise<void> {
    const { encoded, head } = sent;
    this.#awaited = sent;
    const answer = await sent.answer;
    this.#awaited = undefined;
    // Left linked, one dead slice in the old generation would keep all later ones alive until a full collection.
    const { next } = sent;
    sent.next = undefined;
    if (!answer.failure) return;
    if (next) {
      next.isVoid = true;
      await next.answer;
    }
    await this.#session.rollBack(this.#leaving(encoded.uses));
    throw encoded.isFolded ? answer.failure : this.#blame(answer, head, rows, 0);
  }

  async #send(head: Flight, { flight, uses }: Encoded, last: string, isAhead = false): Promise<Answer> {
    for (const prepared of uses) this.#ensureParsed(head, prepared);
    const flights = [head, flight, this.#leaving(uses).commands([last])];
    const answer = await this.#session.wire.send(flights, { countOnly: true, isAhead });
    // After a failure in the head, some of its Parse messages may have been passed over.
    if (this.#session.isPooled) this.#onServer.clear();
    else if (answer.finished <= head.executions) for (const prepared of uses) this.#onServer.set(prepared, false);
    return answer;
  }

  #ensureParsed(head: Flight, prepared: Prepared): Flight {
    if (prepared.isInferred || !this.#onServer.get(prepared)) head.close(prepared.name).parse(prepared.name, prepared);
    this.#onServer.set(prepared, true);
    return head;
  }

  /** Behind a pooler, no prepared statement outlives its transaction. */
  #leaving(uses: ReadonlySet<Prepared>): Flight {
    const flight = new Flight();
    if (this.#session.isPooled) for (const { name } of uses) flight.close(name);
    return flight;
  }

  /** Finds the row and statement that failed by counting those that finished. */
  #blame({ finished, failure }: Answer, head: Flight, rows: readonly BoundRow[], extraPerRow: number): unknown {
    let remaining = finished - head.executions;
    if (remaining < 0 || failure?.kind === 'connection') return notByRow(failure);
    for (const [row, { shape }] of rows.entries()) {
      const { length } = shape.statements;
      if (remaining < length + extraPerRow)
        return Object.assign(failure as DatabaseFailure, { row, statement: Math.min(remaining, length - 1) });
      remaining -= length + extraPerRow;
    }
    return failure;
  }

  #ownPrepared(statement: Statement): Prepared {
    const parsed = ownStatement(statement);
    const key = `${parsed.text} ${parsed.typeIds}`;
    const prepared = this.#guards.get(key) ?? { ...parsed, name: uniqueName() };
    this.#guards.set(key, prepared);
    return prepared;
  }

  async #learnShapes(rows: readonly BoundRow[]): Promise<void> {
    const { wire } = this.#session;
    if (this.#shapes.size > MAX_PREPARED_SHAPES && !wire.isInTransaction) await this.close();
    for (const [row, { shape }] of rows.entries()) {
      if (this.#shapes.has(shape)) continue;
      const statements: Prepared[] = [];
      try {
        for (const [i, statement] of shape.statements.entries()) {
          const settled = await asStatement(i, settleTypes(wire, statement));
          statements.push({
            ...(this.#options.isKept ? lastingForm(statement, settled) : settled),
            name: uniqueName(),
          });
        }
      } catch (error) {
        throw Object.assign(notByRow(error) as Error, { row });
      }
      const [only, another] = statements;
      const fold = this.#options.fold && only && !another ? await planFold(wire, only) : undefined;
      this.#shapes.set(shape, {
        statements,
        folded: fold && { fold, statement: { ...fold.statement, name: uniqueName() } },
      });
    }
  }

  #encode(
    rows: readonly BoundRow[],
    { fold, afterRow = [] }: { fold: boolean; afterRow?: readonly string[] },
  ): Encoded {
    const flight = new Flight(rows.length > FEWEST_ROWS_TO_FOLD * 16 ? this.#lastSize + 4096 : undefined);
    const uses = new Set<Prepared>();
    let isFolded = false;
    for (let start = 0; start < rows.length; ) {
      const { shape } = rows[start] as BoundRow;
      const { statements, folded } = this.#shapes.get(shape) as PreparedShape;
      const end = fold && folded ? folded.fold.endOfRun(rows, start) : start + 1;
      if (folded && end - start >= FEWEST_ROWS_TO_FOLD) {
        flight.run(folded.statement.name, folded.fold.cells(rows.slice(start, end)));
        uses.add(folded.statement);
        isFolded = true;
        start = end;
      }
      for (; start < end; start++) {
        const { cells } = rows[start] as BoundRow;
        let first = 0;
        for (const statement of statements) {
          flight.run(statement.name, cells, first, statement.typeIds.length);
          uses.add(statement);
          first += statement.typeIds.length;
        }
        flight.commands(afterRow);
      }
    }
    this.#lastSize = flight.bytes.length;
    return { flight, uses, isFolded };
  }
}
