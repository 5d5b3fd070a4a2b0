import type { FrontEntry } from '../../adapters/store/queue.ts';
import { redeemEntry, skipEntry } from '../runs/queue-entries.ts';
import { nameOf, type Services } from '../runs/services.ts';
import type { Started } from '../runs/start-run.ts';
import { supervise } from './supervise.ts';

/** Starts the queue's runs as their turns come. Every node does, and the one that takes an entry runs it. */
export class Dispatcher {
  readonly #services: Services;
  readonly #onError: (error: unknown) => void;
  readonly #taking = new Set<string>();
  /** A node runs a job's tenants one after another. */
  readonly #jobsWithTenantRun = new Set<string>();

  constructor(services: Services, onError: (error: unknown) => void) {
    this.#services = services;
    this.#onError = onError;
  }

  async dispatch(): Promise<void> {
    const { app, store } = this.#services;
    const entries = await store.queue.front(app.settings.appName);
    const firstDates = new Map(
      entries.filter(({ isFirst }) => isFirst).map(({ key, businessDate }) => [nameOf(key), businessDate]),
    );
    for (const entry of entries) {
      // A job that this node does not know or cannot run is left to one that can.
      const job = app.jobs.find(entry.key.jobId);
      if (!job || entry.isPaused || this.#taking.has(entry.id)) continue;
      const waits = entry.waits || job.overlap === 'queue';
      const isSkippable = !waits && job.overlap === 'skip';
      const hasTenant = entry.key.tenant !== undefined;

      if (!entry.isFirst) {
        // Otherwise the runs of tenants that take longer in all than the schedule allows would pile up.
        if (isSkippable && hasTenant && firstDates.get(nameOf(entry.key)) === entry.businessDate)
          this.#take(entry, false, () =>
            skipEntry(this.#services, entry, "The tenant's previous run is still waiting its turn."),
          );
      } else if (!(waits && (entry.isJobRunning || entry.hasWaiter))) {
        const takesTurn = hasTenant && !(isSkippable && entry.isJobRunning);
        if (!(takesTurn && this.#jobsWithTenantRun.has(job.id)))
          this.#take(entry, takesTurn, () => redeemEntry(this.#services, entry, { isUnattended: true }));
      }
    }
  }

  #take({ id, key }: FrontEntry, takesTurn: boolean, start: () => Promise<Started | undefined>): void {
    const services = this.#services;
    this.#taking.add(id);
    if (takesTurn) this.#jobsWithTenantRun.add(key.jobId);
    const work = async (): Promise<void> => {
      try {
        const started = await start().finally(() => this.#taking.delete(id));
        services.wakeQueue();
        await supervise(services, started);
      } finally {
        if (takesTurn) this.#jobsWithTenantRun.delete(key.jobId);
      }
      services.wakeQueue();
    };
    services.track(work().catch(this.#onError));
  }
}
