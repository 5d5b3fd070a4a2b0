import { join } from 'node:path';
import type { DatasourceSettings } from '../../adapters/database/database.ts';
import { defaultDialect, dialectNamed, dialectOfUrl, dialects } from '../../adapters/database/dialects.ts';
import type { Dialect, DriverSettings } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { nearMiss, suggestion } from '../../adapters/errors/suggest.ts';
import type { Config } from './config.ts';

export const MAIN = 'main';
const ROOT = ['tesseraql', 'datasources'];
const NEVER_MS = 2 ** 31 - 1;

/** Replaces the connection to `main`, as the command line's flags do. */
export interface MainConnection {
  /** Use this datasource's settings. */
  readonly datasource?: string | undefined;
  readonly url?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

/** The declared datasources. A datasource's settings are read when it is first needed. */
export class DatasourceConfig {
  readonly #config: Config;
  readonly #workFolder: string;
  readonly #override: MainConnection;
  readonly #declared: readonly string[];

  constructor(config: Config, workFolder: string, override: MainConnection = {}) {
    this.#config = config;
    this.#workFolder = workFolder;
    this.#override = override;
    this.#declared = config.keys(ROOT);
    if (override.datasource !== undefined) this.requireDeclared(override.datasource);
    // Otherwise a slip of the finger would send every run to the embedded database.
    const misspelt = this.isEmbedded(MAIN) ? this.#declared.find((name) => nearMiss(name, [MAIN])) : undefined;
    if (misspelt)
      throw config.error(
        codes.unknownKey,
        [...ROOT, misspelt],
        `is declared and '${MAIN}' is not. Rename it to '${MAIN}'`,
      );
    if (this.isEmbedded(MAIN) && config.raw(ROOT) === null) {
      throw config.error(
        codes.badValue,
        ROOT,
        'is empty. Indent the datasources under it, or remove it to use the embedded database',
      );
    }
  }

  get names(): string[] {
    return [...new Set([MAIN, ...this.#declared])];
  }

  requireDeclared(name: string): void {
    if (this.names.includes(name)) return;
    throw new DaybookError(
      codes.unknownDatasource,
      `There is no datasource '${name}' under tesseraql.datasources.${suggestion(name, this.names)}`,
    );
  }

  isEmbedded(name: string): boolean {
    return name === MAIN && this.#override.url === undefined && !this.#declared.includes(this.#entryOf(name));
  }

  /** Works without the datasource's secrets, so that lint does. */
  dialectOf(name: string): Dialect {
    this.requireDeclared(name);
    if (this.isEmbedded(name)) return defaultDialect;
    try {
      return this.#dialect(name, this.#url(name));
    } catch (error) {
      if (error instanceof DaybookError && error.code === codes.unresolvedSetting)
        return this.#declaredDialect(name) ?? defaultDialect;
      throw error;
    }
  }

  settingsOf(name: string): DatasourceSettings {
    this.requireDeclared(name);
    const orNever = (key: string, fallback: number): number =>
      this.#config.integer(this.#key(name, key), fallback, 0) || NEVER_MS;
    return {
      name,
      driver: this.isEmbedded(name)
        ? { kind: 'embedded', dialect: defaultDialect.name, folder: join(this.#workFolder, 'database') }
        : this.#server(name, orNever),
      pool: {
        size: this.#config.integer(this.#key(name, 'maximumPoolSize'), 10, 1),
        idleTimeoutMs: orNever('idleTimeoutMillis', 10_000),
        maxLifetimeMs: orNever('maxLifetimeMillis', 1_800_000),
      },
    };
  }

  #server(name: string, orNever: (key: string, fallback: number) => number): DriverSettings {
    const override = name === MAIN ? this.#override : {};
    const url = this.#url(name);
    // Another URL is another database, which is not to be sent the declared one's password.
    const credential = (key: 'username' | 'password'): string | undefined =>
      override[key] ?? (override.url === undefined ? this.#config.text(this.#key(name, key)) : undefined);
    return {
      kind: 'server',
      dialect: this.#dialect(name, url).name,
      url,
      username: credential('username'),
      password: credential('password'),
      connectTimeoutMs: orNever('connectionTimeoutMillis', 30_000),
      keepAliveMs: orNever('keepaliveTimeMillis', 10_000),
    };
  }

  #entryOf(name: string): string {
    return name === MAIN ? (this.#override.datasource ?? MAIN) : name;
  }

  #key(name: string, key: string): string[] {
    return [...ROOT, this.#entryOf(name), key];
  }

  #url(name: string): string {
    const given = name === MAIN ? this.#override.url : undefined;
    const url = given ?? this.#config.text(this.#key(name, 'jdbcUrl')) ?? this.#config.text(this.#key(name, 'url'));
    if (url === undefined)
      throw this.#config.error(codes.unresolvedSetting, [...ROOT, this.#entryOf(name)], 'needs a url or a jdbcUrl');
    return url.trim();
  }

  #declaredDialect(name: string): Dialect | undefined {
    const key = this.#key(name, 'dialect');
    const declared = this.#config.text(key);
    const dialect = declared === undefined ? undefined : dialectNamed(declared.toLowerCase());
    if (declared !== undefined && !dialect)
      throw this.#config.error(codes.unsupported, key, `must be ${dialects.map((known) => known.name).join(' or ')}`);
    return dialect;
  }

  #dialect(name: string, url: string): Dialect {
    const dialect = dialectOfUrl(url);
    if (dialect) return this.#declaredDialect(name) ?? dialect;
    const scheme = /^(?:jdbc:)?[a-z]+:/i.exec(url)?.[0];
    throw new DaybookError(
      codes.unsupported,
      `The URL of datasource '${name}' ${scheme ? `starts with '${scheme}', which this version has no driver for` : 'is empty or has no scheme'}. ` +
        'Write postgres://host:port/database or jdbc:postgresql://host:port/database.',
      { place: this.#config.placeOf([...ROOT, name]) },
    );
  }
}
