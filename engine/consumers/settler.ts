import { setTimeout as sleep } from 'node:timers/promises';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import type { Cursor, Progress } from '../../adapters/store/messages/cursors.ts';
import type { Positions } from '../../adapters/store/messages/event-log.ts';
import type { Message, SetAside } from '../../adapters/store/messages/held-messages.ts';
import { isOutage } from '../../adapters/store/records.ts';
import { type Home, homeOf } from '../routes/home.ts';
import { Pipeline } from '../routes/pipeline.ts';
import type { Consumer } from '../routes/route.ts';
import { failureBehind, routeError } from '../routes/route-errors.ts';
import type { Services } from '../runs/services.ts';
import { Applier, isTransient, type MessageFault, MessagesFailed } from './applier.ts';
import { failureLog } from './failure-log.ts';
import type { Lease } from './lease.ts';
import { Pace } from './pace.ts';
import { type Knowledge, type Plan, planWindow } from './plan-window.ts';
import { type Prepared, preparer } from './prepare.ts';
import { TenantOutages } from './tenant-outages.ts';

// How often a message that is alone may lose a race or its connection before that counts as its failure.
const STRIKES = 3;
// So many lost serialization checks, with a longer pause after each, count as one lost race.
const COLLISIONS = 8;
const FIRST_COLLISION_PAUSE_MS = 5;

const CRASH = new DaybookError(
  codes.crashedConsumer,
  'The process died while it was applying this message and no other.',
);

/** Messages that were read together. */
export interface Batch {
  readonly messages: readonly Message[];
  /** Those that are ready so far. */
  readonly prepared: Prepared[];
}

interface BatchState extends Knowledge {
  hasLookedUpKeys: boolean;
  strikes: number;
  collisions: number;
}

export function positionsAfter(positions: Positions, messages: readonly Message[]): Positions {
  const after = { ...positions };
  for (const { stream, number, held } of messages) if (!held) after[stream] = number;
  return after;
}

/** Takes a batch to its end: each message is applied, skipped or set aside, a window of them to a transaction. */
export class Settler {
  readonly prepare: (message: Message) => Prepared;
  readonly #services: Services;
  readonly #route: Consumer;
  readonly #lease: Lease;
  readonly #id: string;
  readonly #applier: Applier;
  readonly #pace: Pace;
  readonly #outages = new TenantOutages();
  readonly #report: (setAside: readonly SetAside[]) => void;
  /** Keys are looked up only where repeats have been met. Otherwise inserting them shows whether they are new. */
  #expectsRepeats = false;

  constructor(services: Services, route: Consumer, lease: Lease, id: string, label: string) {
    const pipeline = new Pipeline(route, services.app.settings.timeoutSeconds);
    this.#services = services;
    this.#route = route;
    this.#lease = lease;
    this.#id = id;
    this.#applier = new Applier(services, route, pipeline, label);
    this.#pace = new Pace(pipeline.mayLeaveState ? 1 : undefined);
    this.#report = failureLog(services.log, route.consume.name);
    this.prepare = preparer(services, route, id, pipeline);
  }

