import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { findMigrations, migratedDatasources } from '../migrations/find-migrations.ts';
import { type App, type AppOptions, inspectApp } from './app.ts';
import { type Finding, Findings } from './findings.ts';

const READ_FOLDERS = ['config', 'batch', 'db'];

function lintFileNames({ folder }: App, findings: Findings): void {
  for (const file of READ_FOLDERS.flatMap((name) => folder.files(name))) {
    if (/\.ya?ml$/i.test(file) && !file.endsWith('.yml')) {
      findings.error(codes.unloadedFile, "Nothing loads this file. Its name must end in '.yml'.", { file });
    }
  }
}

function noteUnread({ folder, unreadSettings }: App, findings: Findings): void {
  const hasDocuments = (name: string): boolean => folder.files(name).some((file) => file.endsWith('.yml'));
  const folders = folder
    .entries('.')
    .filter((name) => ![...READ_FOLDERS, 'work', 'node_modules'].includes(name) && hasDocuments(name));
  const unread = [...folders.map((name) => `${name}/`), ...unreadSettings];
  if (unread.length > 0)
    findings.add('note', new DaybookError(codes.notOurs, `Daybook does not read ${unread.join(', ')}.`));
}

/** Everything that is wrong with an app and can be told without its database. */
export function lintApp(options: AppOptions): { findings: Finding[]; jobCount: number } {
  const findings = new Findings();
  const app = inspectApp(options, findings);
  if (app) {
    findings.all.push(...app.jobs.findings);
    lintFileNames(app, findings);
    for (const datasource of findings.attempt(undefined, () => migratedDatasources(app)) ?? []) {
      findings.attempt(undefined, () => findMigrations(app.folder, datasource, app.datasources.dialectOf(datasource)));
    }
    noteUnread(app, findings);
  }
  // A SQL file that several steps use has the same faults for each.
  const distinct = new Map(findings.all.map((finding) => [finding.problem.message, finding]));
  return { findings: [...distinct.values()], jobCount: app?.jobs.runnable.length ?? 0 };
}
