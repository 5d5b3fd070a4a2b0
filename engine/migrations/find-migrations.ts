import { posix } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Dialect } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { nearest, nearMiss, suggestion } from '../../adapters/errors/suggest.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { SqlSyntax } from '../../adapters/sql/lexer.ts';
import { compareText } from '../../adapters/values/ordering.ts';
import type { AppParts } from '../app/app-parts.ts';
import { MAIN } from '../config/datasource-config.ts';

const MAX_MIGRATION_MIB = 256;
const FILE_NAME = /^(?:V(\d+(?:[._]\d+)*)|R)__(.+)\.sql$/;
const VENDORS = ['postgresql', 'postgres', 'mysql', 'mariadb', 'oracle', 'sqlserver'];
const FOLDER_NAMES = ['migration', ...VENDORS.map((vendor) => `migration-${vendor}`)];

export interface Migration {
  readonly file: string;
  /** The path below its migration folder. */
  readonly script: string;
  /** Undefined for a repeatable migration. */
  readonly version: string | undefined;
  readonly description: string;
  readonly text: string;
  readonly syntax: SqlSyntax;
  /** Flyway's: the signed CRC-32 of the lines without their ends. */
  readonly checksum: number;
}

export function compareVersions(a: string, b: string): number {
  const [left = [], right = []] = [a, b].map((version) => version.split('.').map(BigInt));
  for (let i = 0; i < Math.max(left.length, right.length); i++) {
    const difference = (left[i] ?? 0n) - (right[i] ?? 0n);
    if (difference !== 0n) return Number(difference);
  }
  return 0;
}

function inApplyOrder(a: Migration, b: Migration): number {
  if (a.version !== undefined && b.version !== undefined) return compareVersions(a.version, b.version);
  return Number(a.version === undefined) - Number(b.version === undefined) || compareText(a.description, b.description);
}

const isMigrationFolder = (name: string): boolean => /^migration(?:-|$)/.test(name);

/** Otherwise `db/migrations/` would be passed over, and the database reported up to date. */
function refuseMisnamedFolders(folder: AppFolder, parent: string): void {
  for (const name of folder.entries(parent).filter((entry) => !FOLDER_NAMES.includes(entry))) {
    const isMeant = isMigrationFolder(name) || nearMiss(name, FOLDER_NAMES) !== undefined;
    if (!isMeant || !folder.files(`${parent}/${name}`).some((file) => FILE_NAME.test(posix.basename(file)))) continue;
    throw new DaybookError(
      codes.unloadedFile,
      `Nothing would apply this folder. The nearest valid name is '${nearest(name, FOLDER_NAMES)}'.`,
      { place: { file: `${parent}/${name}` } },
    );
  }
}

/** The datasources that have migrations. Reads them all, so that a faulty one is met before any is applied. */
export function migratedDatasources(app: AppParts): string[] {
  const { folder, datasources } = app;
  const undeclared = folder
    .entries('db')
    .filter((name) => !isMigrationFolder(name) && !datasources.names.includes(name))
    .find((name) => folder.entries(`db/${name}`).some(isMigrationFolder));
  if (undeclared !== undefined) {
    throw new DaybookError(
      codes.migrationDatasource,
      `There is no datasource '${undeclared}' for these migrations.${suggestion(undeclared, datasources.names)}`,
      { place: { file: `db/${undeclared}` } },
    );
  }
  return datasources.names.filter((name) => {
    const hasMigrations = findMigrations(app, name).length > 0;
    if (hasMigrations) historyTable(app, name);
    return hasMigrations;
  });
}

export function historyTable({ settings, datasources }: AppParts, datasource: string): string {
  const plain = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{Nd}_]/gu, '_');
  const table = `tql_schema_history_${plain(settings.historyName)}${datasource === MAIN ? '' : `__${plain(datasource)}`}`;
  const { maxIdentifierLength } = datasources.dialectOf(datasource);
  if (Buffer.byteLength(table) <= maxIdentifierLength) return table;
  throw new DaybookError(
    codes.historyNameTooLong,
    `The table name ${table} is longer than ${maxIdentifierLength} bytes. Set a shorter tesseraql.migrations.historyName.`,
  );
}

function readMigration(folder: AppFolder, root: string, file: string, { syntax }: Dialect): Migration {
  const [matched, version, description = ''] = FILE_NAME.exec(posix.basename(file)) ?? [];
  if (!matched) {
    const text =
      'Nothing would apply this file. Name it V<version>__<text>.sql or R__<text>.sql, with two underscores.';
    throw new DaybookError(codes.unloadedFile, text, { place: { file } });
  }
  const text = folder.read(file, MAX_MIGRATION_MIB);
  return {
    file,
    script: posix.relative(root, file),
    version: version?.replaceAll('_', '.'),
    description: description.replaceAll('_', ' ').slice(0, 200),
    text,
    syntax,
    checksum: crc32(text.replaceAll('\n', '')) | 0,
  };
}

/** A datasource's migrations, in the order that they apply. */
export function findMigrations({ folder, datasources }: AppParts, datasource: string): Migration[] {
  const parents = datasource === MAIN ? ['db', `db/${MAIN}`] : [`db/${datasource}`];
  for (const parent of parents) refuseMisnamedFolders(folder, parent);
  if (!parents.some((parent) => folder.entries(parent).some(isMigrationFolder))) return [];
  const dialect = datasources.dialectOf(datasource);
  const roots = parents.flatMap((parent) =>
    ['', ...dialect.fileSuffixes.map((suffix) => `-${suffix}`)].map((suffix) => `${parent}/migration${suffix}`),
  );
  const migrations = roots
    .flatMap((root) =>
      folder
        .files(root)
        .filter((file) => /\.sql$/i.test(file))
        .map((file) => readMigration(folder, root, file, dialect)),
    )
    .sort(inApplyOrder);
  migrations.forEach((migration, i) => {
    const previous = migrations[i - 1];
    if (!previous || inApplyOrder(previous, migration) !== 0) return;
    const text = `${previous.file} has the same ${migration.version === undefined ? 'name' : 'version'}. Change one.`;
    throw new DaybookError(codes.migrationMismatch, text, { place: { file: migration.file } });
  });
  return migrations;
}
