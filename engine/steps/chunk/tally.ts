import type { Checkpoint, Position } from '../../../adapters/store/checkpoints.ts';

/** The counts of a chunk whose partitions commit side by side, and the one `skipLimit` that they share. */
export class Tally {
  readonly #skipLimit: number;
  readonly #positions: Map<number, Position>;
  readonly #reservedSkips: Map<number, number>;

  constructor(partitions: readonly Checkpoint[], skipLimit: number) {
    this.#skipLimit = skipLimit;
    this.#positions = new Map(partitions.map((part) => [part.partition, part]));
    this.#reservedSkips = new Map(partitions.map((part) => [part.partition, part.skipped]));
  }

  get total(): Pick<Position, 'written' | 'skipped'> {
    const sum = (count: 'written' | 'skipped'): number =>
      [...this.#positions.values()].reduce((n, position) => n + position[count], 0);
    return { written: sum('written'), skipped: sum('skipped') };
  }

  /** Negative once more are reserved than the limit allows. */
  get skipsLeft(): number {
    return [...this.#reservedSkips.values()].reduce((left, reserved) => left - reserved, this.#skipLimit);
  }

  /** Before a commit, says how many rows a partition will have skipped in all. */
  reserveSkips(partition: number, skipped: number): void {
    this.#reservedSkips.set(partition, skipped);
  }

  commit(partition: number, position: Position): void {
    this.#positions.set(partition, position);
  }
}
