import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';
import type { Statement } from '../sql/statement.ts';
import { dialectOf, openDriver } from './dialects.ts';
import { Pool, type PoolSettings } from './pool.ts';
import type { Connection, Dialect, Driver, DriverSettings, Result, TransactionOptions } from './port.ts';

const BOOKKEEPING_CONNECTIONS = 3;

export interface DatasourceSettings {
  readonly name: string;
  /** Where the configuration declares it. */
  readonly key: string;
  readonly driver: DriverSettings;
  readonly pool: PoolSettings;
}

/** One datasource. Steps, routes and Daybook's own bookkeeping have a pool each, so none queues behind another. */
export class Database {
  readonly name: string;
  readonly dialect: Dialect;
  readonly driver: Driver;
  readonly settings: DriverSettings;
  readonly steps: Pool;
  readonly routes: Pool;
  readonly bookkeeping: Pool;
  readonly #key: string;

  static async open(settings: DatasourceSettings, notice: (message: string) => void): Promise<Database> {
    return new Database(settings, await openDriver(settings.driver, notice));
  }

  private constructor(settings: DatasourceSettings, driver: Driver) {
    this.name = settings.name;
    this.#key = settings.key;
    this.dialect = dialectOf(settings.driver);
    this.driver = driver;
    this.settings = settings.driver;
    this.steps = new Pool(() => this.#connect(), settings.pool);
    this.routes = new Pool(() => this.#connect(), settings.pool);
    this.bookkeeping = new Pool(() => this.#connect(), { ...settings.pool, size: BOOKKEEPING_CONNECTIONS });
  }

  /** Commits Daybook's own statements as one transaction. */
  commit(statements: readonly Statement[], options?: TransactionOptions): Promise<Result[]> {
    return this.bookkeeping.use((connection) => connection.commit(statements, options));
  }

  async close(): Promise<void> {
    await Promise.all([this.steps.close(), this.routes.close(), this.bookkeeping.close()]);
    await this.driver.close();
  }

  async #connect(): Promise<Connection> {
    try {
      return await this.driver.connect();
    } catch (cause) {
      if (cause instanceof DaybookError) throw cause;
      throw new DaybookError(
        codes.unreachable,
        `Cannot connect to datasource '${this.name}' at ${this.driver.address}: ${messageOf(cause)}. ` +
          `Check that the database is up, and the settings under ${this.#key}.`,
        { cause },
      );
    }
  }
}
