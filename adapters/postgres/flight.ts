import { serialize } from 'pg-protocol';
import { DatabaseFailure } from '../database/failure.ts';
import { quotedElement } from '../values/structured.ts';
import type { Cell } from '../values/value.ts';

const MAX_BINDS = 65_535;
const BIND = 0x42;
const EXECUTE_ALL = serialize.execute({});
const DESCRIBE_PORTAL = serialize.describe({ type: 'P' });
// Below this length, copying ASCII by hand beats the call into Buffer.write.
const SHORT_TEXT = 40;

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE] = [0x22, 0x5c, 0x2c, 0x7b, 0x7d];

/** A bind's value. A list is sent as an array. */
export type Bound = Cell | readonly Cell[];

export interface Parsed {
  readonly text: string;
  readonly typeIds: readonly number[];
  /** Some of its types are left to the server, so it must not stay prepared past its transaction. */
  readonly isInferred?: boolean;
}

/**
 * Protocol messages that travel together, with no wait for an answer between them. Bind is encoded here because
 * it is sent once per row, and the driver's encoder allocates several buffers for each.
 */
export class Flight {
  /** How many statements the flight runs. */
  executions = 0;
  #bytes: Buffer;
  #length = 0;

  constructor(capacity = 512) {
    this.#bytes = Buffer.allocUnsafe(capacity);
  }

  get bytes(): Buffer {
    return this.#bytes.subarray(0, this.#length);
  }

  parse(name: string, { text, typeIds }: Parsed): this {
    if (typeIds.length > MAX_BINDS) {
      throw new DatabaseFailure(
        'other',
        `the statement has ${typeIds.length} binds and PostgreSQL takes ${MAX_BINDS}; bind a long list as one array, with "= any(…)"`,
      );
    }
    return this.#append(serialize.parse({ name, text, types: [...typeIds] }));
  }

  describeStatement(name: string): this {
    return this.#append(serialize.describe({ type: 'S', name }));
  }

  close(name: string): this {
    return this.#append(serialize.close({ type: 'S', name }));
  }

  /** Runs a prepared statement on `count` of the cells, and asks for no description of its rows. */
  run(name: string, cells: readonly Bound[], first = 0, count = cells.length): this {
    this.#bind(name, cells, first, count);
    this.executions += 1;
    return this.#append(EXECUTE_ALL);
  }

  /** Parses and runs a statement once. Stops after `maxRows` rows, unless that is 0. */
  query(statement: Parsed, cells: readonly Cell[], maxRows = 0): this {
    return this.parse('', statement).queryPrepared('', cells, maxRows);
  }

  queryPrepared(name: string, cells: readonly Cell[], maxRows = 0): this {
    this.#bind(name, cells, 0, cells.length);
    this.executions += 1;
    return this.#append(DESCRIBE_PORTAL).#append(maxRows === 0 ? EXECUTE_ALL : serialize.execute({ rows: maxRows }));
  }

  commands(texts: readonly string[]): this {
    for (const text of texts) this.parse('', { text, typeIds: [] }).run('', []);
    return this;
  }

  #bind(name: string, cells: readonly Bound[], first: number, count: number): void {
    const start = this.#length;
    let bytes = this.#reserve(name.length + 16);
    bytes[start] = BIND;
    bytes[start + 5] = 0;
    let at = writeText(bytes, start + 6, name);
    bytes[at] = 0;
    // No format codes, so every value is text; then the number of values.
    at = writeInt32(bytes, at + 1, count);
    for (let i = first; i < first + count; i++) {
      const cell = cells[i] ?? null;
      this.#length = at;
      bytes = this.#reserve(6 + mostBytes(cell));
      const end =
        cell === null
          ? at + 4
          : typeof cell === 'string'
            ? writeText(bytes, at + 4, cell)
            : writeArray(bytes, at + 4, cell);
      writeInt32(bytes, at, cell === null ? -1 : end - at - 4);
      at = end;
    }
    bytes[at] = 0;
    bytes[at + 1] = 0;
    this.#length = at + 2;
    writeInt32(bytes, start + 1, this.#length - start - 1);
  }

  #append(message: Buffer): this {
    this.#reserve(message.length).set(message, this.#length);
    this.#length += message.length;
    return this;
  }

  #reserve(size: number): Buffer {
    if (this.#length + size > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.#length + size, this.#bytes.length * 2));
      this.#bytes.copy(larger, 0, 0, this.#length);
      this.#bytes = larger;
    }
    return this.#bytes;
  }
}

function writeInt32(bytes: Buffer, at: number, value: number): number {
  bytes[at] = value >>> 24;
  bytes[at + 1] = value >>> 16;
  bytes[at + 2] = value >>> 8;
  bytes[at + 3] = value;
  return at + 4;
}

function writeText(bytes: Buffer, at: number, text: string): number {
  if (text.length > SHORT_TEXT) return at + bytes.write(text, at);
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 0x7f) return at + bytes.write(text, at);
    bytes[at + i] = code;
  }
  return at + text.length;
}

function mostBytes(value: Bound): number {
  if (value === null) return 0;
  if (typeof value === 'string') return value.length * 3;
  let size = 2;
  for (const cell of value) size += 5 + (cell === null ? 0 : cell.length * 3);
  return size;
}

function writeQuoted(bytes: Buffer, at: number, text: string): number {
  bytes[at] = QUOTE;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 0x7f || code === QUOTE || code === BACKSLASH) return at + bytes.write(quotedElement(text), at);
    bytes[at + 1 + i] = code;
  }
  bytes[at + 1 + text.length] = QUOTE;
  return at + text.length + 2;
}

/** Straight into the message: joining the elements as strings first took a third of a folded chunk's time. */
function writeArray(bytes: Buffer, start: number, cells: readonly Cell[]): number {
  let at = start;
  bytes[at++] = OPEN_BRACE;
  for (const cell of cells) {
    if (at > start + 1) bytes[at++] = COMMA;
    at = cell === null ? writeText(bytes, at, 'NULL') : writeQuoted(bytes, at, cell);
  }
  bytes[at] = CLOSE_BRACE;
  return at + 1;
}
