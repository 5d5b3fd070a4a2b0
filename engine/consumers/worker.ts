import { type Observable, Subject } from 'rxjs';
import { consumerId } from '../../adapters/store/messages/cursors.ts';
import type { LoggedEvent, Positions } from '../../adapters/store/messages/event-log.ts';
import type { Clock } from '../../streams/clock.ts';
import type { Post } from '../cluster/post.ts';
import type { Consumer } from '../routes/route.ts';
import { failureBehind } from '../routes/route-errors.ts';
import type { Services } from '../runs/services.ts';
import { Lease } from './lease.ts';
import { type Batch, positionsAfter, Settler } from './settler.ts';

// While another node works for a consumer, this often it is checked that it still does.
const LOOK_AGAIN_MS = 250;
const SOONEST_RETRY_MS = 10;

/** Works for one consumer on one node. Of all nodes, one at a time does, and so its messages keep their order. */
export class ConsumerWorker {
  readonly name: string;
  /** The log has grown past where this node knows the consumer to be. */
  readonly news$: Observable<void>;
  readonly #news = new Subject<void>();
  readonly #services: Services;
  readonly #clock: Clock;
  readonly #id: string;
  readonly #lease: Lease;
  readonly #settler: Settler;
  #heads: Positions = {};
  /** After trouble it waits for its timer, or each new event would have it knock at a database that is down. */
  #isInTrouble = false;

  constructor(services: Services, post: Post, route: Consumer) {
    this.name = route.consume.name;
    this.news$ = this.#news.asObservable();
    this.#services = services;
    this.#clock = post.clock;
    this.#id = consumerId(services.app.settings.appName, this.name);
    this.#lease = new Lease(services, post, route, this.#id);
    this.#settler = new Settler(services, route, this.#lease, this.#id, post.member.id);
  }

  get isWorking(): boolean {
    return this.#lease.isHeld;
  }

  hear(heads: Positions): void {
    this.#heads = heads;
    if (this.#isInTrouble) return;
    if (!this.#lease.cursor || this.#isBehind(this.#lease.positions)) this.#news.next();
  }

  /** Applies messages until none is due. Answers with how soon to look again, if there is a reason to. */
  async drain(): Promise<number | undefined> {
    const lease = this.#lease;
    this.#isInTrouble = false;
    while (!this.#services.stopping.aborted) {
      try {
        // A claim checks what is remembered, and saves a round trip. Anything else needs the cursor as it is.
        if (!this.#mayClaim() || lease.cursor?.owner) await lease.refresh();
        if (!lease.isHeld && !this.#mayClaim()) break;
        const next = lease.isHeld ? undefined : await lease.claim();
        if (!lease.isHeld) {
          if (lease.cursor) continue;
          return LOOK_AGAIN_MS;
        }
        await this.#consume(next);
        await lease.release();
        break;
      } catch (error) {
        const isOvertaken = failureBehind(error)?.kind === 'guard';
        // So that another node, which may reach what this one cannot, does not take it for a crash.
        if (!isOvertaken) await lease.release().catch(() => {});
        lease.cursor = undefined;
        this.#isInTrouble = !isOvertaken;
        if (!isOvertaken) throw error;
      }
    }
    const { retryMs, pause } = lease.cursor ?? {};
    if (lease.isHeldElsewhere) return LOOK_AGAIN_MS;
    return retryMs === undefined || pause ? undefined : Math.max(SOONEST_RETRY_MS, retryMs - this.#clock.now() + 1);
  }

  #isBehind(positions: Positions): boolean {
    return Object.keys(this.#lease.positions).some((stream) => (this.#heads[stream] ?? 0) > (positions[stream] ?? 0));
  }

  #isRetryDue(): boolean {
    return (this.#lease.cursor?.retryMs ?? Infinity) < this.#clock.now();
  }

  #mayClaim(): boolean {
    const { cursor, positions, isHeldElsewhere } = this.#lease;
    if (!cursor || cursor.pause || isHeldElsewhere) return false;
    return cursor.owner !== undefined || this.#isBehind(positions) || this.#isRetryDue();
  }

  /** Takes turns between the log and the held messages, so that neither starves the other. */
  async #consume(first: readonly LoggedEvent[] | undefined): Promise<void> {
    const lease = this.#lease;
    const { store, stopping } = this.#services;
    const isGoing = (): boolean => lease.isHeld && !lease.cursor?.pause && !stopping.aborted;
    let ahead: Promise<Batch> | undefined = first?.length
      ? Promise.resolve({ messages: first, prepared: [] })
      : undefined;
    const isLast = (positions: Positions): boolean => !ahead && !this.#isBehind(positions) && !this.#isRetryDue();

    for (let hasWorked = true; hasWorked && isGoing(); ) {
      const due = this.#isRetryDue() ? await store.held.due(this.#id) : [];
      if (due.length > 0) await this.#settler.settle({ messages: due, prepared: [] }, () => false);
      if (!isGoing()) return;

      const batch = await (ahead ?? (this.#isBehind(lease.positions) ? this.#read(lease.positions) : undefined));
      const after = positionsAfter(lease.positions, batch?.messages ?? []);
      hasWorked = due.length > 0 || Boolean(batch?.messages.length);
      // The next batch is read and rendered while the database applies this one.
      ahead = batch?.messages.length && this.#isBehind(after) ? this.#read(after) : undefined;
      ahead?.catch(() => {});
      if (batch) await this.#settler.settle(batch, isLast);
    }
  }

  async #read(positions: Positions): Promise<Batch> {
    const messages = await this.#services.store.events.read(positions);
    // After a crash, a message is not touched before its mark is stored.
    const isCareful = this.#lease.cursor?.singly !== 0 || this.#lease.crashedOn !== undefined;
    return { messages, prepared: isCareful ? [] : messages.map(this.#settler.prepare) };
  }
}
