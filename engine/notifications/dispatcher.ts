import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Subject } from 'rxjs';
import type { DueNotification, SendClaim, Verdict } from '../../adapters/store/messages/send-queue.ts';
import { deliveryChange } from '../../machines/delivery.ts';
import { MINUTE, SECOND } from '../../streams/time/units.ts';
import type { Services } from '../runs/services.ts';
import { afterLapse, afterSend, handedBack } from './verdicts.ts';

// A send ends within two minutes. That leaves half a minute for the claim's answer, and as long for the verdict.
const LEASE_MS = 3 * MINUTE;
const LATEST_START_MS = 30 * SECOND;
// In a rolling deploy, another node knows the channel and takes its notifications well within this time.
const UNKNOWN_CHANNEL_WAIT_MS = 10 * MINUTE;
// A send that is cut off may have arrived, and would arrive again.
const SHUTDOWN_GRACE_MS = 5 * SECOND;
const AFTER_LOST_RACE_MS = 100;
// Mail servers limit the connections of one client.
const SENDS_AT_ONCE = { mail: 4, other: 16 };

/** One channel's share of the node, so that a slow channel holds up no other. */
interface Lane {
  readonly channel: string;
  /** How long a notification must have been due before this node takes it. */
  readonly overdueMs: number;
  free: number;
  /** The end of an open breaker, on the steady clock. */
  pausedUntil: number;
}

/** Sends an app's notifications. Every node does, and claims only those that it can start at once. */
export class NotificationDispatcher {
  /** Tells that a send has ended, and left room for another. */
  readonly room$ = new Subject<void>();
  readonly #services: Services;
  readonly #onError: (error: unknown) => void;
  readonly #lanes = new Map<string, Lane>();
  readonly #interruption = new AbortController();
  #searchedAt = -Infinity;

  constructor(services: Services, onError: (error: unknown) => void) {
    const { app, stopping } = services;
    this.#services = services;
    this.#onError = onError;
    for (const channel of app.notifications.names) this.#addLane(channel, 0);
    setMaxListeners(0, this.#interruption.signal);
    const graceMs = Math.min(SHUTDOWN_GRACE_MS, (app.settings.shutdownTimeoutMs ?? Infinity) / 2);
    stopping.addEventListener('abort', () => setTimeout(() => this.#interruption.abort(), graceMs).unref());
  }

  /** Starts what is due, without waiting for it to end. Answers with how soon there will be more to do. */
  async dispatch(): Promise<number | undefined> {
    const { app, store } = this.#services;
    await this.#findUnknownChannels();
    const open = [...this.#lanes.values()].filter(({ free }) => free > 0);
    if (open.length === 0) return undefined;
    const waits = await store.sendQueue.waits(
      app.settings.appName,
      open.map(({ channel }) => channel),
    );
    let soonestMs = Infinity;
    for (const lane of open) {
      const dueInMs = (waits.get(lane.channel) ?? Infinity) + lane.overdueMs;
      const waitMs = Math.max(dueInMs, lane.pausedUntil - performance.now());
      soonestMs = Math.min(soonestMs, waitMs > 0 ? waitMs + 1 : await this.#fill(lane));
    }
    return soonestMs;
  }

  #addLane(channel: string, overdueMs: number): void {
    const free = SENDS_AT_ONCE[this.#services.app.notifications.typeOf(channel) === 'mail' ? 'mail' : 'other'];
    this.#lanes.set(channel, { channel, overdueMs, free, pausedUntil: 0 });
  }

  /** Not at every wake-up, since their notifications have to wait anyway. */
  async #findUnknownChannels(): Promise<void> {
    const { app, store } = this.#services;
    if (performance.now() - this.#searchedAt < Math.min(app.messaging.dispatchMs, MINUTE)) return;
    for (const channel of await store.sendQueue.channels(app.settings.appName))
      if (!this.#lanes.has(channel)) this.#addLane(channel, UNKNOWN_CHANNEL_WAIT_MS);
    this.#searchedAt = performance.now();
  }

  /** Answers with how soon to look at the lane again. */
  async #fill(lane: Lane): Promise<number> {
    const { app, store, stopping, track } = this.#services;
    const found = await store.sendQueue.due(app.settings.appName, lane.channel, lane.overdueMs, lane.free);
    if (stopping.aborted) return Infinity;
    const claim = { id: randomUUID(), status: deliveryChange('claim').to, leaseMs: LEASE_MS };
    const askedAt = performance.now();
    const rows = await store.sendQueue.claim(found, claim);
    const isLate = performance.now() - askedAt > LATEST_START_MS;
    lane.free -= rows.length;
    for (const row of rows) {
      const delivery = this.#attempt(lane, row, isLate).then((verdict) => this.#settle(row, claim, verdict));
      track(
        delivery.catch(this.#onError).finally(() => {
          lane.free += 1;
          this.room$.next();
        }),
      );
    }
    return rows.length > 0 ? 0 : AFTER_LOST_RACE_MS;
  }

  async #attempt(lane: Lane, row: DueNotification, isLate: boolean): Promise<Verdict> {
    const { app, stopping } = this.#services;
    if (row.status === 'CLAIMED') return afterLapse(row, app.messaging);
    if (isLate || stopping.aborted) return handedBack(row);
    const { signal } = this.#interruption;
    const result = await app.notifications.send(row, signal);
    // Otherwise the whole backlog would be claimed and handed back, over and over.
    if (result.kind === 'deferred') lane.pausedUntil = performance.now() + result.retryAfterMs;
    return result.kind === 'failed' && signal.aborted ? handedBack(row) : afterSend(row, result, app.messaging);
  }

  async #settle(row: DueNotification, claim: SendClaim, verdict: Verdict): Promise<void> {
    const { store, log } = this.#services;
    if (!(await store.sendQueue.settle(row, claim, verdict))) return;
    const { status, attempts, error } = verdict;
    const name = `Notification ${row.id} from ${row.source}`;
    if (status === 'DEAD') log.warn(`${name} is dead after attempt ${attempts}: ${error}`);
    else if (status === 'FAILED' && attempts === 1) log.warn(`${name} failed, and will be tried again: ${error}`);
  }
}
