import { posix } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Dialect } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { compareText } from '../../adapters/values/ordering.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { AppParts } from '../jobs/site.ts';

const MAX_MIGRATION_MIB = 256;
const FILE_NAME = /^(?:V(\d+(?:[._]\d+)*)|R)__(.+)\.sql$/;

export interface Migration {
  readonly file: string;
  /** The path below its migration folder. */
  readonly script: string;
  /** Undefined for a repeatable migration. */
  readonly version: string | undefined;
  readonly description: string;
  readonly text: string;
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

/** The datasources that have a migration folder. */
export function migratedDatasources({ folder, datasources }: AppParts): string[] {
  const named = folder
    .entries('db')
    .filter((name) => !isMigrationFolder(name) && folder.entries(`db/${name}`).some(isMigrationFolder));
  const undeclared = named.find((name) => !datasources.names.includes(name));
  if (undeclared !== undefined) {
    throw new DaybookError(codes.migrationDatasource, `There is no datasource '${undeclared}' for these migrations.`, {
      place: { file: `db/${undeclared}` },
    });
  }
  return [...new Set([...(folder.entries('db').some(isMigrationFolder) ? [MAIN] : []), ...named])];
}

function readMigration(folder: AppFolder, root: string, file: string): Migration {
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
    description: description.replaceAll('_', ' '),
    text,
    checksum: crc32(text.replaceAll('\n', '')) | 0,
  };
}

/** A datasource's migrations, in the order that they apply. */
export function findMigrations(folder: AppFolder, datasource: string, dialect: Dialect): Migration[] {
  const parents = datasource === MAIN ? ['db', `db/${MAIN}`] : [`db/${datasource}`];
  const roots = parents.flatMap((parent) =>
    ['', ...dialect.fileSuffixes.map((suffix) => `-${suffix}`)].map((suffix) => `${parent}/migration${suffix}`),
  );
  const migrations = roots
    .flatMap((root) =>
      folder
        .files(root)
        .filter((file) => /\.sql$/i.test(file))
        .map((file) => readMigration(folder, root, file)),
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
