import type { Place } from '../../adapters/errors/daybook-error.ts';
import type { Expression } from '../expressions/syntax.ts';
import type { Inputs } from '../inputs/bind-inputs.ts';
import type { InputField } from '../inputs/input-field.ts';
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
  /** The reader can start after a checkpoint. */
  readonly isResumable: boolean;
}

export type Work = SqlWork | SequenceWork | ChunkWork;

export interface Step<W extends Work = Work> {
  readonly id: string;
  /** Its place in the pipeline, from 1. */
  readonly number: number;
  readonly work: W;
  readonly when: Expression | undefined;
  readonly isIdempotent: boolean;
  /** The earlier steps whose results it uses. */
  readonly uses: ReadonlySet<string>;
  readonly place: Place;
}

export type Trigger =
  | { readonly kind: 'demand' }
  | { readonly kind: 'after'; readonly jobId: string }
  | { readonly kind: 'cron'; readonly expression: string }
  | { readonly kind: 'fixedDelay'; readonly delay: string };

export interface Job {
  readonly id: string;
  readonly recipe: string;
  readonly datasource: string;
  readonly trigger: Trigger;
  readonly overlap: 'skip' | 'concurrent';
  /** Undefined for a job that takes any parameters. */
  readonly inputs: Inputs | undefined;
  /** The reserved `businessDate` parameter, where `input:` declares it too. */
  readonly businessDateInput: InputField | undefined;
  readonly steps: readonly Step[];
}

export function isChunk(step: Step): step is Step<ChunkWork> {
  return step.work.kind === 'chunk';
}

/** The datasources that a step reads or writes. */
export function datasourcesOf({ work }: Step): string[] {
  const sources = work.kind === 'chunk' ? [work.reader, work.writer] : [work];
  return sources.flatMap((source) => ('datasource' in source ? source.datasource : []));
}

export function describeTrigger(trigger: Trigger): string {
  switch (trigger.kind) {
    case 'demand':
      return 'on demand';
    case 'after':
      return `after ${trigger.jobId}`;
    case 'cron':
      return `cron ${trigger.expression}`;
    case 'fixedDelay':
      return `every ${trigger.delay}`;
  }
}
