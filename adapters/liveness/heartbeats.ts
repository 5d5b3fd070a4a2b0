import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import type { DriverSettings } from '../database/port.ts';

export interface HeartbeatSettings {
  readonly driver: DriverSettings;
  readonly intervalMs: number;
  /** The pause after a heartbeat that could not be written. */
  readonly retryMs: number;
}

export type HeartbeatCommand = readonly ['add' | 'delete', executionId: string];

const shared = new Map<string, Heartbeats>();

/** Reports this process's runs as alive, from a thread of their own: a blocked event loop is not a death. */
export class Heartbeats {
  readonly #settings: HeartbeatSettings;
  readonly #users: ((message: string) => void)[] = [];
  #worker: Worker | undefined;

  /** Apps on one database share the thread and its one statement. Each has to call `close` with its `warn`. */
  static open(settings: HeartbeatSettings, warn: (message: string) => void): Heartbeats {
    const heartbeats = shared.get(JSON.stringify(settings)) ?? new Heartbeats(settings);
    shared.set(JSON.stringify(settings), heartbeats);
    heartbeats.#users.push(warn);
    return heartbeats;
  }

  private constructor(settings: HeartbeatSettings) {
    this.#settings = settings;
  }

  /** Beats for an execution until the returned function is called. */
  hold(executionId: string): () => void {
    const worker = this.#worker ?? this.#start();
    const send = (...command: HeartbeatCommand): void => worker.postMessage(command);
    send('add', executionId);
    return () => send('delete', executionId);
  }

  async close(warn: (message: string) => void): Promise<void> {
    this.#users.splice(this.#users.indexOf(warn), 1);
    if (this.#users.length > 0) return;
    shared.delete(JSON.stringify(this.#settings));
    await this.#worker?.terminate();
  }

  #start(): Worker {
    const worker = new Worker(createRequire(import.meta.url).resolve('#heartbeat-worker'), {
      workerData: this.#settings,
      execArgv: [],
    });
    worker.on('message', (message) => this.#users[0]?.(message));
    worker.on('error', (error) => this.#users[0]?.(`Heartbeats have stopped: ${error.message}`));
    worker.on('exit', () => {
      this.#worker = undefined;
    });
    worker.unref();
    this.#worker = worker;
    return worker;
  }
}
