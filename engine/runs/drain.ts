import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../adapters/errors/daybook-error.ts';
import { reap } from './reap-abandoned-runs.ts';
import { type Services, writeTransition } from './services.ts';

const FORCED_STOP_PATIENCE_MS = 5000;

export async function endsWithin(limitMs: number | undefined, work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  const limit = limitMs === undefined ? [] : [sleep(limitMs, false, { signal: timer.signal })];
  return Promise.race([work.then(() => true), ...limit]).finally(() => timer.abort());
}

/** Asks this process's runs to stop, and waits for `underWay`. Runs that outlast the shutdown timeout are cut off. */
export async function drain(services: Services, underWay: ReadonlySet<Promise<unknown>>): Promise<void> {
  const warn = (error: unknown): void => services.log.warn(`While stopping: ${messageOf(error)}`);
  const asked = [...services.live].map(([id, run]) => {
    const recorded = writeTransition(
      services,
      { id, key: run.key, businessDate: run.businessDate },
      'RUNNING',
      'drain',
    );
    run.send('drain');
    return recorded.catch(warn);
  });
  // Work that was under way may have started a run as the stop came.
  const settle = async (): Promise<void> => {
    while (underWay.size > 0) await Promise.allSettled([...underWay]);
  };
  const drained = Promise.all([...asked, settle()]);
  if (await endsWithin(services.app.settings.shutdownTimeoutMs, drained)) return;

  const cutOff = [...services.live.keys()].map(async (id) => {
    const run = await services.store.executions.byId(id);
    if (run) await reap(services, run, 'shut down before the run reached a checkpoint');
  });
  await endsWithin(FORCED_STOP_PATIENCE_MS, Promise.all([Promise.all(cutOff).catch(warn), drained]));
}
