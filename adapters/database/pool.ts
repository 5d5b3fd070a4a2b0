import type { Connection } from './port.ts';

export interface PoolSettings {
  readonly size: number;
  readonly idleTimeoutMs: number;
  readonly maxLifetimeMs: number;
}

/**
 * Connections of any driver. Unlike the drivers' own pools it hands out several at once, so steps that each hold
 * one connection and wait for a second cannot exist.
 */
export class Pool {
  readonly #connect: () => Promise<Connection>;
  readonly #settings: PoolSettings;
  readonly #openedAt = new Map<Connection, number>();
  readonly #idle: { connection: Connection; timer: NodeJS.Timeout }[] = [];
  readonly #waiting: { wanted: number; admit: () => void }[] = [];
  #free: number;
  #isClosed = false;

  constructor(connect: () => Promise<Connection>, settings: PoolSettings) {
    this.#connect = connect;
    this.#settings = settings;
    this.#free = settings.size;
  }

  use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.#admitted(1, () => this.#lend(work));
  }

  useTwo<T>(work: (first: Connection, second: Connection) => Promise<T>): Promise<T> {
    return this.#admitted(2, () => this.#lend((first) => this.#lend((second) => work(first, second))));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { timer } of this.#idle.splice(0)) clearTimeout(timer);
    await Promise.all([...this.#openedAt.keys()].map((connection) => this.#discard(connection)));
  }

  async #admitted<T>(count: number, work: () => Promise<T>): Promise<T> {
    // A pool of one still serves a chunk, which then has it to itself.
    const wanted = Math.min(count, this.#settings.size);
    await new Promise<void>((admit) => {
      this.#waiting.push({ wanted, admit });
      this.#admitWaiting();
    });
    try {
      return await work();
    } finally {
      this.#free += wanted;
      this.#admitWaiting();
    }
  }

  #admitWaiting(): void {
    for (let next = this.#waiting[0]; next && next.wanted <= this.#free; next = this.#waiting[0]) {
      this.#waiting.shift();
      this.#free -= next.wanted;
      next.admit();
    }
  }

  async #lend<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = this.#takeIdle() ?? (await this.#open());
    try {
      return await work(connection);
    } finally {
      this.#takeBack(connection);
    }
  }

  async #open(): Promise<Connection> {
    const connection = this.#isClosed ? undefined : await this.#connect();
    if (!connection || this.#isClosed) {
      await connection?.close();
      throw new Error('the engine has stopped');
    }
    this.#openedAt.set(connection, performance.now());
    return connection;
  }

  #takeIdle(): Connection | undefined {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      clearTimeout(idle.timer);
      if (!idle.connection.isBroken) return idle.connection;
      void this.#discard(idle.connection);
    }
    return undefined;
  }

  #takeBack(connection: Connection): void {
    // What has cut this one off has probably cut the idle ones off too, and they would say so only when used.
    if (connection.isBroken) this.#discardIdle();
    const age = performance.now() - (this.#openedAt.get(connection) ?? 0);
    if (this.#isClosed || connection.isBroken || age > this.#settings.maxLifetimeMs) {
      void this.#discard(connection);
      return;
    }
    const timer = setTimeout(() => {
      this.#idle.splice(this.#idle.indexOf(entry), 1);
      void this.#discard(connection);
    }, this.#settings.idleTimeoutMs).unref();
    const entry = { connection, timer };
    this.#idle.push(entry);
  }

  #discardIdle(): void {
    for (const { connection, timer } of this.#idle.splice(0)) {
      clearTimeout(timer);
      void this.#discard(connection);
    }
  }

  async #discard(connection: Connection): Promise<void> {
    if (this.#openedAt.delete(connection)) await connection.close();
  }
}
