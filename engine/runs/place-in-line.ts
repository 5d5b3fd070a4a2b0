import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JobKey } from '../../adapters/store/records.ts';
import { PLACE_LEASE_MS, type Waiter } from '../../adapters/store/waiters.ts';
import type { Services } from './services.ts';

const RENEWAL_MS = PLACE_LEASE_MS / 5;

/**
 * A start's claim to its job's next turn. Without one, a caller would lose every turn to the node that has just
 * ended a run, which knows of that first.
 */
export class PlaceInLine {
  readonly #services: Services;
  readonly #key: JobKey;
  readonly #id = randomUUID();
  readonly #left = new AbortController();
  #isTaken = false;

  constructor(services: Services, key: JobKey) {
    this.#services = services;
    this.#key = key;
  }

  /** A start that has taken no place is behind all that have. */
  async isBehindAnother(): Promise<boolean> {
    return ((await this.#services.store.waiters.first(this.#key)) ?? this.#id) !== this.#id;
  }

  /** Holds the place until `leave`. */
  async take(): Promise<void> {
    if (this.#isTaken) return;
    this.#isTaken = true;
    const { store, track } = this.#services;
    const waiter = { id: this.#id, key: this.#key, sinceMs: await store.cluster.now() };
    await store.waiters.hold(waiter);
    track(this.#keep(waiter));
  }

  leave(): void {
    this.#left.abort();
  }

  // A write that fails costs a turn, or holds the others up until the lease ends. Neither is worth failing a run for.
  async #keep(waiter: Waiter): Promise<void> {
    const { waiters } = this.#services.store;
    const { signal } = this.#left;
    while (await sleep(RENEWAL_MS, true, { signal }).catch(() => false)) await waiters.hold(waiter).catch(() => {});
    await waiters.leave(waiter).catch(() => {});
    this.#services.wakeQueue();
  }
}
