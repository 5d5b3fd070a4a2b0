import { postgres } from '../postgres/dialect.ts';
import type { Dialect, Driver, DriverSettings } from './port.ts';

export const dialects: readonly Dialect[] = [postgres];

/** The embedded database's dialect. */
export const defaultDialect: Dialect = postgres;

export function dialectNamed(name: string): Dialect | undefined {
  return dialects.find((dialect) => dialect.name === name || dialect.fileSuffixes.includes(name));
}

export function dialectOfUrl(url: string): Dialect | undefined {
  return dialects.find((dialect) => dialect.urlPattern.test(url));
}

export function dialectOf(settings: DriverSettings): Dialect {
  return dialectNamed(settings.dialect) ?? defaultDialect;
}

export async function openDriver(settings: DriverSettings, notice: (message: string) => void): Promise<Driver> {
  if (settings.kind === 'server') return dialectOf(settings).openDriver(settings);
  const { openEmbeddedDriver } = await import('../embedded/driver.ts');
  return openEmbeddedDriver(settings.folder, notice);
}
