export interface BreakerPolicy {
  readonly failureThreshold: number;
  readonly openMs: number;
}

/** Counts each host's failures in a row. Times are on one steady clock. */
export class Breaker {
  readonly #hosts = new Map<string, { failures: number; openUntilMs: number }>();

  /** 0 if the host may be called. */
  waitMs(host: string, nowMs: number): number {
    return Math.max(0, Math.ceil((this.#hosts.get(host)?.openUntilMs ?? nowMs) - nowMs));
  }

  succeeded(host: string): void {
    this.#hosts.delete(host);
  }

  /** The count outlives a pause, so the first failure after it starts the next. */
  failed(host: string, nowMs: number, { failureThreshold, openMs }: BreakerPolicy): void {
    const failures = (this.#hosts.get(host)?.failures ?? 0) + 1;
    this.#hosts.set(host, { failures, openUntilMs: failures >= failureThreshold ? nowMs + openMs : nowMs });
  }
}
