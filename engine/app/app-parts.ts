import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { CalendarCatalogue } from '../calendars/calendar-catalogue.ts';
import type { DatasourceConfig } from '../config/datasource-config.ts';
import type { Settings } from '../config/settings.ts';
import type { MessagingSettings } from '../messages/messaging-settings.ts';
import type { NotificationChannels } from '../notifications/channels.ts';
import type { Security } from '../security/security.ts';
import type { Tenancy } from '../tenants/tenancy.ts';

/** What a job or route is read against. */
export interface AppParts {
  readonly folder: AppFolder;
  readonly settings: Settings;
  readonly datasources: DatasourceConfig;
  readonly calendars: CalendarCatalogue;
  readonly tenancy: Tenancy;
  readonly security: Security;
  readonly messaging: MessagingSettings;
  readonly notifications: NotificationChannels;
}
