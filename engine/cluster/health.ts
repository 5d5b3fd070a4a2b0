import { MAIN } from '../config/datasource-config.ts';
import { datasourcesOf } from '../jobs/job.ts';
import { endsWithin } from '../runs/drain.ts';
import type { Services } from '../runs/services.ts';

export type Health = 'UP' | 'WARN' | 'DOWN';

const PROBE_LIMIT_MS = 3000;

async function probe({ app, store, datasources, degraded }: Services): Promise<Health> {
  const names = new Set([
    MAIN,
    ...app.jobs.runnable.flatMap(({ steps }) => steps.flatMap(datasourcesOf)),
    ...app.routes.runnable.map(({ datasource }) => datasource),
  ]);
  const probes = [...names].map(async (name) => {
    const database = await datasources.database(name);
    await database.commit([database.dialect.currentSchema]);
  });
  await Promise.all(probes);
  return degraded.size > 0 || (await store.alerts.standing(app.settings.appName)).length > 0 ? 'WARN' : 'UP';
}

/** Returns the readiness check. However often it is called, one probe is under way, and its answer is kept a while. */
export function healthCheck(services: Services): () => Promise<Health> {
  let latest: Promise<Health> | undefined;
  let expiresAt = Infinity;
  return async () => {
    if (!latest || performance.now() >= expiresAt) {
      expiresAt = Infinity;
      latest = probe(services)
        .catch((): Health => 'DOWN')
        .finally(() => {
          expiresAt = performance.now() + services.app.settings.readinessTtlMs;
        });
    }
    const answer = latest;
    return (await endsWithin(PROBE_LIMIT_MS, answer)) ? answer : 'DOWN';
  };
}
