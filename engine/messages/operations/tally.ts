import type { DeliveryStatus } from '../../../machines/delivery.ts';
import { type ChangeReport, type StatusNames, shown } from './reports.ts';

const IDS_SHOWN = 20;

/** How many messages a change handles at a time. */
export const PAGE = 5000;

/** Counts a change as it goes, in memory that does not grow with it. */
export class Tally {
  readonly #names: StatusNames<string>;
  readonly #limit: number;
  readonly #byStatus: Record<string, number> = {};
  readonly #overtakenIds: string[] = [];
  #count = 0;
  #overtaken = 0;

  constructor(names: StatusNames<string>, limit = Infinity) {
    this.#names = names;
    this.#limit = limit;
  }

  /** How many messages to read next. */
  get room(): number {
    return Math.min(PAGE, this.#limit - this.#count);
  }

  add(status: DeliveryStatus, count = 1): void {
    if (count === 0) return;
    const name = shown(this.#names, status);
    this.#byStatus[name] = (this.#byStatus[name] ?? 0) + count;
    this.#count += count;
  }

  addOvertaken(id: string): void {
    if (this.#overtaken++ < IDS_SHOWN) this.#overtakenIds.push(id);
  }

  report(isDryRun = false): ChangeReport {
    return {
      isDryRun,
      count: this.#count,
      byStatus: this.#byStatus,
      overtaken: this.#overtaken,
      overtakenIds: this.#overtakenIds,
    };
  }
}
