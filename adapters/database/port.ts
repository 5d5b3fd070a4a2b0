import type { SqlSyntax } from '../sql/lexer.ts';
import type { Statement, StatementShape } from '../sql/statement.ts';
import type { Cell, RowBatch, ScalarType } from '../values/value.ts';
import type { DatabaseFailure } from './failure.ts';

// What the engine and the store ask of a database. Every method fails with a DatabaseFailure.

export interface Result extends RowBatch {
  readonly changedRows: number;
}

export interface TransactionOptions {
  /** The limit for each statement; 0 for none. */
  readonly timeoutSeconds: number;
  /** Marks the transaction, so that `Connection.endSessions` can find it. */
  readonly label?: string;
  readonly readOnly?: boolean;
  /** It need not reach the disk before a later transaction does, since it can be done again. */
  readonly isRepeatable?: boolean;
}

export interface ExecuteOptions {
  /** The result holds no more rows than this. A statement that writes still does all its work. */
  readonly maxRows?: number;
  /** Generated columns to return as the result's rows. */
  readonly keys?: readonly string[];
}

export interface Transaction {
  /** Runs a user's statement. */
  execute(statement: Statement, options?: ExecuteOptions): Promise<Result>;
  /** Runs Daybook's own statements, in order. */
  run(statements: readonly Statement[]): Promise<Result[]>;
  /** Likewise, but last, in the commit's own round trip. */
  runLast(statements: readonly Statement[]): void;
  /** Likewise for a user's statement whose result is not needed. The transaction fails with what `explain` makes of its failure. */
  executeLast(statement: Statement, explain: (failure: DatabaseFailure) => unknown): Promise<void>;
  /** If `work` fails, undoes what it has run, and leaves the transaction usable. */
  attempt<T>(work: () => Promise<T>): Promise<T>;
}

/** The statements that a writer runs for one row. Rows that render alike share one of these. */
export interface RowShape {
  readonly statements: readonly StatementShape[];
}

export interface BoundRow {
  readonly shape: RowShape;
  /** The binds of all the shape's statements, in order. */
  readonly cells: readonly Cell[];
  /** Present for a row that is known to be bad before it is sent. Its shape has no statements. */
  readonly fault?: DatabaseFailure;
}

/** Rows that are ready to send. */
export interface StagedRows {
  /**
   * May send the transaction already, so that the database need not wait between it and the one that it is working
   * on. `bookkeeping` must have a guard that fails unless that one commits. `commit` has to follow if this is true.
   */
  sendAhead(bookkeeping: readonly Statement[]): boolean;
  /** Commits `bookkeeping` and the rows as one transaction, or nothing. */
  commit(bookkeeping: readonly Statement[]): Promise<void>;
}

/** Runs statements for many rows, as fast as one driver can. A failure names its row where it has one. */
export interface RowSender {
  /** Gets rows ready while the connection is still busy. */
  stage(rows: readonly BoundRow[]): StagedRows;
  /** Inside an open transaction, applies all of the rows or none, and leaves the transaction usable. */
  attempt(rows: readonly BoundRow[], options: { checkDeferred: boolean }): Promise<void>;
  close(): Promise<void>;
}

export interface SenderOptions extends TransactionOptions {
  /** Allows one statement for many rows where the result is provably the same. */
  readonly fold: boolean;
  /** The sender is kept between uses, and so may outlast a migration. */
  readonly isKept?: boolean;
}

export interface Connection {
  readonly isBroken: boolean;
  /** Commits Daybook's own statements as one transaction, holding no lock while it waits for this process. */
  commit(statements: readonly Statement[], options?: TransactionOptions): Promise<Result[]>;
  transaction<T>(options: TransactionOptions, work: (tx: Transaction) => Promise<T>): Promise<T>;
  /** Runs users' statements that cannot be inside a transaction, or that manage their own. */
  executeAlone(statements: Iterable<Statement>, options: TransactionOptions & ExecuteOptions): Promise<Result[]>;
  /** Runs the statements and streams the rows of the last, from one snapshot. Yields at least one batch. */
  read(statements: readonly Statement[], options: TransactionOptions): AsyncIterable<RowBatch>;
  sender(options: SenderOptions): RowSender;
  /** Forgets the settings and temporary tables that a user's SQL left behind. */
  reset(): Promise<void>;
  /** Ends the other sessions that are in a transaction with this label. Describes those that it may not end. */
  endSessions(label: string): Promise<string[]>;
  close(): Promise<void>;
}

