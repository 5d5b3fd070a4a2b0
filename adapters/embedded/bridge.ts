import type { Socket } from 'node:net';
import type { PGlite } from '@electric-sql/pglite';
import { serialize } from 'pg-protocol';

const SYNC = 0x53;
const QUERY = 0x51;
const TERMINATE = 0x58;
const HEADER = 5;
// AuthenticationOk, then ReadyForQuery outside a transaction.
const GREETING = Buffer.from('520000000800000000' + '5a0000000549', 'hex');

/** Cuts a client's bytes into requests: runs of whole messages that end where the client waits for an answer. */
class Requests {
  #bytes: Buffer = Buffer.alloc(0);
  #length = 0;
  #scanned = 0;
  #isGreeted = false;

  *take(chunk: Buffer): Generator<Buffer | 'startup' | 'terminate'> {
    if (this.#length + chunk.length > this.#bytes.length) {
      this.#bytes = Buffer.concat([this.#bytes.subarray(0, this.#length)], 2 * this.#length + chunk.length);
    }
    this.#length += chunk.copy(this.#bytes, this.#length);
    while (this.#scanned + HEADER <= this.#length) {
      // The startup message alone has no type byte.
      const end = this.#isGreeted
        ? this.#scanned + 1 + this.#bytes.readUInt32BE(this.#scanned + 1)
        : this.#bytes.readUInt32BE(0);
      if (end > this.#length) return;
      const type = this.#bytes[this.#scanned];
      this.#scanned = end;
      if (this.#isGreeted && type !== SYNC && type !== QUERY && type !== TERMINATE) continue;
      const request = this.#bytes.subarray(0, end);
      this.#bytes = this.#bytes.subarray(end);
      this.#length -= end;
      this.#scanned = 0;
      if (!this.#isGreeted) yield 'startup';
      else yield type === TERMINATE ? 'terminate' : request;
      this.#isGreeted = true;
    }
  }
}

/**
 * Lets several clients share PGlite's one session. They take turns, a whole request at a time, and one that opens
 * a transaction keeps its turn until it ends that or disconnects.
 */
export class Bridge {
  readonly #database: PGlite;
  readonly #whenIdle: () => Promise<void>;
  #queue: { readonly client: Socket; readonly request: Buffer }[] = [];
  readonly #clients = new Set<Socket>();
  #lastRequestAt = 0;
  #holder: Socket | undefined;
  #working: Promise<void> | undefined;

  /** `whenIdle` runs between transactions, with the session to itself. */
  constructor(database: PGlite, whenIdle: () => Promise<void>) {
    this.#database = database;
    this.#whenIdle = whenIdle;
  }

  /** For how long nobody has asked anything or been in a transaction. */
  get quietMs(): number {
    return this.#holder ? 0 : performance.now() - this.#lastRequestAt;
  }

  disconnectAll(): void {
    for (const client of this.#clients) client.destroy();
  }

  accept(client: Socket): void {
    this.#clients.add(client);
    const requests = new Requests();
    client.on('data', (chunk: Buffer) => {
      this.#lastRequestAt = performance.now();
      for (const request of requests.take(chunk)) {
        if (request === 'startup') client.write(GREETING);
        else if (request === 'terminate') client.end();
        else this.#queue.push({ client, request });
      }
      this.#work();
    });
    client.on('error', () => client.destroy());
    client.on('close', () => {
      this.#clients.delete(client);
      this.#queue = this.#queue.filter((waiting) => waiting.client !== client);
      this.#work();
    });
  }

  async settled(): Promise<void> {
    await this.#working;
  }

  #work(): void {
    this.#working = (this.#working ?? Promise.resolve()).then(() => this.#serveQueue());
  }

  async #serveQueue(): Promise<void> {
    for (;;) {
      if (this.#holder?.destroyed) await this.#exchange(this.#holder, serialize.query('rollback'));
      const index = this.#queue.findIndex(({ client }) => client === (this.#holder ?? client));
      const [next] = index < 0 ? [] : this.#queue.splice(index, 1);
      if (!next) return;
      await this.#exchange(next.client, next.request);
    }
  }

  async #exchange(client: Socket, request: Buffer): Promise<void> {
    const answer: Buffer[] = [];
    await this.#database.execProtocolRawStream(request, {
      syncToFs: false,
      onRawData: (data) => answer.push(Buffer.from(data)),
    });
    this.#lastRequestAt = performance.now();
    if (client.writable) client.write(Buffer.concat(answer));
    this.#holder = this.#database.isInTransaction() ? client : undefined;
    if (!this.#holder) await this.#whenIdle();
  }
}
