import { join } from 'node:path';
import type { DatasourceSettings } from '../../adapters/database/database.ts';
import { defaultDialect, dialectNamed, dialectOfUrl, dialects } from '../../adapters/database/dialects.ts';
import type { Dialect, DriverSettings } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { nearMiss, suggestion } from '../../adapters/errors/suggest.ts';
import type { Config } from './config.ts';
import { isUnset } from './placeholders.ts';
import { LONGEST_TIMER_MS } from './settings.ts';

export const MAIN = 'main';
const ROOT = ['tesseraql', 'datasources'];
const TENANT_ROOT = ['tenancy', 'datasources'];
const TENANT_PREFIX = 'tenant ';
const DEFAULT_MS = {
  connectionTimeoutMillis: 30_000,
  keepaliveTimeMillis: 10_000,
  idleTimeoutMillis: 10_000,
  maxLifetimeMillis: 1_800_000,
} as const;

type Timer = keyof typeof DEFAULT_MS;

/** Replaces the connection to `main`, as the command line's flags do. */
export interface MainConnection {
  /** Use this datasource's settings. */
  readonly datasource?: string | undefined;
  readonly url?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

/** The name of a tenant's own datasource. No document can spell it. */
export const tenantDatasource = (tenant: string): string => TENANT_PREFIX + tenant;

/** The declared datasources. A datasource's settings are read when it is first needed. */
export class DatasourceConfig {
  readonly #config: Config;
  readonly #workFolder: string;
  readonly #override: MainConnection;
  readonly #declared: readonly string[];
  /** The tenants that have a datasource of their own. */
  readonly tenants: readonly string[];

  constructor(config: Config, workFolder: string, override: MainConnection = {}) {
    this.#config = config;
    this.#workFolder = workFolder;
    this.#override = override;
    this.#declared = config.keys(ROOT);
    this.tenants = config.keys(TENANT_ROOT);
    if (override.datasource !== undefined) this.requireDeclared(override.datasource);
    if (override.url !== undefined) this.dialectOf(MAIN);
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
    if (this.names.includes(name) || this.tenants.some((tenant) => tenantDatasource(tenant) === name)) return;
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
      if (isUnset(error)) return this.#declaredDialect(name) ?? defaultDialect;
      throw error;
    }
  }

  settingsOf(name: string): DatasourceSettings {
    this.requireDeclared(name);
    return {
      name,
      key: this.#path(name).join('.'),
      driver: this.isEmbedded(name)
        ? { kind: 'embedded', dialect: defaultDialect.name, folder: join(this.#workFolder, 'database') }
        : this.#server(name),
      pool: {
        size: this.#poolSize(name),
        idleTimeoutMs: this.#timer(name, 'idleTimeoutMillis'),
        maxLifetimeMs: this.#timer(name, 'maxLifetimeMillis'),
      },
    };
  }

  /** What `settingsOf` would refuse wherever the app ran, so not a placeholder that has no value here. */
  faultsOf(name: string): DaybookError[] {
    const reads = [
      () => this.dialectOf(name),
      () => this.#credential(name, 'username'),
      () => this.#credential(name, 'password'),
      () => this.#poolSize(name),
      ...(Object.keys(DEFAULT_MS) as Timer[]).map((key) => () => this.#timer(name, key)),
    ];
    return reads.flatMap((read) => {
      try {
        read();
        return [];
      } catch (error) {
        if (!(error instanceof DaybookError)) throw error;
        // A database that has no driver is the fault of the jobs that use it, if any do.
        return isUnset(error) || (error.code === codes.unsupported && name !== MAIN) ? [] : error;
      }
    });
  }

  #server(name: string): DriverSettings {
    const url = this.#url(name);
    return {
      kind: 'server',
      dialect: this.#dialect(name, url).name,
      url,
      username: this.#credential(name, 'username'),
      password: this.#credential(name, 'password'),
      connectTimeoutMs: this.#timer(name, 'connectionTimeoutMillis'),
      keepAliveMs: this.#timer(name, 'keepaliveTimeMillis'),
    };
  }

  #credential(name: string, key: 'username' | 'password'): string | undefined {
    const override = name === MAIN ? this.#override : {};
    // Another URL is another database, which is not to be sent the declared one's password.
    return override[key] ?? (override.url === undefined ? this.#config.text(this.#key(name, key)) : undefined);
  }

  #poolSize(name: string): number {
    return this.#config.integer(this.#key(name, 'maximumPoolSize'), 10, 1);
  }

  /** Zero means never. */
  #timer(name: string, key: Timer): number {
    return Math.min(this.#config.integer(this.#key(name, key), DEFAULT_MS[key], 0) || Infinity, LONGEST_TIMER_MS);
  }

  #entryOf(name: string): string {
    return name === MAIN ? (this.#override.datasource ?? MAIN) : name;
  }

  #key(name: string, key: string): string[] {
    return [...this.#path(name), key];
  }

  #path(name: string): string[] {
    return name.startsWith(TENANT_PREFIX)
      ? [...TENANT_ROOT, name.slice(TENANT_PREFIX.length)]
      : [...ROOT, this.#entryOf(name)];
  }

  #givenUrl(name: string): string | undefined {
    return name === MAIN ? this.#override.url : undefined;
  }

  /** The two spellings are one setting, so a profile's `url` replaces an earlier file's `jdbcUrl`. */
  #urlKey(name: string): string[] {
    const layerOf = (key: string[]): number => this.#config.layerOf(key);
    const [jdbc, native] = [this.#key(name, 'jdbcUrl'), this.#key(name, 'url')];
    if (layerOf(jdbc) >= 0 && layerOf(jdbc) === layerOf(native))
      throw this.#config.error(codes.badValue, native, 'stands beside a jdbcUrl. Remove one');
    return layerOf(jdbc) > layerOf(native) ? jdbc : native;
  }

  #url(name: string): string {
    const url = this.#givenUrl(name) ?? this.#config.text(this.#urlKey(name));
    if (url === undefined)
      throw this.#config.error(codes.unresolvedSetting, this.#path(name), 'needs a url or a jdbcUrl');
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
    const scheme = /^(?:jdbc:)?[a-z][a-z\d+]*:/i.exec(url)?.[0];
    throw new DaybookError(
      codes.unsupported,
      `The URL of datasource '${name}' ${scheme ? `starts with '${scheme}', which this version has no driver for` : 'is empty or has no scheme'}. ` +
        'Write postgres://host:port/database or jdbc:postgresql://host:port/database.',
      { place: this.#givenUrl(name) === undefined ? this.#config.placeOf(this.#urlKey(name)) : undefined },
    );
  }
}
