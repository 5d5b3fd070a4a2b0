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

/** Reports this process's runs as alive, from a thread of their own: a blocked event loop is not a death. */
export class Heartbeats {
  readonly #settings: HeartbeatSettings;
  readonly #warn: (message: string) => void;
  #worker: Worker | undefined;

  constructor(settings: HeartbeatSettings, warn: (message: string) => void) {
    this.#settings = settings;
    this.#warn = warn;
  }

  /** Beats for an execution until the returned function is called. */
  hold(executionId: string): () => void {
    const worker = this.#worker ?? this.#start();
    const send = (...command: HeartbeatCommand): void => worker.postMessage(command);
    send('add', executionId);
    return () => send('delete', executionId);
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }

  #start(): Worker {
    const worker = new Worker(createRequire(import.meta.url).resolve('#heartbeat-worker'), {
      workerData: this.#settings,
      execArgv: [],
    });
    worker.on('message', this.#warn);
    worker.on('error', (error) => this.#warn(`Heartbeats have stopped: ${error.message}`));
    worker.on('exit', () => {
      this.#worker = undefined;
    });
    worker.unref();
    this.#worker = worker;
    return worker;
  }
}
