import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { RequestLimits } from '../config/server-settings.ts';

/** Bounds the requests that each datasource has in hand or waiting, so that a slow one holds up only its own. */
export class Admission {
  readonly #maxPending: number;
  readonly #maxWaitMs: number;
  readonly #pending = new Map<string, number>();

  constructor({ maxPending, maxWaitMs }: RequestLimits) {
    this.#maxPending = maxPending;
    this.#maxWaitMs = maxWaitMs;
  }

  /** `work` calls its argument when its turn has come, which fails if the caller has probably given up by then. */
  async admit<T>(datasource: string, work: (refuseIfLate: () => void) => Promise<T>): Promise<T> {
    const pending = this.#pending.get(datasource) ?? 0;
    if (pending >= this.#maxPending) {
      const text = `Datasource '${datasource}' has ${pending} requests pending, which is tesseraql.http.maxPendingRequests.`;
      throw new DaybookError(codes.tooBusy, text);
    }
    const deadline = performance.now() + this.#maxWaitMs;
    this.#pending.set(datasource, pending + 1);
    try {
      return await work(() => {
        if (performance.now() <= deadline) return;
        throw new DaybookError(
          codes.tooBusy,
          `No connection to '${datasource}' was free within tesseraql.http.maxWait.`,
        );
      });
    } finally {
      this.#pending.set(datasource, (this.#pending.get(datasource) as number) - 1);
    }
  }
}
