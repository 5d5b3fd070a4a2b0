import type { Database } from '../../adapters/database/database.ts';
import { DatabaseFailure, isFailure } from '../../adapters/database/failure.ts';
import type { Connection } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { controlsTransaction } from '../../adapters/sql/classify.ts';
import { lex } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import { type HistoryEntry, MigrationHistory } from '../../adapters/store/migration-history.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { AppParts } from '../jobs/site.ts';
import { placeOfFailure, type SourcedShape, shapeOfStatement } from '../sql/rendered-sql.ts';
import { compareVersions, findMigrations, type Migration } from './find-migrations.ts';

const NO_LIMITS = { timeoutSeconds: 0, maxRows: 0 };

function historyTable({ settings }: AppParts, { name, dialect }: Database): string {
  const plain = (text: string): string => text.toLowerCase().replace(/[^a-z0-9_]/g, '_');
  const table = `tql_schema_history_${plain(settings.historyName)}${name === MAIN ? '' : `__${plain(name)}`}`;
  if (table.length <= dialect.maxIdentifierLength) return table;
  throw new DaybookError(
    codes.historyNameTooLong,
    `The table name ${table} has more than ${dialect.maxIdentifierLength} characters. Set a shorter tesseraql.migrations.historyName.`,
  );
}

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

async function apply(
  migration: Migration,
  connection: Connection,
  database: Database,
  history: MigrationHistory,
): Promise<void> {
  // Read twice at most and never held whole, since a file of seed data has millions of tokens.
  function* statements(): Generator<Statement & SourcedShape> {
    for (const tokens of splitStatements(lex(migration.text, database.dialect.syntax, migration.file))) {
      current = shapeOfStatement(tokens);
      yield { ...current, cells: [] };
    }
  }
  let current: SourcedShape | undefined;
  const startedAt = performance.now();
  const record = (): Statement[] => [
    history.append({ ...migration, type: 'SQL', isSuccess: true }, performance.now() - startedAt),
  ];

  let isAtomic = true;
  try {
    try {
      await connection.transaction(NO_LIMITS, async (tx) => {
        for (const statement of statements()) {
          if (controlsTransaction(statement.tokens))
            throw new DatabaseFailure('needsAutocommit', 'it manages its own transaction');
          await tx.execute(statement, NO_LIMITS);
        }
        await tx.run(record());
      });
    } catch (error) {
      if (!isFailure(error, 'needsAutocommit')) throw error;
      isAtomic = false;
      await connection.executeAlone(statements(), NO_LIMITS);
      await connection.commit(record());
    }
  } catch (cause) {
    if (!(cause instanceof DatabaseFailure)) throw cause;
    const state = isAtomic
      ? 'Nothing of it was applied.'
      : 'It ran outside a transaction, so its earlier statements may have taken effect.';
    const place = placeOfFailure(migration.file, current ? [current] : [], Object.assign(cause, { statement: 0 }));
    throw new DaybookError(
      codes.migrationFailed,
      `A migration failed: ${cause.message}. ${state} Fix it and migrate again.`,
      { place, cause },
    );
  } finally {
    await connection.reset();
  }
}

/** Applies a datasource's pending migrations under Flyway's rules. */
export async function applyMigrations(
  app: AppParts,
  database: Database,
  onApplied: (file: string) => void,
): Promise<void> {
  const migrations = findMigrations(app.folder, database.name, database.dialect);
  if (migrations.length === 0) return;
  const table = historyTable(app, database);
  await database.driver.withLock(table, async () => {
    const history = await MigrationHistory.open(database, table);
    for (const migration of pendingOf(migrations, await history.entries(), table)) {
      await database.steps.use((connection) => apply(migration, connection, database, history));
      onApplied(migration.file);
    }
  });
}
