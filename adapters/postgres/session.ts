import { randomBytes } from 'node:crypto';
import pg from 'pg';
import type { TransactionOptions } from '../database/port.ts';
import { Flight } from './flight.ts';
import { Wire } from './wire.ts';

// What exact values and long reads need. Each is set only where the server's default differs, and only per
// transaction, which is as long as a setting may last behind a pooler.
const REQUIRED_SETTINGS: readonly (readonly [name: string, acceptable: RegExp, value: string])[] = [
  ['datestyle', /^ISO/, 'ISO'],
  ['intervalstyle', /^postgres$/, 'postgres'],
  ['bytea_output', /^hex$/, 'hex'],
  ['extra_float_digits', /^[1-3]$/, '3'],
  ['idle_in_transaction_session_timeout', /^0$/, '0'],
];

export function applicationName(label: string): string {
  return `daybook ${label}`;
}

const labelling = (label: string): string => `application_name = ${pg.escapeLiteral(applicationName(label))}`;

/** A name for a cursor or prepared statement that is free even where clients share a server session. */
export function uniqueName(): string {
  return `t${randomBytes(6).toString('hex')}`;
}

interface BackendKey {
  readonly processID: number;
  readonly secretKey: number;
}

/** An open connection and what is known of the other end. */
export class Session {
  readonly wire: Wire;
  /** The embedded database: all clients take turns in one server session, so none may idle in a transaction. */
  readonly isShared: boolean;
  /** Each transaction may be served by another server session. */
  readonly isPooled: boolean;
  readonly #settings: readonly string[];

  static async open(config: pg.ClientConfig, isShared: boolean): Promise<Session> {
    const wire = new Wire(new pg.Client(config));
    try {
      await wire.client.connect();
      const current = REQUIRED_SETTINGS.map(([name]) => `current_setting('${name}')`).join(', ');
      const [result] = await wire.results(new Flight().commands([`select pg_backend_pid(), ${current}`]));
      const [processId, ...values] = result?.rows[0] ?? [];
      const settings = REQUIRED_SETTINGS.filter(([, acceptable], i) => !acceptable.test(values[i] ?? '')).map(
        ([name, , value]) => `set local ${name} = '${value}'`,
      );
      // A pooler makes up the process id that it announces.
      const isPooled = !isShared && processId !== String((wire.client as unknown as BackendKey).processID);
      return new Session(wire, isShared, isPooled, settings);
    } catch (error) {
      await wire.close();
      throw error;
    }
  }

  private constructor(wire: Wire, isShared: boolean, isPooled: boolean, settings: readonly string[]) {
    this.wire = wire;
    this.isShared = isShared;
    this.isPooled = isPooled;
    this.#settings = settings;
  }

  /** A flight that starts a transaction. */
  begin({ timeoutSeconds, label, readOnly, isRepeatable }: TransactionOptions, mode = ''): Flight {
    return new Flight().commands([
      `begin ${mode}${readOnly ? ' read only' : ''}`,
      ...this.#settings,
      ...(this.isShared ? [] : [`set local statement_timeout = ${Math.ceil(timeoutSeconds * 1000)}`]),
      ...(label === undefined ? [] : [`set local ${labelling(label)}`]),
      ...(isRepeatable && !this.isShared ? ['set local synchronous_commit = off'] : []),
    ]);
  }

  /** Labels the session itself, until it is reset. One that others use too cannot be labelled. */
  async label(label: string | undefined): Promise<void> {
    if (label === undefined || this.isPooled || this.isShared) return;
    await this.wire.results(new Flight().commands([`set ${labelling(label)}`]));
  }

  /** Leaves the connection outside any transaction, or broken. */
  async rollBack(first = new Flight()): Promise<void> {
    if (this.wire.isBroken || !this.wire.isInTransaction) return;
    const { failure } = await this.wire.send([first.commands(['rollback'])]);
    if (failure) await this.wire.close();
  }

  /** Asks the server to cancel the statement that is running. Unlike a setting, this works outside a transaction. */
  cancel(): void {
    const { client } = this.wire;
    const { processID, secretKey } = client as unknown as BackendKey;
    const request = new pg.Connection() as pg.Connection & {
      connect(portOrPath: number | string, host?: string): void;
      cancel(processID: number, secretKey: number): void;
    };
    request.on('connect', () => request.cancel(processID, secretKey)).on('error', () => this.wire.close());
    if (client.host.startsWith('/')) request.connect(`${client.host}/.s.PGSQL.${client.port}`);
    else request.connect(client.port, client.host);
  }
}
