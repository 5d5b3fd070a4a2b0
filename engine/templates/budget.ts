import { pastLimit } from './syntax.ts';

export interface RenderLimits {
  /** In UTF-16 code units. */
  readonly maxLength: number;
  /** A step is one element, one turn of a loop, or one term of an expression. */
  readonly maxSteps: number;
  readonly maxMs: number;
}

export const DEFAULT_LIMITS: RenderLimits = { maxLength: 10_000_000, maxSteps: 5_000_000, maxMs: 5000 };

/** Rendering holds the event loop, and nested loops can take for ever without writing anything. */
export class Budget {
  readonly #limits: RenderLimits;
  readonly #endMs: number;
  #steps = 0;

  constructor(limits: RenderLimits) {
    this.#limits = limits;
    this.#endMs = performance.now() + limits.maxMs;
  }

  spend(): void {
    const { maxSteps, maxMs } = this.#limits;
    if (++this.#steps > maxSteps) throw pastLimit(`Rendering takes more than ${maxSteps} steps.`);
    // One step can be slow, such as comparing two large values.
    if (this.#steps % 32 === 0 && performance.now() > this.#endMs)
      throw pastLimit(`Rendering takes more than ${maxMs} ms.`);
  }

  requireFits(length: number): void {
    const { maxLength } = this.#limits;
    if (length > maxLength) throw pastLimit(`The output is longer than ${maxLength} characters.`);
  }
}
