import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { AppParts } from '../app/app-parts.ts';
import { type Finding, Findings } from '../app/findings.ts';
import { ID_LINE, isLoaded, readDocument } from '../app/read-document.ts';
import { isMapping, YAML_NAME } from '../app/yaml-document.ts';
import type { Job } from './job.ts';
import { loadJob } from './load-job.ts';

/** A job's file. Even of a broken one the id and the parent are wanted, so that asking for it names its fault. */
interface Entry {
  readonly file: string;
  readonly id: string | undefined;
  readonly after: string | undefined;
  readonly job: Job | undefined;
  readonly findings: Findings;
  placeOf(...path: string[]): Place;
}

function loadEntry(file: string, app: AppParts): Entry {
  const findings = new Findings();
  const { document, guess } = readDocument(app.folder, file, findings);
  const job = document && loadJob(document, app, findings);
  const { id, trigger } = isMapping(document?.data) ? document.data : {};
  const after = isMapping(trigger) && typeof trigger.after === 'string' ? trigger.after : undefined;
  return {
    file,
    id: typeof id === 'string' ? id : guess(ID_LINE),
    after: job ? after : (after ?? guess(/^[^#\n]*\bafter: *["']?([^\s"',{}]+)/m)),
    job,
    findings,
    placeOf: (...path) => document?.placeOf(path) ?? { file },
  };
}

/** The jobs under `batch/`. A broken document blocks itself and the jobs chained after it; the others run. */
export class JobCatalogue {
  readonly #entries: readonly Entry[];
  readonly #byId = new Map<string, Entry>();

  constructor(app: AppParts) {
    const files = app.folder.files('batch').filter((file) => YAML_NAME.test(file));
    this.#entries = files.map((file) => loadEntry(file, app));
    const loaded = this.#entries.filter(({ file }) => isLoaded(file));
    for (const entry of loaded) this.#register(entry);
    // A misnamed file answers for its id only where no real job has it: it may be an old copy.
    for (const entry of this.#entries) if (!this.#byId.has(entry.id ?? '')) this.#register(entry);
    for (const entry of loaded) this.#checkChain(entry);
    const broken = new Set(this.#entries.filter(({ findings }) => findings.errors.length > 0));
    for (const entry of loaded) if (!broken.has(entry)) this.#blockAfterBroken(entry, broken);
  }

  get findings(): Finding[] {
    return this.#entries.flatMap(({ findings }) => findings.all);
  }

  /** The jobs that can run, in path order. */
  get runnable(): Job[] {
    return this.#entries.flatMap(({ job, findings }) => (job && findings.errors.length === 0 ? job : []));
  }

  /** Throws if there is no such job, or with the first fault of its document. */
  get(id: string): Job {
    const entry = this.#byId.get(id);
    if (!entry) {
      const unread = this.#entries.find((candidate) => candidate.id === undefined)?.findings.errors[0];
      const hint =
        suggestion(id, this.#byId.keys()) +
        (unread ? ` It may be in a file that cannot be read: ${unread.message}` : '');
      throw new DaybookError(codes.unknownTarget, `Unknown job '${id}'.${hint}`);
    }
    const [fault] = entry.findings.errors;
    if (fault) throw fault;
    return entry.job as Job;
  }

  /** Undefined for a job that is unknown or cannot run. */
  find(id: string): Job | undefined {
    const entry = this.#byId.get(id);
    return entry?.findings.errors.length === 0 ? entry.job : undefined;
  }

  /** The job at the start of a job's chain, which is itself if it follows none. */
  rootOf(job: Job): Job {
    return job.trigger.kind === 'after' ? this.rootOf(this.get(job.trigger.jobId)) : job;
  }

  /** The ids of the jobs chained after one, broken ones too: a broken link must be heard of. */
  childrenOf(id: string): string[] {
    return [...this.#byId].filter(([, { after }]) => after === id).map(([childId]) => childId);
  }

  #register(entry: Entry): void {
    if (entry.id === undefined) return;
    const first = this.#byId.get(entry.id);
    if (!first) {
      this.#byId.set(entry.id, entry);
      return;
    }
    for (const [one, other] of [
      [first, entry],
      [entry, first],
    ] as const) {
      one.findings.error(codes.duplicateId, `The id '${entry.id}' is also that of ${other.file}.`, one.placeOf('id'));
    }
  }

  #checkChain(entry: Entry): void {
    if (entry.after === undefined) return;
    const fault = (text: string): void => entry.findings.error(codes.badChain, text, entry.placeOf('trigger', 'after'));
    if (!this.#byId.has(entry.after))
      fault(`There is no job '${entry.after}' to follow.${suggestion(entry.after, this.#byId.keys())}`);
    const ancestors = this.#ancestorsOf(entry);
    if (ancestors.includes(entry))
      fault(`The chain loops: ${[entry, ...ancestors].map(({ id }) => id).join(' after ')}.`);
  }

  #blockAfterBroken(entry: Entry, broken: ReadonlySet<Entry>): void {
    const cause = this.#ancestorsOf(entry).find((ancestor) => broken.has(ancestor));
    if (!cause) return;
    const text = `'${entry.id}' is chained after '${cause.id}', which cannot run. Fix ${cause.file}.`;
    entry.findings.error(codes.badChain, text, entry.placeOf('trigger', 'after'));
  }

  /** Nearest first. */
  #ancestorsOf({ after }: Entry): Entry[] {
    const ancestors = new Set<Entry>();
    for (let next = this.#byId.get(after ?? ''); next && !ancestors.has(next); next = this.#byId.get(next.after ?? ''))
      ancestors.add(next);
    return [...ancestors];
  }
}
