import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { AppFolder } from '../../adapters/files/app-folder.ts';
import { CalendarCatalogue } from '../calendars/calendar-catalogue.ts';
import { Config } from '../config/config.ts';
import { DatasourceConfig, type MainConnection } from '../config/datasource-config.ts';
import { checkConfigKeys } from '../config/known-keys.ts';
import type { Environment } from '../config/placeholders.ts';
import { type RequestLimits, readRequestLimits } from '../config/server-settings.ts';
import { readSettings } from '../config/settings.ts';
import { JobCatalogue } from '../jobs/job-catalogue.ts';
import { readMessagingSettings } from '../messages/messaging-settings.ts';
import { type AlertSettings, readAlertSettings } from '../notifications/alert-settings.ts';
import { NotificationChannels } from '../notifications/channels.ts';
import { RouteCatalogue } from '../routes/route-catalogue.ts';
import { Security } from '../security/security.ts';
import { Tenancy } from '../tenants/tenancy.ts';
import type { AppParts } from './app-parts.ts';
import { type Finding, Findings } from './findings.ts';

export interface AppOptions {
  /** The app's folder. */
  readonly app: string;
  /** The profile under `config/env/`. Defaults to `TESSERAQL_ENV`. */
  readonly env?: string | undefined;
  /** The variables that placeholders see. Defaults to `process.env`. */
  readonly variables?: Environment | undefined;
  readonly main?: MainConnection | undefined;
}

export interface App extends AppParts {
  readonly config: Config;
  readonly alerts: AlertSettings;
  readonly jobs: JobCatalogue;
  readonly routes: RouteCatalogue;
  readonly requestLimits: RequestLimits;
  /** Settings that Daybook does not read. */
  readonly unreadSettings: readonly string[];
}

function openFolder(path: string): AppFolder {
  const folder = new AppFolder(path);
  if (folder.isFolder('config') || folder.isFolder('batch')) return folder;
  const problem = folder.isFolder('.') ? 'has neither a config nor a batch folder' : 'is not a folder';
  throw new DaybookError(
    codes.appNotLoadable,
    `There is no app in ${folder.home}: it ${problem}. Name the app's folder with --app.`,
  );
}

/** Reads an app. Undefined if its configuration has errors, which are then in `findings`; a job's are in the catalogue. */
export function inspectApp(options: AppOptions, findings: Findings): App | undefined {
  return findings.attempt(undefined, () => {
    const folder = openFolder(options.app);
    const config = new Config(folder, options.env, options.variables ?? process.env);
    const unreadSettings = [...new Set(config.layers.flatMap((layer) => checkConfigKeys(layer, findings)))];
    if (findings.errors.length > 0) return undefined;
    const settings = readSettings(config, folder.home);
    const datasources = new DatasourceConfig(config, settings.workFolder, options.main);
    const parts = {
      folder,
      settings,
      datasources,
      tenancy: new Tenancy(config, datasources),
      security: new Security(config, settings.appName),
      requestLimits: readRequestLimits(config),
      calendars: new CalendarCatalogue(folder),
      messaging: readMessagingSettings(config),
      notifications: new NotificationChannels(config, folder),
    };
    return {
      ...parts,
      config,
      unreadSettings,
      alerts: readAlertSettings(config),
      jobs: new JobCatalogue(parts),
      routes: new RouteCatalogue(parts),
    };
  });
}

/** What is wrong with the app's calendars, jobs and routes. */
export function documentFindings({ calendars, jobs, routes }: App): Finding[] {
  return [...calendars.findings, ...jobs.findings, ...routes.findings];
}

export function loadApp(options: AppOptions): App {
  const findings = new Findings();
  const app = inspectApp(options, findings);
  if (!app) throw findings.errors[0];
  return app;
}