export interface Driver {
  /** Where the database is, without credentials. */
  readonly address: string;
  connect(): Promise<Connection>;
  /** Runs `work` while no other process that uses this database holds the same lock. */
  withLock<T>(name: string, work: () => Promise<T>): Promise<T>;
  /** Present where locks held by the process, not heartbeats, show that a run is alive. */
  readonly presence?: Presence;
  /** Present where the database can tell of commits to the outbox. */
  readonly signals?: Signals;
  /** Runs a statement on the host's own client of this driver. Its errors are the client's. */
  runAsHost?(client: object, statement: Statement): Promise<void>;
  close(): Promise<void>;
}

export interface Listener {
  /** `probe` is present for a signal that `Signals.probe` has sent. */
  onSignal(probe: string | undefined): void;
  /** The listener hears nothing more. */
  onLost(cause: unknown): void;
}

export interface Signals {
  /** Opens a connection of its own, and returns what closes it. */
  listen(schema: string, listener: Listener): Promise<() => Promise<void>>;
  /** Sends a signal from any other connection, to learn whether a listener still hears. */
  probe(token: string): Statement;
}

export interface Presence {
  hold(name: string): () => void;
  isHeld(name: string): boolean;
}

/** A declared datasource. Plain data, so that a worker thread can open it too. */
export interface ServerSettings {
  readonly kind: 'server';
  readonly dialect: string;
  readonly url: string;
  readonly username?: string;
  readonly password?: string;
  readonly connectTimeoutMs: number;
  readonly keepAliveMs: number;
}

export interface EmbeddedSettings {
  readonly kind: 'embedded';
  readonly dialect: string;
  readonly folder: string;
}

export type DriverSettings = ServerSettings | EmbeddedSettings;

/** How events pass from `tql_outbox_event` to `tql_event`. */
export interface RelayDialect {
  /** DDL that follows those tables. */
  readonly ddl: readonly string[];
  /** Makes relays take turns, until the transaction ends. */
  readonly lock: Statement;
  /** Moves and numbers those of the first `limit` committed events that fit in `bytes`. Selects how many it has moved and found. */
  move(limit: number, bytes: number): Statement;
}

/** The values of one column, for many rows. */
export interface ColumnCells {
  readonly type: ScalarType;
  readonly cells: readonly Cell[];
}

/** What differs between databases in the text of SQL. Loading one loads no driver. */
export interface Dialect {
  readonly name: string;
  readonly urlPattern: RegExp;
  /** For `close.<suffix>.sql` and `migration-<suffix>/`, best first. */
  readonly fileSuffixes: readonly string[];
  readonly syntax: SqlSyntax;
  /** Replaces `not in (…)` when the list is empty, and holds for every row. */
  readonly notInNothing: string;
  readonly maxIdentifierLength: number;
  readonly columnTypes: {
    readonly longText: string;
    readonly bigint: string;
    readonly instant: string;
    readonly localTimestamp: string;
    readonly boolean: string;
    readonly uuid: string;
    /** A number that each inserted row is given, higher than any before. */
    readonly identity: string;
    /** Follows a text type, so that values compare byte by byte. */
    readonly bytewise: string;
  };
  /** The database's clock. */
  readonly now: Statement;
  /** When the server last started. */
  readonly startedAt: Statement;
  plusMs(instant: Statement, ms: Statement | number): Statement;
  epochMs(instant: Statement): Statement;
  limit(select: Statement, rows: number): Statement;
  /** Does nothing where a row with the same key exists. */
  unlessPresent(insert: Statement): Statement;
  /** Locks the rows that it selects, and passes over those that another transaction has locked. */
  unlessLocked(select: Statement): Statement;
  /** A table called `given` of these rows, in their order. */
  given(columns: Readonly<Record<string, ColumnCells>>): Statement;
  /** Holds where a column has one of these values. The text is the same however many there are. */
  among(column: string, values: ColumnCells): Statement;
  /**
   * Holds for the rows of `table` that `key` finds, at most one for each row of `rows`. Each is looked up by itself,
   * whatever the statistics say. Nobody else may be changing those rows.
   */
  lookedUp(table: Statement, rows: Statement, key: Statement): Statement;
  /** Follows a table, and joins each of its rows to a select that may refer to it. An alias comes next. */
  lateral(select: Statement): Statement;
  /** Between these two, tables are read by their indexes, even those that fill faster than statistics follow. */
  readonly byIndex: { readonly on: Statement; readonly off: Statement };
  /** DDL for an index that need not hold the rows whose last column is null. */
  sparseIndex(name: string, table: string, columns: readonly string[]): string;
  readonly relay: RelayDialect;
  /** Selects the quoted name of the current schema. */
  readonly currentSchema: Statement;
  /** Selects the names of the tables in the current schema. */
  readonly tableNames: Statement;
  /** DDL that suits a column to large values that are written once and read once. */
  tuneBulkColumn(table: string, column: string): string[];
  openDriver(settings: ServerSettings): Promise<Driver>;
}
