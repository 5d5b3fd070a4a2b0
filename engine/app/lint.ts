import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { tenantDatasource } from '../config/datasource-config.ts';
import { isUnset } from '../config/placeholders.ts';
import { readServerSettings } from '../config/server-settings.ts';
import { findMigrations, migratedDatasources } from '../migrations/find-migrations.ts';
import { managesTransactions } from '../migrations/migration-statements.ts';
import { lintAlertsChannel } from '../notifications/alert-settings.ts';
import { type App, type AppOptions, documentFindings, inspectApp } from './app.ts';
import { type Finding, Findings } from './findings.ts';
import { MISNAMED_YAML, YAML_NAME } from './yaml-document.ts';

const READ_FOLDERS = ['config', 'batch', 'calendars', 'db', 'consume', 'web'];

function lintFileNames({ folder }: App, findings: Findings): void {
  for (const file of folder.files('config')) {
    if (YAML_NAME.test(file) && !file.endsWith('.yml')) findings.error(codes.unloadedFile, MISNAMED_YAML, { file });
  }
}

function lintDatasources({ datasources }: App, findings: Findings): void {
  const names = [...datasources.names, ...datasources.tenants.map(tenantDatasource)];
  for (const fault of names.flatMap((name) => datasources.faultsOf(name))) findings.add('error', fault);
}

function lintServer({ config }: App): void {
  try {
    readServerSettings(config);
  } catch (error) {
    if (!isUnset(error)) throw error;
  }
}

function lintSecurity({ security }: App, findings: Findings): void {
  security.lint(findings);
}

function lintChannels({ config, notifications }: App, findings: Findings): void {
  notifications.lint(findings);
  lintAlertsChannel(config, notifications, findings);
}

function lintMigrations(app: App, findings: Findings): void {
  for (const migration of migratedDatasources(app).flatMap((name) => findMigrations(app, name)))
    findings.attempt(undefined, () => managesTransactions(migration));
}

function noteUnread({ folder, unreadSettings, routes }: App, findings: Findings): void {
  // A folder that is not ours may be closed to us, and that is no fault.
  const hasDocuments = (name: string): boolean | undefined =>
    new Findings().attempt(undefined, () => folder.files(name).some((file) => file.endsWith('.yml')));
  const folders = folder
    .entries('.')
    .filter((name) => ![...READ_FOLDERS, 'work', 'node_modules'].includes(name) && hasDocuments(name));
  const unread = [...routes.foreign, ...folders.map((name) => `${name}/`), ...unreadSettings];
  if (unread.length > 0)
    findings.add('note', new DaybookError(codes.notOurs, `Daybook does not read ${unread.join(', ')}.`));
}

/** Everything that is wrong with an app and can be told without its database. */
export function lintApp(options: AppOptions): { findings: Finding[]; jobCount: number; routeCount: number } {
  const findings = new Findings();
  const app = inspectApp(options, findings);
  if (app) {
    for (const { severity, problem, isOnlyHere } of documentFindings(app))
      if (!isOnlyHere) findings.add(severity, problem);
    for (const check of [
      lintDatasources,
      lintServer,
      lintSecurity,
      lintChannels,
      lintFileNames,
      lintMigrations,
      noteUnread,
    ])
      findings.attempt(undefined, () => check(app, findings));
  }
  // A SQL file that several steps use has the same faults for each.
  const distinct = new Map(findings.all.map((finding) => [finding.problem.message, finding]));
  return {
    findings: [...distinct.values()],
    jobCount: app?.jobs.runnable.length ?? 0,
    routeCount: app?.routes.runnable.length ?? 0,
  };
}
