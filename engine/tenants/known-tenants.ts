import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { SECOND } from '../../streams/time/units.ts';
import type { Services } from '../runs/services.ts';
import { listTenants } from './list-tenants.ts';
import { isTenantId } from './tenancy.ts';

const TRUSTED_MS = 10 * SECOND;
// A new tenant is soon served, and requests for made-up ones cannot keep the registry busy.
const REREAD_FLOOR_MS = SECOND;

/** The app's tenants, kept for a while, so that a request need not read the registry. */
export class KnownTenants {
  readonly #services: Services;
  #ids: ReadonlySet<string> = new Set();
  #readAt = -Infinity;
  #reading: Promise<void> | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  /** An app that lists no tenants takes any well-formed id. */
  isSurelyKnown(tenant: string): boolean {
    if (!this.#services.app.tenancy.source) return isTenantId(tenant);
    return this.#ids.has(tenant) && performance.now() - this.#readAt < TRUSTED_MS;
  }

  async refuseUnknown(tenant: string): Promise<void> {
    if (performance.now() - this.#readAt >= REREAD_FLOOR_MS) {
      this.#reading ??= this.#read().finally(() => {
        this.#reading = undefined;
      });
      await this.#reading;
    }
    if (!this.#ids.has(tenant)) throw new DaybookError(codes.unknownTenant, 'There is no such tenant.');
  }

  async #read(): Promise<void> {
    this.#ids = new Set(await listTenants(this.#services, { patienceMs: 0 }));
    this.#readAt = performance.now();
  }
}
