import type { Statement } from '../../adapters/sql/statement.ts';
import type { Execution, Purpose, TriggerType } from '../../adapters/store/executions.ts';
import type { JobKey } from '../../adapters/store/records.ts';
import type { Job } from '../jobs/job.ts';

/** What is recorded of a start, even of one that does not run. */
export interface Occasion {
  readonly key: JobKey;
  readonly businessDate: string;
  readonly triggerType: TriggerType;
  /** The execution that is rerun, or the parent in a chain. */
  readonly sourceId?: string | undefined;
  readonly fireMs?: number | undefined;
  readonly purpose?: Purpose | undefined;
  /** What makes it this process's to start: a claim, or the taking of a queue entry. It commits with the execution. */
  readonly claim?: readonly Statement[] | undefined;
}

export interface RunRequest extends Occasion {
  /** As it runs for the key's tenant. */
  readonly job: Job;
  /** In stored form. */
  readonly params: string;
  /** The lineage of the execution that is rerun. */
  readonly sourceLineageId?: string | undefined;
  /** Pass over the steps that the source, and whatever has continued it since, finished. */
  readonly fromFailedStep?: boolean | undefined;
  /** Discard unfinished checkpoints instead of resuming them. */
  readonly restart?: boolean | undefined;
  /** It and the jobs chained after it wait for their jobs' other runs, whatever `overlap` says. */
  readonly waits?: boolean | undefined;
  /** A node starts it, and no caller is waiting for the outcome. */
  readonly isUnattended?: boolean | undefined;
}

/** A run to start, or the execution that has done its work already, or nothing if another process has taken it. */
export type Intent = RunRequest | { readonly complete: Execution } | undefined;
