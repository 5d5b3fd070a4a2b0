import { Database } from '../../adapters/database/database.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { Checkpoints } from '../../adapters/store/checkpoints.ts';
import { ensureSchema, isSchemaCurrent } from '../../adapters/store/managed-schema.ts';
import { Records, storeError } from '../../adapters/store/records.ts';
import { openStore, type Store } from '../../adapters/store/store.ts';
import { progressTables } from '../../adapters/store/tables.ts';
import { WebhookDeliveries, webhookTables } from '../../adapters/store/webhook-deliveries.ts';
import { type DatasourceConfig, MAIN } from '../config/datasource-config.ts';
import type { Logger } from '../logger.ts';

/** Remembers a successful result by name. A failure is tried afresh the next time. */
function remembered<T>(results: Map<string, Promise<T>>, name: string, open: () => Promise<T>): Promise<T> {
  const known = results.get(name);
  if (known) return known;
  const result = open();
  results.set(name, result);
  result.catch(() => results.delete(name));
  return result;
}

/** An app's databases, each opened when it is first needed. */
export class Datasources {
  readonly #config: DatasourceConfig;
  readonly #log: Logger;
  readonly #databases = new Map<string, Promise<Database>>();
  readonly #tenantStores = new Map<string, Promise<Store>>();
  readonly #webhookDeliveries = new Map<string, Promise<WebhookDeliveries>>();
  readonly #checkpoints = new Map<string, Promise<Checkpoints>>();

  constructor(config: DatasourceConfig, log: Logger) {
    this.#config = config;
    this.#log = log;
  }

  database(name: string): Promise<Database> {
    return remembered(this.#databases, name, async () => {
      const settings = this.#config.settingsOf(name);
      if (settings.driver.kind === 'embedded') {
        this.#log.warn(
          `No '${MAIN}' datasource is declared, so this uses the embedded database in ${settings.driver.folder}.`,
        );
      }
      const database = await Database.open(settings, (message) => this.#log.warn(message)).catch((cause) => {
        throw new DaybookError(codes.unreachable, `Datasource '${name}' cannot be opened: ${messageOf(cause)}.`, {
          cause,
        });
      });
      // A database that is down now is reported now, not waited for.
      await database.bookkeeping
        .use(async () => {})
        .catch(async (error) => {
          await database.close();
          throw error;
        });
      return database;
    });
  }

  /** The progress tables of a datasource, which are created if need be. */
  checkpoints(name: string): Promise<Checkpoints> {
    return remembered(this.#checkpoints, name, async () => {
      const database = await this.database(name);
      // Opening the store has seen to those of `main`.
      if (name !== MAIN)
        await ensureSchema(database, [progressTables]).catch((error) => Promise.reject(storeError(database, error)));
      return Checkpoints.open(database);
    });
  }

  /** The store in a tenant's own database, which its routes need beside their work. */
  tenantStore(name: string): Promise<Store> {
    return remembered(this.#tenantStores, name, async () => openStore(await this.database(name)));
  }

  /** The marks of the webhooks whose work commits in a datasource. Their table is created if need be. */
  webhookDeliveries(name: string): Promise<WebhookDeliveries> {
    return remembered(this.#webhookDeliveries, name, async () => {
      const database = await this.database(name);
      await ensureSchema(database, [webhookTables]).catch((error) => Promise.reject(storeError(database, error)));
      return new WebhookDeliveries(new Records(database));
    });
  }

  /** Wherever the steps of a job on this datasource may have left checkpoints. Creates nothing. */
  async checkpointHomes(name: string): Promise<Checkpoints[]> {
    const main = await this.checkpoints(MAIN);
    if (name === MAIN) return [main];
    const hasTables = this.#checkpoints.has(name) || (await this.#hasProgressTables(await this.database(name)));
    return hasTables ? [await this.checkpoints(name), main] : [main];
  }

  async close(): Promise<void> {
    const opened = await Promise.allSettled(this.#databases.values());
    await Promise.all(opened.map((result) => (result.status === 'fulfilled' ? result.value.close() : undefined)));
  }

  async #hasProgressTables(database: Database): Promise<boolean> {
    try {
      return await isSchemaCurrent(database, [progressTables]);
    } catch (error) {
      if (error instanceof DaybookError && error.code === codes.foreignSchema) return false;
      throw storeError(database, error);
    }
  }
}