  /** `isLast` is asked before the final commit, which lets go of the lease if it says yes. */
  async settle(batch: Batch, isLast: (positions: Positions) => boolean): Promise<void> {
    const { messages } = batch;
    const state: BatchState = {
      blocked: await this.#blockedKeys(messages),
      consumed: new Map(),
      failures: new Map(),
      hasLookedUpKeys: false,
      strikes: 0,
      collisions: 0,
    };
    for (let start = 0; start < messages.length && !this.#services.stopping.aborted; ) {
      const window = await this.#nextWindow(batch, start, state);
      if (!state.hasLookedUpKeys && (this.#expectsRepeats || messages[0]?.held)) await this.#lookUpKeys(window, state);
      const plan = planWindow(window, state, this.#services.app.messaging);
      let tookMs: number;
      try {
        tookMs = await this.#commit(window, plan, start + window.length === messages.length ? isLast : () => false);
      } catch (error) {
        await this.#learnFrom(error, window, plan, state);
        continue;
      }
      this.#pace.afterCommit(window.length, tookMs, performance.now());
      this.#report(plan.setAside);
      for (const key of plan.newlyBlocked) state.blocked.add(key);
      state.hasLookedUpKeys = false;
      state.strikes = 0;
      state.collisions = 0;
      start += window.length;
    }
  }

  async #blockedKeys(messages: readonly Message[]): Promise<Set<string>> {
    if (messages[0]?.held || this.#lease.cursor?.retryMs === undefined) return new Set();
    const keys = new Set(messages.flatMap(({ key }) => key ?? []));
    return new Set(await this.#services.store.held.blockedKeys(this.#id, [...keys]));
  }

  async #nextWindow({ messages, prepared }: Batch, start: number, { failures }: BatchState): Promise<Prepared[]> {
    const lease = this.#lease;
    const first = messages[start] as Message;
    if (first.number === lease.crashedOn) {
      // Not even read, since reading it may be what kills.
      failures.set(first.number, { error: CRASH.message, isCrash: true });
      return [{ message: first }];
    }
    const isAlone = (message: Message): boolean => message.held?.isSuspect || message.number === lease.crashedOn;
    const isSolo = isAlone(first) || (lease.cursor as Cursor).singly > 0;
    // Committed first, because a message that kills the process never reaches the code that counts failures.
    if (isSolo) await lease.mark({ inHand: first.number });

    const window: Prepared[] = [];
    const nowMs = performance.now();
    let datasource: string | undefined;
    for (const message of messages.slice(start, start + (isSolo ? 1 : this.#pace.size))) {
      if (window.length > 0 && isAlone(message)) break;
      prepared[start + window.length] ??= this.prepare(message);
      const next = prepared[start + window.length] as Prepared;
      const failure = next.fault
        ? { error: this.#describe(next.fault) }
        : this.#outages.deferral(next.datasource, nowMs);
      if (failure) failures.set(message.number, failure);
      else {
        datasource ??= next.datasource;
        if (next.datasource !== datasource) break;
      }
      window.push(next);
    }
    return window;
  }

  async #lookUpKeys(window: readonly Prepared[], state: BatchState): Promise<void> {
    const keys = window.flatMap(({ consumedKey }) => consumedKey?.key ?? []);
    const found = keys.length > 0 ? await this.#services.store.consumedKeys.find(keys) : [];
    for (const consumed of found) state.consumed.set(consumed.key, consumed);
    state.hasLookedUpKeys = true;
    this.#expectsRepeats = found.length > 0;
  }

  /** Returns how long the messages' own transaction took. */
  async #commit(window: readonly Prepared[], plan: Plan, isLast: (positions: Positions) => boolean): Promise<number> {
    const { records, held, consumedKeys, cursors } = this.#services.store;
    const lease = this.#lease;
    const cursor = lease.cursor as Cursor;
    const positions = positionsAfter(
      cursor.positions,
      window.map(({ message }) => message),
    );
    const changes = held.changing(this.#id, plan);
    const progress: Partial<Progress> = { positions, inHand: undefined, singly: Math.max(0, cursor.singly - 1) };
    const ending = changes.length === 0 && isLast(positions) ? { owner: undefined, singly: 0 } : {};
    const [first, second] = plan.applied;
    const expectsFailures = second !== undefined && this.#pace.expectsFailures;
    let tookMs = 0;

    await lease.advance({ ...progress, ...ending }, async (advancing) => {
      const bookkeeping: Statement[] = [advancing, ...consumedKeys.adding(plan.consumedKeys), ...changes];
      const { on, off } = records.database.dialect.byIndex;
      if (first)
        tookMs = await this.#applier.apply(
          await this.#homeOf(first),
          plan.applied,
          [on, ...bookkeeping, off],
          expectsFailures,
        );
      else await records.writeByIndex(bookkeeping);
    });
    if (first?.datasource) this.#outages.end(first.datasource);
    if (window[0]?.message.number === lease.crashedOn) lease.crashedOn = undefined;
    // Only the time is taken over. If the turn has changed, the next guard has to fail.
    if (changes.length > 0)
      lease.cursor = { ...(lease.cursor as Cursor), retryMs: (await cursors.current(this.#id))?.retryMs };
    return tookMs;
  }

  async #homeOf(prepared: Prepared): Promise<Home> {
    try {
      return await homeOf(this.#services, this.#route, prepared.message.tenant);
    } catch (error) {
      throw isOutage(error) ? error : new MessagesFailed({ prepared, error });
    }
  }

  /** Narrows down whose fault a failed transaction was. Throws if it can be no message's. */
  async #learnFrom(
    thrown: unknown,
    window: readonly Prepared[],
    { applied, consumedKeys }: Plan,
    state: BatchState,
  ): Promise<void> {
    const error = thrown instanceof MessagesFailed ? thrown.cause : thrown;
    const { kind, isUnserializable } = failureBehind(error) ?? {};
    const [first] = applied;
    if (!first || kind === 'guard') throw error;
    if (error instanceof DaybookError && error.code === codes.unreachable) return this.#noteOutage(first, error);
    // Consumers' cursors share an index page, so under SERIALIZABLE even unrelated batches collide, whatever their size.
    if (isUnserializable && ++state.collisions % COLLISIONS !== 0)
      return sleep(Math.random() * FIRST_COLLISION_PAUSE_MS * 2 ** (state.collisions % COLLISIONS));

    const blame = (faults: readonly MessageFault[]): void => {
      for (const fault of faults) {
        state.failures.set(fault.prepared.message.number, {
          error: this.#describe(routeError(fault.error, this.#route)),
        });
        this.#pace.afterFailure();
      }
      // What follows the last of them may fail too, and each time all before it would be sent again.
      this.#pace.shrinkTo(window.indexOf((faults.at(-1) as MessageFault).prepared) + 1);
    };
    const mayPass = isTransient(error);
    if (thrown instanceof MessagesFailed && !mayPass) blame(thrown.faults);
    else if (!mayPass && !state.hasLookedUpKeys && consumedKeys.length > 0) await this.#lookUpKeys(window, state);
    else if (kind === 'contention' && applied.length > 1) this.#pace.afterContention(window.length, performance.now());
    else if (applied.length > 1) this.#pace.shrinkTo(Math.ceil(window.length / 2));
    else if (!mayPass || ++state.strikes >= STRIKES) blame([{ prepared: first, error }]);
  }

  /** Throws, unless the datasource is a tenant's own. Without any other, no message could go on. */
  #noteOutage({ datasource = this.#route.datasource, message }: Prepared, error: DaybookError): void {
    if (datasource === this.#route.datasource) throw error;
    const text = this.#describe(error);
    if (this.#outages.note(datasource, text, performance.now()))
      this.#services.log.warn(`The events of tenant '${message.tenant}' wait for ${this.#route.consume.name}: ${text}`);
  }

  #describe(error: unknown): string {
    return this.#services.app.config.redact(error instanceof DaybookError ? error.message : messageOf(error));
  }
}
