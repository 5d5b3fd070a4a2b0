import type { Statement } from '../sql/statement.ts';
import { DatabaseFailure, isByData } from './failure.ts';
import type { BoundRow, Connection, RowSender, SenderOptions, StagedRows } from './port.ts';

export interface SkippedRow {
  readonly row: number;
  readonly failure: DatabaseFailure;
}

export interface SlicePolicy {
  /** How many rows may fail by their own fault. The next one fails the slice. */
  readonly allowedSkips: number;
  /** What commits with the rows. */
  bookkeeping(skipped: readonly SkippedRow[]): readonly Statement[];
}

export interface StagedSlice extends Pick<StagedRows, 'sendAhead'> {
  /** Commits the slice, or nothing. */
  commit(policy: SlicePolicy): Promise<readonly SkippedRow[]>;
}

// After a bad row the next attempt is this small, and doubles while all goes well. So what is sent in vain stays
// in proportion to what is written, however many rows are bad.
const SMALLEST_WINDOW = 4;

function firstFault(rows: readonly BoundRow[], start: number, end: number): SkippedRow | undefined {
  for (let row = start; row < Math.min(end, rows.length); row++) {
    const failure = rows[row]?.fault;
    if (failure) return { row, failure: Object.assign(failure, { row }) };
  }
  return undefined;
}

/** Runs a statement for many rows in one transaction, and says which ones failed. Written once for all drivers. */
export class SliceWriter {
  readonly #connection: Connection;
  readonly #options: SenderOptions;
  readonly #sender: RowSender;

  constructor(connection: Connection, options: SenderOptions) {
    this.#connection = connection;
    this.#options = options;
    this.#sender = connection.sender(options);
  }

  /** Does the work that needs no connection now. */
  stage(rows: readonly BoundRow[]): StagedSlice {
    const faulty = firstFault(rows, 0, rows.length);
    if (faulty) return { sendAhead: () => false, commit: (policy) => this.#recover(rows, policy, faulty.failure) };
    const staged = this.#sender.stage(rows);
    const commit: StagedSlice['commit'] = async (policy) => {
      try {
        await staged.commit(policy.bookkeeping([]));
        return [];
      } catch (error) {
        if (!isByData(error) || (error.row !== undefined && policy.allowedSkips === 0)) throw error;
        return this.#recover(rows, policy, error);
      }
    };
    return { sendAhead: staged.sendAhead, commit };
  }

  close(): Promise<void> {
    return this.#sender.close();
  }

  async #recover(rows: readonly BoundRow[], policy: SlicePolicy, failure: DatabaseFailure): Promise<SkippedRow[]> {
    if (failure.row !== undefined) {
      try {
        return await this.#writeAround(rows, policy, { known: { row: failure.row, failure }, checkDeferred: false });
      } catch (error) {
        if (!isByData(error) || error.row !== undefined) throw error;
      }
    }
    // The commit failed, so a deferred constraint is broken. Only checking after each row tells by which.
    return this.#writeAround(rows, policy, { checkDeferred: true });
  }

  #writeAround(
    rows: readonly BoundRow[],
    policy: SlicePolicy,
    { known, checkDeferred }: { known?: SkippedRow; checkDeferred: boolean },
  ): Promise<SkippedRow[]> {
    return this.#connection.transaction(this.#options, async (tx) => {
      const skipped: SkippedRow[] = [];
      let bad = known;
      let window = rows.length;
      for (let start = 0; start < rows.length; ) {
        bad ??= firstFault(rows, start, start + window);
        if (bad?.row === start) {
          if (skipped.length >= policy.allowedSkips) throw bad.failure;
          skipped.push(bad);
          bad = undefined;
          window = SMALLEST_WINDOW;
          start += 1;
          continue;
        }
        const end = bad?.row ?? Math.min(rows.length, start + window);
        try {
          await this.#sender.attempt(rows.slice(start, end), { checkDeferred });
          window *= 2;
          start = end;
        } catch (error) {
          if (!(error instanceof DatabaseFailure) || error.row === undefined) throw error;
          error.row += start;
          if (!isByData(error)) throw error;
          bad = { row: error.row, failure: error };
        }
      }
      await tx.run(policy.bookkeeping(skipped));
      return skipped;
    });
  }
}
