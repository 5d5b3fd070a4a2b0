import { merge } from 'rxjs';
import { type Actor, createActor, fromCallback, fromPromise, toPromise, waitFor } from 'xstate';
import { OUTAGE_PATIENCE_MS } from '../../adapters/store/records.ts';
import { type NodeState, nodeMachine } from '../../machines/node.ts';
import { Clock } from '../../streams/clock.ts';
import { registerConsumers } from '../consumers/register.ts';
import { migrateToServe } from '../migrations/migrate-app.ts';
import { type Services, stoppingError } from '../runs/services.ts';
import type { Workplace } from '../workplace.ts';
import { duties$ } from './duties.ts';
import { type Health, healthCheck } from './health.ts';
import { joinCluster, newMember, registerSchedules } from './join.ts';
import { messagingDuties$ } from './messaging-duties.ts';
import type { Post } from './post.ts';
import { alertOnDocuments } from './standing-alerts.ts';

interface Joined {
  readonly services: Services;
  readonly post: Post;
  health(): Promise<Health>;
}

/** Drives the node machine for one app. */
export class Node {
  readonly #actor: Actor<typeof nodeMachine>;
  readonly #stopped: Promise<unknown>;
  #member: Post['member'] | undefined;
  #joined: Joined | undefined;

  constructor(workplace: Workplace) {
    const serve = fromCallback(() => {
      const { services, post } = this.#joined as Joined;
      // A node outlasts a longer outage than a command, whose caller is waiting.
      services.store.records.patienceMs = Math.max(OUTAGE_PATIENCE_MS, services.app.settings.livenessWindowMs);
      const subscription = merge(
        duties$(services, post, workplace.queueWakeUps),
        messagingDuties$(services, post, workplace.outboxWakeUps),
      ).subscribe();
      return () => {
        subscription.unsubscribe();
        services.store.records.patienceMs = OUTAGE_PATIENCE_MS;
      };
    });
    const join = fromPromise(() => workplace.use((services) => this.#join(services)));
    const drain = fromPromise(() =>
      workplace.close(async ({ store }) => {
        if (this.#member) await store.cluster.remove(this.#member).catch(() => {});
      }),
    );
    this.#actor = createActor(nodeMachine.provide({ actors: { join, serve, drain } })).start();
    this.#stopped = toPromise(this.#actor);
  }

  get state(): NodeState {
    return this.#actor.getSnapshot().value;
  }

  async start(): Promise<void> {
    if (this.state === 'idle') this.#actor.send({ type: 'start' });
    const { value, context } = await waitFor(this.#actor, (snapshot) => snapshot.value !== 'starting');
    if (value === 'idle') throw context.startError;
    if (value !== 'serving') throw stoppingError();
  }

  async stop(): Promise<void> {
    if (this.state !== 'stopped') this.#actor.send({ type: 'stop' });
    await this.#stopped;
  }

  async health(): Promise<Health> {
    return this.state === 'serving' && this.#joined ? this.#joined.health() : 'DOWN';
  }

  async #join(services: Services): Promise<void> {
    const { app, store } = services;
    this.#member ??= newMember(app);
    const member = this.#member;
    // First, so that a node that is refused has changed nothing.
    await joinCluster(services, member);
    if (app.settings.areMigrationsEnabled) await migrateToServe(services);
    await alertOnDocuments(services);
    await registerConsumers(services);
    const schedules = await registerSchedules(services);
    const clock = new Clock(() => performance.now());
    await clock.follow(() => store.cluster.now());
    this.#joined = { services, post: { member, clock, schedules }, health: healthCheck(services) };
  }
}
