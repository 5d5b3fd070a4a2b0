import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import type { NewEntry } from '../../adapters/store/queue.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import { listTenants } from '../tenants/list-tenants.ts';
import { jobForTenant } from '../tenants/tenant-job.ts';
import { chainedEntries } from './chained-entries.ts';
import { resumeIntent } from './intents.ts';
import { haveAllTenantsCompleted, redeemEntry } from './queue-entries.ts';
import { awaitVerdict } from './reap-abandoned-runs.ts';
import { type ExecutionReport, type Run, reportOf } from './reports.ts';
import { nameOf, type Services } from './services.ts';
import { type Started, startRun } from './start-run.ts';
import { defaultParams } from './triggered-runs.ts';

export type OnEnded = (report: ExecutionReport, wasAlreadyComplete: boolean) => void;

/** A caller's walk down a chain. It starts what is due, and waits for what a serving node has started first. */
class ChainWalk {
  readonly reports: ExecutionReport[] = [];
  readonly unstarted: string[] = [];
  readonly #followed = new Set<string>();
  readonly #services: Services;
  readonly #onEnded: OnEnded;

  constructor(services: Services, onEnded: OnEnded) {
    this.#services = services;
    this.#onEnded = onEnded;
  }

  async follow({ executionId, wasAlreadyComplete = false, ended }: Started): Promise<void> {
    const { store, app } = this.#services;
    await ended;
    const execution = (await store.executions.byId(executionId)) as Execution;
    const report = reportOf(execution, await store.executions.steps(executionId));
    this.reports.push(report);
    this.#followed.add(nameOf(execution.key));
    this.#onEnded(report, wasAlreadyComplete);
    for (const link of execution.status === 'COMPLETED' ? chainedEntries(app, execution) : []) {
      const children = this.#children(execution, link, wasAlreadyComplete);
      for (;;) {
        const next = await children.next().catch((error) => this.#noteUnstarted(link.key, error));
        if (!next || next.done) break;
        await this.follow(next.value);
      }
    }
  }

  #noteUnstarted(key: JobKey, error: unknown): undefined {
    if (!(error instanceof DaybookError)) throw error;
    const { stopping, log } = this.#services;
    if (!stopping.aborted) log.warn(`The chained job ${nameOf(key)} could not start: ${error.message}`);
    if (!this.unstarted.includes(key.jobId)) this.unstarted.push(key.jobId);
  }

  async *#children(parent: Execution, link: NewEntry, isResuming: boolean): AsyncGenerator<Started> {
    const services = this.#services;
    const { queue, executions } = services.store;
    const { jobId } = link.key;
    const ours = new Set<string>();
    for (
      let entries = await queue.chainedTo(parent.id, jobId);
      entries.length > 0;
      entries = await queue.chainedTo(parent.id, jobId)
    ) {
      if (entries[0]?.isPaused) {
        services.log.warn(`The chained job ${jobId} is paused. Its run for ${link.businessDate} stays due.`);
        this.unstarted.push(jobId);
        return;
      }
      for (const entry of entries) {
        const started = await redeemEntry(services, entry, { isUnattended: false });
        if (started) ours.add(started.executionId);
        if (started) yield started;
      }
    }

    const seenTenants = new Set<string | undefined>();
    for (const child of await executions.chainedTo(parent, jobId)) {
      // What had ended before a resumption is to be resumed, not reported.
      if (isResuming && !ours.has(child.id) && child.status !== 'RUNNING') continue;
      seenTenants.add(child.key.tenant);
      if (ours.has(child.id)) continue;
      await awaitVerdict(services, child.id);
      yield { executionId: child.id };
    }
    if (isResuming) yield* this.#resumed(link, seenTenants);
  }

  async *#resumed(link: NewEntry, seenTenants: ReadonlySet<string | undefined>): AsyncGenerator<Started> {
    const services = this.#services;
    if (link.scope === 'fanIn') {
      // Every tenant of the parent leads here.
      if (this.#followed.has(nameOf(link.key)) || !(await haveAllTenantsCompleted(services, link))) return;
    }
    const tenants = link.scope === 'fanOut' ? await listTenants(services) : [link.key.tenant];
    for (const tenant of tenants.filter((id) => !seenTenants.has(id))) {
      const key = { ...link.key, tenant };
      const started = await this.#resume(key, link.businessDate).catch((error) => this.#noteUnstarted(key, error));
      if (started) yield started;
    }
  }

  async #resume(key: JobKey, businessDate: string): Promise<Started | undefined> {
    const services = this.#services;
    const job = jobForTenant(services.app.jobs.get(key.jobId), key.tenant, services.app.tenancy);
    const options = { params: () => defaultParams(job), areParamsGiven: false };
    return startRun(services, key, () => resumeIntent(services, job, key, businessDate, options));
  }
}

/** Waits for an execution, reports it and, if it completed, runs the jobs chained after it. */
export async function followChain(services: Services, first: Started, onEnded: OnEnded): Promise<Run> {
  const walk = new ChainWalk(services, onEnded);
  await walk.follow(first);
  const [root, ...chained] = walk.reports as [ExecutionReport, ...ExecutionReport[]];
  return { ...root, wasAlreadyComplete: first.wasAlreadyComplete ?? false, chained, unstarted: walk.unstarted };
}
