import type { Cell } from '../values/value.ts';
import type { Flight, Parsed } from './flight.ts';
import { type Session, uniqueName } from './session.ts';

const MAX_KEPT = 200;

/** The frequent statements that a connection keeps prepared, where its server session is its own. */
export class KeptStatements {
  readonly #mayKeep: boolean;
  readonly #names = new Map<string, string>();
  readonly #onServer = new Set<string>();

  constructor({ isPooled, isShared }: Session) {
    this.#mayKeep = !isPooled && !isShared;
  }

  query(flight: Flight, parsed: Parsed, cells: readonly Cell[], maxRows = 0): Flight {
    if (parsed.isInferred) return flight.query(parsed, cells, maxRows);
    const key = `${parsed.typeIds} ${parsed.text}`;
    if (this.#mayKeep && !this.#names.has(key) && this.#names.size < MAX_KEPT) this.#names.set(key, uniqueName());
    const name = this.#names.get(key);
    if (name === undefined) return flight.query(parsed, cells, maxRows);
    if (!this.#onServer.has(name)) flight.close(name).parse(name, parsed);
    this.#onServer.add(name);
    return flight.queryPrepared(name, cells, maxRows);
  }

  /** After a failure the server passes over what follows, and the failure may be that of a stale plan. */
  doubt(): void {
    this.#onServer.clear();
  }
}
