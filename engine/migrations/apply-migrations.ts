import type { Database } from '../../adapters/database/database.ts';
import { DatabaseFailure, isFailure } from '../../adapters/database/failure.ts';
import type { Connection } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import { type HistoryEntry, MigrationHistory } from '../../adapters/store/migration-history.ts';
import { storeError } from '../../adapters/store/records.ts';
import type { AppParts } from '../app/app-parts.ts';
import { placeOfFailure, type SourcedShape, shapeOfStatement } from '../sql/rendered-sql.ts';
import { compareVersions, findMigrations, historyTable, type Migration } from './find-migrations.ts';
import { managesTransactions, statementsOf } from './migration-statements.ts';

const NO_LIMITS = { timeoutSeconds: 0, maxRows: 0 };

function pendingOf(migrations: readonly Migration[], history: readonly HistoryEntry[], table: string): Migration[] {
  const failed = history.find(({ isSuccess }) => !isSuccess);
  if (failed) {
    throw new DaybookError(
      codes.migrationMismatch,
      `${failed.script} is recorded as failed. Undo what it did, and delete its row from ${table}.`,
    );
  }
  const versions = history.flatMap(({ version }) => version ?? []).sort(compareVersions);
  const baseline = history.find(({ type }) => type === 'BASELINE')?.version;
  return migrations.filter(({ version, description, checksum, file }) => {
    const mismatch = (text: string): DaybookError =>
      new DaybookError(codes.migrationMismatch, text, { place: { file } });
    if (version === undefined)
      return history.findLast((entry) => !entry.version && entry.description === description)?.checksum !== checksum;
    if (baseline !== undefined && compareVersions(version, baseline) <= 0) return false;
    const applied = history.find(
      (entry) => entry.version !== undefined && compareVersions(entry.version, version) === 0,
    );
    if (applied && applied.checksum !== checksum)
      throw mismatch('This migration has changed since it was applied. Restore it, and put the change in a new one.');
    const highest = versions.at(-1);
    if (!applied && highest !== undefined && compareVersions(version, highest) < 0) {
      throw mismatch(`This migration is new, but version ${highest} is already applied. Give it a higher version.`);
    }
    return !applied;
  });
}

function aftermath({ kind }: DatabaseFailure, isAtomic: boolean): string {
  if (!isAtomic)
    return 'It ran outside a transaction, so its earlier statements may have taken effect. Undo them, fix it and migrate again.';
  return kind === 'connection'
    ? 'It was applied whole or not at all. Migrate again.'
    : 'Nothing of it was applied. Fix it and migrate again.';
}

async function apply(
  migration: Migration,
  isSelfManaged: boolean,
  connection: Connection,
  history: MigrationHistory,
): Promise<void> {
  let current: SourcedShape | undefined;
  function* statements(): Generator<Statement> {
    for (const tokens of statementsOf(migration)) {
      current = shapeOfStatement(tokens);
      yield { ...current, cells: [] };
    }
    // What fails from here on, such as a deferred constraint, belongs to no line.
    current = undefined;
  }
  const record = [history.append({ ...migration, type: 'SQL', isSuccess: true })];

  /** False, with nothing applied, if a statement refuses to run in a transaction. */
  async function tryAtomically(): Promise<boolean> {
    try {
      await connection.transaction(NO_LIMITS, async (tx) => {
        // First, since the file may switch to a role that cannot write the history.
        await tx.run(record);
        for (const statement of statements()) await tx.execute(statement, NO_LIMITS);
      });
      return true;
    } catch (error) {
      if (isFailure(error, 'needsAutocommit')) return false;
      throw error;
    }
  }

  let isAtomic = true;
  try {
    if (!isSelfManaged && (await tryAtomically())) return;
    isAtomic = false;
    await connection.executeAlone(statements(), NO_LIMITS);
    await connection.reset();
    await connection.commit(record);
  } catch (cause) {
    if (!(cause instanceof DatabaseFailure)) throw cause;
    const place = placeOfFailure(migration.file, current ? [current] : [], Object.assign(cause, { statement: 0 }));
    const text = `A migration failed: ${cause.message}. ${aftermath(cause, isAtomic)}`;
    throw new DaybookError(codes.migrationFailed, text, { place, cause });
  } finally {
    await connection.reset();
  }
}

/** Applies a datasource's pending migrations under Flyway's rules, to it or to a tenant's database that stands in for it. */
export async function applyMigrations(
  app: AppParts,
  datasource: string,
  database: Database,
  onApplied: (file: string) => void,
): Promise<void> {
  const migrations = findMigrations(app, datasource);
  if (migrations.length === 0) return;
  const table = historyTable(app, datasource);
  await database.driver
    .withLock(table, async () => {
      const history = await MigrationHistory.open(database, table);
      const pending = pendingOf(migrations, await history.entries(), table);
      // Every pending file is read to its end before the first is applied.
      const selfManaged = new Set(pending.filter(managesTransactions));
      for (const migration of pending) {
        const startedAt = performance.now();
        await database.steps.use((connection) => apply(migration, selfManaged.has(migration), connection, history));
        onApplied(migration.file);
        await history.timeLatest(performance.now() - startedAt);
      }
    })
    .catch((error) => Promise.reject(storeError(database, error)));
}
