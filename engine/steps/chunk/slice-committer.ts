import { DatabaseFailure, isByData } from '../../../adapters/database/failure.ts';
import type { BoundRow, Connection } from '../../../adapters/database/port.ts';
import { type SkippedRow, SliceWriter } from '../../../adapters/database/write-slice.ts';
import { type Code, codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import type { Statement } from '../../../adapters/sql/statement.ts';
import type { Position } from '../../../adapters/store/checkpoints.ts';
import { refuseTransactionControl } from '../../jobs/load-chunk.ts';
import type { Rendered, RenderedShape } from '../../sql/rendered-sql.ts';
import type { Renderer } from '../../sql/renderer.ts';
import { rendererOf, sqlError, transactionOf } from '../step-run.ts';
import type { Slice } from './cut-slices.ts';
import { chunkOutcome, type Lane } from './lane.ts';

// What a row renders to when its values make the writer's expressions fail, and the step skips such rows.
const NO_STATEMENTS: RenderedShape = { statements: [] };
const ROW_FAULTS: readonly Code[] = [codes.expressionFailed, codes.notAList, codes.unsafeEmbeddedValue];

function positionAfter(from: Position, { rows, keyIndex }: Slice, skipped: readonly SkippedRow[]): Position {
  return {
    lastKey: rows.at(-1)?.[keyIndex] ?? from.lastKey,
    written: from.written + rows.length - skipped.length,
    skipped: from.skipped + skipped.length,
  };
}

export interface StagedCommit {
  /** May send the slice behind the one that is being committed. `commit` has to follow if this is true. */
  sendAhead(): boolean;
  commit(): Promise<void>;
}

/** Commits a chunk's slices, each with its skips, counts and checkpoint. */
export class SliceCommitter {
  position: Position;
  readonly #lane: Lane;
  readonly #writer: SliceWriter;
  readonly #checkedShapes = new WeakSet<RenderedShape>();
  /** The position once the slice under way has committed, if it has no bad row. */
  #hoped: Position;
  #renderer: Renderer | undefined;

  constructor(lane: Lane, connection: Connection) {
    const { run, step, held } = lane;
    this.position = held;
    this.#hoped = held;
    this.#lane = lane;
    this.#writer = new SliceWriter(connection, { ...transactionOf(run, step.work.writer), fold: step.work.mayFold });
  }

  /** Renders and encodes a slice while the one before is still being written. */
  stage(slice: Slice): StagedCommit {
    const rows = this.#render(slice);
    const staged = this.#writer.stage(rows);
    const { step, home, held, tally } = this.#lane;
    const isBeside = home.database.name === step.work.writer.datasource;
    return {
      sendAhead: () => isBeside && staged.sendAhead(this.#advance(this.#hoped, slice, [])),
      commit: async () => {
        const from = this.position;
        this.#hoped = positionAfter(from, slice, []);
        const advance = (skipped: readonly SkippedRow[]): Statement[] => this.#advance(from, slice, skipped);
        const allowedSkips = Math.max(0, tally.skipsLeft);
        const skipped = await staged
          .commit({ allowedSkips, bookkeeping: isBeside ? advance : () => [] })
          .catch((error) => Promise.reject(this.#failure(error, slice, rows)));
        // An idempotent step whose database holds no checkpoint: after a crash here, the slice is written again.
        if (!isBeside) await home.database.commit(advance(skipped));
        this.position = positionAfter(from, slice, skipped);
        tally.commit(held.partition, this.position);
      },
    };
  }

  close(): Promise<void> {
    return this.#writer.close();
  }

  #render(slice: Slice): (Rendered & BoundRow)[] {
    const { writer, skipLimit } = this.#lane.step.work;
    this.#renderer ??= rendererOf(this.#lane.run, writer, { columns: slice.columns });
    const renderer = this.#renderer;
    let lastShape: RenderedShape | undefined;
    return slice.rows.map((row, i) => {
      try {
        const rendered = renderer.render(row);
        if (rendered.shape !== lastShape) this.#check(rendered.shape);
        lastShape = rendered.shape;
        return rendered;
      } catch (error) {
        if (!(error instanceof DaybookError)) throw error;
        if (skipLimit !== undefined && ROW_FAULTS.includes(error.code)) {
          return { shape: NO_STATEMENTS, cells: [], fault: new DatabaseFailure('data', error.message) };
        }
        const text = `Step '${this.#lane.step.id}' failed${this.#atRow(slice, i)}: ${error.text}`;
        throw new DaybookError(error.code, text, { place: error.place, cause: error });
      }
    });
  }

  /** Lint has read the file, but embedded text can add to it. */
  #check(shape: RenderedShape): void {
    if (this.#checkedShapes.has(shape)) return;
    refuseTransactionControl(
      this.#lane.step.work.writer.template.file,
      shape.statements.map(({ tokens }) => tokens),
    );
    this.#checkedShapes.add(shape);
  }

  #advance(from: Position, slice: Slice, skipped: readonly SkippedRow[]): Statement[] {
    const { home, held, tally } = this.#lane;
    const after = positionAfter(from, slice, skipped);
    if (skipped.length > 0) tally.reserveSkips(held.partition, after.skipped);
    // Another partition has used up the limit since this slice began.
    if (skipped.length > 0 && tally.skipsLeft < 0)
      throw skipped[Math.max(0, skipped.length + tally.skipsLeft)]?.failure;
    const outcome = slice.isLast ? chunkOutcome(after) : undefined;
    return [home.advance({ ...held, ...from }, { ...after, outcome }), ...this.#rowRecords(from, slice, skipped)];
  }

  #rowRecords(from: Position, { rows, keyIndex }: Slice, skipped: readonly SkippedRow[]): Statement[] {
    const { run, step, home, held, recordRow } = this.#lane;
    const failures = new Map(skipped.map(({ row, failure }) => [row, run.services.app.config.redact(failure.message)]));
    if (recordRow) return rows.map((row, i) => recordRow(row, failures.get(i)));
    return [...failures].map(([row, message]) =>
      home.skips.adding({
        lineageId: held.lineageId,
        stepId: step.id,
        partition: held.partition,
        position: from.written + from.skipped + row + 1,
        executionId: held.ownerId,
        keyColumn: step.work.key,
        rowKey: String(rows[row]?.[keyIndex]),
        message,
      }),
    );
  }

  #atRow({ rows, keyIndex }: Slice, row: number): string {
    return ` at ${this.#lane.step.work.key} = ${rows[row]?.[keyIndex]}`;
  }

  #failure(error: unknown, slice: Slice, rows: readonly Rendered[]): unknown {
    if (!(error instanceof DatabaseFailure)) return error;
    const { writer, skipLimit } = this.#lane.step.work;
    const row = error.row === undefined ? '' : this.#atRow(slice, error.row);
    const limit =
      row && skipLimit !== undefined && isByData(error) ? `, one bad row more than its skipLimit of ${skipLimit}` : '';
    return sqlError(error, this.#lane.step, writer, rows[error.row ?? 0]?.shape.statements ?? [], row + limit);
  }
}
