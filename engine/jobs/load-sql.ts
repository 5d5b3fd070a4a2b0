import { posix } from 'node:path';
import type { Dialect } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { nearMiss } from '../../adapters/errors/suggest.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { ValueType } from '../../adapters/values/value.ts';
import type { AppParts } from '../app/app-parts.ts';
import type { Site } from '../app/site.ts';
import { checkPath, type Shape } from '../expressions/context-shape.ts';
import type { Path } from '../expressions/syntax.ts';
import type { Inputs } from '../inputs/bind-inputs.ts';
import { parseTemplate } from '../sql/parse-template.ts';
import { placeOf, type Template } from '../sql/template.ts';
import type { SqlSource } from './job.ts';
import type { SqlArmDocument } from './job-schema.ts';

const MAX_SQL_MIB = 4;
const CALLERS_ROOTS = ['params', 'query', 'body', 'path'];

/** What a step can see. */
export interface StepScope extends AppParts {
  readonly datasource: string;
  readonly inputs: Inputs | undefined;
  readonly context: ReadonlyMap<string, Shape>;
}

export function isListedInput(inputs: Inputs | undefined, [root, name = '', deeper]: Path): boolean {
  return (root === 'params' || root === 'query') && deeper === undefined && inputs?.get(name)?.isListed === true;
}

export function typeOfInput(inputs: Inputs | undefined, [root, name = '', deeper]: Path): ValueType | undefined {
  return (root === 'params' || root === 'query') && deeper === undefined ? inputs?.get(name)?.valueType : undefined;
}

/** The file that `named` means from `document`: its variant for the dialect, if there is one. */
function findSqlFile(folder: AppFolder, document: string, named: string, { fileSuffixes }: Dialect): string {
  const base = posix.join(posix.dirname(document), named.replaceAll('\\', '/'));
  const leaves = (): DaybookError => new DaybookError(codes.pathLeavesApp, `'${named}' is outside the app folder.`);
  if (posix.isAbsolute(named) || base.startsWith('../')) throw leaves();
  const file = [...fileSuffixes.map((suffix) => base.replace(/(\.sql)?$/, `.${suffix}$1`)), base].find((candidate) =>
    folder.isFile(candidate),
  );
  if (file === undefined) {
    const meant = nearMiss(posix.basename(base), folder.entries(posix.dirname(base)));
    throw new DaybookError(
      codes.sqlFileMissing,
      `There is no file ${base}.${meant ? ` Did you mean '${meant}'?` : ''}`,
    );
  }
  if (!folder.contains(file)) throw leaves();
  return file;
}

function checkReferences(
  { references, doubtfulComments, file }: Template,
  scope: StepScope,
  site: Site,
  checked: ReadonlySet<string>,
): void {
  for (const { path, place, isEmbedded } of references) {
    if (!checked.has(path.join('.')))
      site.findings.attempt(
        () => place,
        () => checkPath(scope.context, path),
      );
    if (
      isEmbedded &&
      CALLERS_ROOTS.includes(String(path[0])) &&
      path[1] !== 'businessDate' &&
      !isListedInput(scope.inputs, path)
    ) {
      site.findings.error(
        codes.openEmbeddedInput,
        `'${path.join('.')}' becomes SQL text, so its input: must list its values under enum.`,
        place,
      );
    }
  }
  for (const comment of doubtfulComments) {
    const text = `${comment.text} is not an expression, so it is a remark and the value after it is used as written. Write a remark with --.`;
    site.findings.warning(codes.doubtfulSql, text, placeOf(file, comment));
  }
}

export function loadSql(
  arm: Pick<SqlArmDocument, 'file' | 'params' | 'timeoutSeconds' | 'datasource'>,
  scope: StepScope,
  site: Site,
): SqlSource | undefined {
  const datasource = arm.datasource ?? scope.datasource;
  const dialect = site.at('datasource').attempt(() => scope.datasources.dialectOf(datasource));
  const aliases = Object.entries(arm.params ?? {}).map(([name, path]) => [name, path.trim().split('.')] as const);
  for (const [name, path] of aliases) site.at('params', name).attempt(() => checkPath(scope.context, path));
  if (!dialect) return undefined;

  // Results of steps reach SQL only through `params:`.
  const ambient = [...scope.context.keys()].filter((root) => root !== 'steps').map((root) => [root, [root]] as const);
  const template = site.at('file').attempt(() => {
    const file = findSqlFile(scope.folder, site.document.file, arm.file, dialect);
    return parseTemplate(
      scope.folder.read(file, MAX_SQL_MIB),
      file,
      dialect,
      new Map<string, Path>([...ambient, ...aliases]),
    );
  });
  if (!template) return undefined;
  checkReferences(template, scope, site, new Set(aliases.map(([, path]) => path.join('.'))));
  return { template, datasource, timeoutSeconds: arm.timeoutSeconds ?? scope.settings.timeoutSeconds };
}
