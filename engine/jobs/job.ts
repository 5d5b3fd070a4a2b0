import type { Place } from '../../adapters/errors/daybook-error.ts';
import type { DayRule } from '../../streams/calendar/day-rules.ts';
import type { Timetable } from '../../streams/timetable.ts';
import type { Expression } from '../expressions/syntax.ts';
import type { Inputs } from '../inputs/bind-inputs.ts';
import type { InputField } from '../inputs/input-field.ts';
import type { Notify, Publish, Withdraw } from '../messages/load-messages.ts';
import type { Template } from '../sql/template.ts';

/** A SQL file as one step uses it. */
export interface SqlSource {
  readonly template: Template;
  readonly datasource: string;
  readonly timeoutSeconds: number;
}

export interface SqlWork extends SqlSource {
  readonly kind: 'sql';
  readonly mode: 'query' | 'update' | 'query-spool';
  /** Negative for no limit. */
  readonly maxRows: number;
  readonly onOverflow: 'fail' | 'warn';
  readonly keys: readonly string[] | undefined;
  readonly expect: { readonly rowCount: number; readonly onMismatch?: 'conflict' | 'error' } | undefined;
}

export interface SequenceWork {
  readonly kind: 'sequence';
  readonly name: string;
}

export interface ChunkWork {
  readonly kind: 'chunk';
  readonly reader: SqlSource | { readonly spoolStep: string };
  readonly writer: SqlSource;
  readonly key: string;
  readonly commitEvery: number;
  /** Undefined where the first bad row fails the step. */
  readonly skipLimit: number | undefined;
  readonly mayFold: boolean;
  readonly partitions: number;
  /** The reader can start after a checkpoint. */
  readonly isResumable: boolean;
}

/** That of a step which only notifies or publishes. */
export interface NoWork {
  readonly kind: 'none';
}

export type Work = SqlWork | SequenceWork | ChunkWork | NoWork;

export interface Step<W extends Work = Work> {
  readonly id: string;
  /** Its place in the pipeline, from 1. */
  readonly number: number;
  readonly work: W;
  readonly notify: Notify | Withdraw | undefined;
  readonly publish: Publish | undefined;
  readonly when: Expression | undefined;
  readonly isIdempotent: boolean;
  readonly retry: { readonly attempts: number; readonly backoffMs: number } | undefined;
  /** The earlier steps whose results it uses. */
  readonly uses: ReadonlySet<string>;
  readonly usesTenant: boolean;
  readonly place: Place;
}

export interface Schedule {
  readonly kind: 'schedule';
  /** The whole of it, as operators are shown it. */
  readonly text: string;
  /** Absent where another scheduler alone knows the times. */
  readonly times: { readonly text: string; in(zone: string): Timetable } | undefined;
  readonly timezone: string | undefined;
  readonly calendars: readonly string[];
  readonly rule: DayRule;
  readonly catchUp: 'latest' | 'all' | undefined;
  /** No node fires it. */
  readonly isExternal: boolean;
}

export type Trigger = { readonly kind: 'demand' } | { readonly kind: 'after'; readonly jobId: string } | Schedule;

export interface Sla {
  /** `HH:mm`, `dayOffset` days after the day on which the run is due. */
  readonly completeBy: string | undefined;
  readonly dayOffset: number;
  readonly runningLongerThan: { readonly text: string; readonly ms: number } | undefined;
}

export interface Job {
  readonly id: string;
  readonly recipe: string;
  readonly datasource: string;
  readonly trigger: Trigger;
  readonly overlap: 'skip' | 'concurrent' | 'queue';
  readonly sla: Sla;
  readonly isPerTenant: boolean;
  /** Where it first needs `tenant.id`. */
  readonly tenantUse: Place | undefined;
  /** Undefined for a job that takes any parameters. */
  readonly inputs: Inputs | undefined;
  /** The reserved `businessDate` parameter, where `input:` declares it too. */
  readonly businessDateInput: InputField | undefined;
  readonly steps: readonly Step[];
}

export function isChunk(step: Step): step is Step<ChunkWork> {
  return step.work.kind === 'chunk';
}

export const hasMessages = ({ notify, publish }: Step): boolean => notify !== undefined || publish !== undefined;

/** The datasources that a step reads or writes. */
export function datasourcesOf({ work }: Step): string[] {
  const sources = work.kind === 'chunk' ? [work.reader, work.writer] : [work];
  return sources.flatMap((source) => ('datasource' in source ? source.datasource : []));
}

export function scheduleOf({ trigger }: Job): Schedule | undefined {
  return trigger.kind === 'schedule' ? trigger : undefined;
}

export function describeTrigger(trigger: Trigger): string {
  if (trigger.kind === 'schedule') return trigger.text;
  return trigger.kind === 'after' ? `after ${trigger.jobId}` : 'on demand';
}
