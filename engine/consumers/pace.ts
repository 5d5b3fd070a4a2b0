import { BATCH_MESSAGES } from '../../adapters/store/messages/event-log.ts';

const QUICK_MS = 100;
export const SLOW_MS = 400;
const FIRST_SIZE = 16;
const AFTER_CONTENTION_MS = 20_000;
// A transaction of its own for a failure costs about as much as savepoints for this many messages.
const FAILURE_WEIGHT = 16;

/** How many messages share a transaction: as many as keep it short, and few while it loses deadlocks. */
export class Pace {
  size: number;
  readonly #largest: number;
  #ceiling: number;
  #ceilingSetAt = 0;
  /** Rises with each message whose SQL fails, and falls with each that is settled. */
  #roughness = 0;

  constructor(largest = BATCH_MESSAGES) {
    this.#largest = largest;
    this.#ceiling = largest;
    this.size = Math.min(FIRST_SIZE, largest);
  }

  /** Failures are so frequent that it pays to find all of a window's in one transaction. */
  get expectsFailures(): boolean {
    return this.#roughness > FAILURE_WEIGHT;
  }

  afterFailure(): void {
    this.#roughness = Math.min(this.#roughness + FAILURE_WEIGHT, BATCH_MESSAGES + 2 * FAILURE_WEIGHT);
  }

  afterCommit(messages: number, tookMs: number, nowMs: number): void {
    this.#roughness = Math.max(0, this.#roughness - messages);
    if (nowMs - this.#ceilingSetAt > AFTER_CONTENTION_MS) this.#setCeiling(this.#ceiling * 4, nowMs);
    if (tookMs > SLOW_MS) this.shrinkTo(Math.ceil(messages / 2));
    else if (tookMs < QUICK_MS) this.size = Math.min(Math.max(this.size, 2 * messages), this.#ceiling);
  }

  /** Each deadlock costs the time that the database takes to notice it, so the size must not grow straight back. */
  afterContention(messages: number, nowMs: number): void {
    this.#setCeiling(Math.ceil(messages / 8), nowMs);
    this.shrinkTo(this.#ceiling);
  }

  shrinkTo(size: number): void {
    this.size = Math.min(this.size, size);
  }

  #setCeiling(ceiling: number, nowMs: number): void {
    this.#ceiling = Math.min(ceiling, this.#largest);
    this.#ceilingSetAt = nowMs;
  }
}
