import { Subject } from 'rxjs';
import { DaybookError } from '../adapters/errors/daybook-error.ts';
import { Heartbeats } from '../adapters/liveness/heartbeats.ts';
import { openStore } from '../adapters/store/store.ts';
import type { App } from './app/app.ts';
import { MAIN } from './config/datasource-config.ts';
import type { Logger } from './logger.ts';
import { Datasources } from './runs/datasources.ts';
import { drain } from './runs/drain.ts';
import { HEARTBEAT_RETRY_MS } from './runs/reap-abandoned-runs.ts';
import type { Progress, Transition } from './runs/reports.ts';
import { refuseWhenStopping, type Services } from './runs/services.ts';

/** Opens an app's services when something first needs them, keeps track of the work that uses them, and closes them. */
export class Workplace {
  readonly log: Logger;
  readonly transitions = new Subject<Transition>();
  readonly progress = new Subject<Progress>();
  readonly queueWakeUps = new Subject<void>();
  readonly outboxWakeUps = new Subject<string | undefined>();
  readonly #app: App;
  readonly #datasources: Datasources;
  readonly #stopping = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  #heartbeats: Heartbeats | undefined;
  #opening: Promise<Services> | undefined;

  constructor(app: App, logger: Logger) {
    const { config } = app;
    this.#app = app;
    this.log = {
      info: (message) => logger.info(config.redact(message)),
      warn: (message) => logger.warn(config.redact(message)),
    };
    this.#datasources = new Datasources(app.datasources, this.log);
  }

  /** Does work that `close` waits for. No secret leaves in its error. */
  async use<T>(work: (services: Services) => Promise<T>): Promise<T> {
    refuseWhenStopping({ stopping: this.#stopping.signal });
    this.#opening ??= this.#open();
    const operation = this.#opening.then(work, (error) => {
      this.#opening = undefined;
      throw error;
    });
    this.#track(operation);
    try {
      return await operation;
    } catch (error) {
      const { config } = this.#app;
      const isLeaking = error instanceof DaybookError && config.redact(error.text) !== error.text;
      throw isLeaking ? new DaybookError(error.code, config.redact(error.text), { place: error.place }) : error;
    }
  }

  /** Stops this process's runs at their next checkpoints, does `lastly`, and closes everything. */
  async close(lastly: (services: Services) => Promise<void>): Promise<void> {
    this.#stopping.abort();
    const services = await this.#opening?.catch(() => undefined);
    if (services) {
      await drain(services, this.#underWay);
      await lastly(services);
    }
    await this.#heartbeats?.close(this.log.warn);
    await this.#app.notifications.close();
    await this.#datasources.close();
    for (const subject of [this.transitions, this.progress, this.queueWakeUps, this.outboxWakeUps]) subject.complete();
  }

  #track(work: Promise<unknown>): void {
    const settled: Promise<unknown> = work.catch(() => {}).then(() => this.#underWay.delete(settled));
    this.#underWay.add(settled);
  }

  async #open(): Promise<Services> {
    const main = await this.#datasources.database(MAIN);
    const store = await openStore(main);
    const intervalMs = this.#app.settings.heartbeatIntervalMs;
    const heartbeats = Heartbeats.open(
      { driver: main.settings, intervalMs, retryMs: Math.min(intervalMs, HEARTBEAT_RETRY_MS) },
      this.log.warn,
    );
    this.#heartbeats = heartbeats;
    return {
      app: this.#app,
      log: this.log,
      store,
      datasources: this.#datasources,
      live: new Map(),
      givenUp: new Set(),
      unmigratedTenants: new Set(),
      stopping: this.#stopping.signal,
      showAlive: (executionId) => (main.driver.presence ?? heartbeats).hold(executionId),
      track: (work) => this.#track(work),
      wakeQueue: () => this.queueWakeUps.next(),
      wakeOutbox: (tenant) => this.outboxWakeUps.next(tenant),
      degraded: new Set(),
      onTransition: (transition) => this.transitions.next(transition),
      onProgress: (progress) => this.progress.next(progress),
    };
  }
}
