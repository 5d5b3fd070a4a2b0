import { SECOND } from '../../streams/time/units.ts';
import type { Failure } from './plan-window.ts';

const [SHORTEST_WAIT_MS, LONGEST_WAIT_MS] = [SECOND, 30 * SECOND];

interface Outage {
  readonly error: string;
  readonly sinceMs: number;
  readonly untilMs: number;
}

/** The tenants' datasources that a consumer cannot reach. Their messages are put off, so that other tenants' go on. */
export class TenantOutages {
  readonly #outages = new Map<string, Outage>();

  /** Says whether the outage is news. The longer it has lasted, the less often the datasource is tried. */
  note(datasource: string, error: string, nowMs: number): boolean {
    const known = this.#outages.get(datasource);
    const sinceMs = known?.sinceMs ?? nowMs;
    const waitMs = Math.min(Math.max(SHORTEST_WAIT_MS, (nowMs - sinceMs) / 2), LONGEST_WAIT_MS);
    this.#outages.set(datasource, { error, sinceMs, untilMs: nowMs + waitMs });
    return !known;
  }

  end(datasource: string): void {
    this.#outages.delete(datasource);
  }

  /** Undefined if the datasource is worth trying. */
  deferral(datasource: string | undefined, nowMs: number): Failure | undefined {
    const outage = datasource === undefined ? undefined : this.#outages.get(datasource);
    return outage && outage.untilMs > nowMs
      ? { error: outage.error, deferMs: Math.ceil(outage.untilMs - nowMs) }
      : undefined;
  }
}
