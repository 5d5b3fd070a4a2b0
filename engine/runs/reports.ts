import type { Execution, Purpose, StepExecution, TriggerType } from '../../adapters/store/executions.ts';
import { type PlainValue, toHost } from '../../adapters/values/host-values.ts';
import { fromStoredForm } from '../../adapters/values/stored-form.ts';
import type { LifecycleEvent, Phase, Status } from '../../machines/execution.ts';

// What callers are told. Instants are ISO 8601 in UTC, and what is not set is null.

export interface Transition {
  readonly executionId: string;
  readonly jobId: string;
  readonly tenant: string | null;
  readonly businessDate: string;
  readonly at: string;
  readonly event: LifecycleEvent;
  readonly from: Phase;
  readonly to: Status;
  readonly stepId: string | null;
  readonly node: string;
  /** Why the execution ended, or why a step is tried again. */
  readonly message: string | null;
}

export interface Progress {
  readonly executionId: string;
  readonly stepId: string;
  /** Written and skipped, by this run and those that it resumes. */
  readonly rows: number;
  readonly skippedRows: number;
  readonly rowsPerSecond: number;
}

export interface StepReport {
  readonly stepId: string;
  readonly status: Status;
  readonly affectedRows: number | null;
  readonly skippedRows: number | null;
  readonly durationMs: number | null;
  readonly errorMessage: string | null;
  /** Why it was passed over, or what was left out of its result. */
  readonly note: string | null;
}

export interface ExecutionSummary {
  readonly id: string;
  readonly jobId: string;
  readonly app: string;
  readonly tenant: string | null;
  readonly status: Status;
  readonly triggerType: TriggerType;
  /** Of a scheduled run: the time that it was due. */
  readonly fireTime: string | null;
  /** `catchUp` for a missed firing, and `skippedOnly` for a rerun of skipped rows. */
  readonly purpose: Purpose | null;
  readonly businessDate: string;
  /** Numbers and dates are given as their exact text. */
  readonly params: { readonly [name: string]: PlainValue };
  /** The execution that this one reruns, or that it is chained to. */
  readonly sourceId: string | null;
  readonly node: string;
  readonly startTime: string;
  readonly endTime: string | null;
  readonly durationMs: number | null;
  readonly exitMessage: string | null;
}

export interface ExecutionReport extends ExecutionSummary {
  readonly steps: readonly StepReport[];
}

export interface Run extends ExecutionReport {
  /** A resumption found the work done, and this is the execution that did it. */
  readonly wasAlreadyComplete: boolean;
  /** The executions that followed through `after:`, at any depth, in the order that they ran. */
  readonly chained: readonly ExecutionReport[];
  /** Chained jobs that are due but did not start. Resuming starts them. */
  readonly unstarted: readonly string[];
}

export function isComplete({ status, chained, unstarted }: Run): boolean {
  return status === 'COMPLETED' && chained.every((child) => child.status === 'COMPLETED') && unstarted.length === 0;
}

export const instant = (ms: number): string => new Date(ms).toISOString();

const durationOf = ({ startMs, endMs }: Execution | StepExecution): number | null =>
  endMs === undefined ? null : endMs - startMs;

export function summarise(execution: Execution): ExecutionSummary {
  return {
    id: execution.id,
    jobId: execution.key.jobId,
    app: execution.key.app,
    tenant: execution.key.tenant ?? null,
    status: execution.status,
    triggerType: execution.triggerType,
    fireTime: execution.fireMs === undefined ? null : instant(execution.fireMs),
    purpose: execution.purpose ?? null,
    businessDate: execution.businessDate,
    params: toHost(fromStoredForm(execution.params)) as ExecutionSummary['params'],
    sourceId: execution.sourceId ?? null,
    node: execution.ownerNode,
    startTime: instant(execution.startMs),
    endTime: execution.endMs === undefined ? null : instant(execution.endMs),
    durationMs: durationOf(execution),
    exitMessage: execution.exitMessage ?? null,
  };
}

export function reportOf(execution: Execution, steps: readonly StepExecution[]): ExecutionReport {
  return {
    ...summarise(execution),
    steps: steps.map((step) => ({
      stepId: step.stepId,
      status: step.status,
      affectedRows: step.affectedRows ?? null,
      skippedRows: step.skippedRows ?? null,
      durationMs: durationOf(step),
      errorMessage: (step.status === 'FAILED' && step.message) || null,
      note: (step.status !== 'FAILED' && step.message) || null,
    })),
  };
}
