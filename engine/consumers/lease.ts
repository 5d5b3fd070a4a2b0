import { isDeepStrictEqual } from 'node:util';
import { isFailure } from '../../adapters/database/failure.ts';
import { hasExited } from '../../adapters/liveness/process-identity.ts';
import { guard, type Statement } from '../../adapters/sql/statement.ts';
import { type Cursor, cursorOf, LEASE_MS, type Owner, type Progress } from '../../adapters/store/messages/cursors.ts';
import { BATCH_MESSAGES, eventsOf, type LoggedEvent, type Positions } from '../../adapters/store/messages/event-log.ts';
import type { Post } from '../cluster/post.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { Consumer } from '../routes/route.ts';
import { failureBehind } from '../routes/route-errors.ts';
import type { Services } from '../runs/services.ts';

// A mark only has to outlive the process.
const MARKING = { timeoutSeconds: 30, isRepeatable: true };
// The cursor is locked if its owner is only slow.
const TAKING_OVER = { ...MARKING, timeoutSeconds: 0.25 };

/** One node's hold on one consumer's cursor. Every commit shows the turn that it follows. */
export class Lease {
  /** As this node last knew it. */
  cursor: Cursor | undefined;
  /** The message that the previous owner was taking alone when it died. */
  crashedOn: number | undefined;
  readonly #services: Services;
  readonly #post: Post;
  readonly #route: Consumer;
  readonly #id: string;
  readonly #self: Owner;
  /** An owner that is found in a long transaction gets another lease's worth of time. */
  #patientUntilMs = 0;

  constructor(services: Services, post: Post, route: Consumer, id: string) {
    this.#services = services;
    this.#post = post;
    this.#route = route;
    this.#id = id;
    this.#self = { id: post.member.id, process: post.member.ownerProcess };
  }

  get isHeld(): boolean {
    return this.cursor?.owner?.id === this.#self.id;
  }

  get isHeldElsewhere(): boolean {
    const { owner, leaseUntilMs = 0 } = this.cursor ?? {};
    return (
      owner !== undefined &&
      !this.isHeld &&
      Math.max(leaseUntilMs, this.#patientUntilMs) > this.#post.clock.now() &&
      !hasExited(owner.process)
    );
  }

  /** The positions on the streams that this node's document names. Another version's may name others. */
  get positions(): Positions {
    return Object.fromEntries(
      Object.entries(this.cursor?.positions ?? {}).filter(([stream]) => this.#route.consume.streams.includes(stream)),
    );
  }

  async refresh(): Promise<void> {
    this.cursor = await this.#services.store.cursors.current(this.#id);
  }

  /** Tries to become the owner. In the same round trip it reads the log, and returns what comes next if it has won. */
  async claim(): Promise<LoggedEvent[] | undefined> {
    const { cursors, events, records } = this.#services.store;
    const cursor = this.cursor as Cursor;
    const { positions } = this;
    const isAfterCrash = cursor.owner !== undefined;
    const singly = isAfterCrash && cursor.inHand === undefined ? BATCH_MESSAGES : 0;
    const reading = Object.keys(positions).length > 0 && !isAfterCrash ? [events.reading(positions)] : [];
    this.cursor = undefined;
    try {
      const claiming = cursors.advancing(cursor, { owner: this.#self, singly, inHand: cursor.inHand });
      const [claimed, current, read] = await records.writeByIndex(
        [claiming, cursors.selecting(this.#id), ...reading],
        isAfterCrash ? TAKING_OVER : MARKING,
      );
      this.cursor = cursorOf(current);
      if (claimed?.changedRows !== 1) return undefined;
      this.crashedOn = cursor.inHand;
      // A database that crashes forgets its last marks, so a turn may come round again at another position.
      return isDeepStrictEqual(this.positions, positions) ? eventsOf(read) : [];
    } catch (error) {
      if (!cursor.owner || !isFailure(failureBehind(error), 'timeout')) throw error;
      if (!(await this.#cutOffIfSilent(cursor.owner))) this.#patientUntilMs = this.#post.clock.now() + LEASE_MS;
      return undefined;
    }
  }

  /** Lets `commit` store a change, with a guard that fails unless the cursor is still as this node knows it. */
  async advance(change: Partial<Progress>, commit: (advancing: Statement) => Promise<unknown>): Promise<void> {
    const cursor = this.cursor as Cursor;
    const next = { ...cursor, ...change, turn: cursor.turn + 1 };
    await commit(guard(this.#services.store.cursors.advancing(cursor, next)));
    this.cursor = next;
  }

  mark(change: Partial<Progress>): Promise<void> {
    const { records } = this.#services.store;
    return this.advance(change, (advancing) => records.writeByIndex([advancing], MARKING));
  }

  async release(): Promise<void> {
    if (this.isHeld) await this.mark({ owner: undefined, singly: 0, inHand: undefined });
  }

  /** An owner that is in a transaction past its lease is either slow or suspended. Its node's heartbeat tells which. */
  async #cutOffIfSilent({ id }: Owner): Promise<boolean> {
    const { app, store, datasources } = this.#services;
    const members = await store.cluster.members(app.settings.appName);
    if (members.some((member) => member.id === id && member.silenceMs <= member.livenessWindowMs)) return false;
    for (const name of new Set([this.#route.datasource, MAIN]))
      await (await datasources.database(name)).bookkeeping.use((connection) => connection.endSessions(id));
    return true;
  }
}
