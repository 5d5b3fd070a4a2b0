import type { Statement } from '../../../adapters/sql/statement.ts';
import type { Checkpoint, Checkpoints, Position } from '../../../adapters/store/checkpoints.ts';
import { type Cell, count } from '../../../adapters/values/value.ts';
import type { StepOutcome } from '../../../machines/execution.ts';
import type { ChunkWork, Step } from '../../jobs/job.ts';
import { completed, type StepRun } from '../step-run.ts';
import type { Tally } from './tally.ts';

export interface Chunk {
  readonly run: StepRun;
  readonly step: Step<ChunkWork>;
  readonly home: Checkpoints;
  readonly held: Checkpoint;
}

/** Rows that are written in order: a whole chunk, or one of its partitions, whose checkpoint `held` then is. */
export interface Lane extends Chunk {
  readonly tally: Tally;
  /** Stores the counts, and hears of a cancel. */
  checkIn(): Promise<void>;
  isStopRequested(): boolean;
  /** Replaces the recording of skips. `failure` is the message of a row that was not written. */
  recordRow?(row: readonly Cell[], failure: string | undefined): Statement;
}

type Counts = Pick<Position, 'written' | 'skipped'>;

export function chunkOutcome({ written, skipped }: Counts): StepOutcome {
  return completed(
    { affectedRows: count(written), skipped: count(skipped) },
    { affectedRows: written, skippedRows: skipped },
  );
}

export function stoppedOutcome({ written, skipped }: Counts): StepOutcome {
  return { status: 'STOPPED', affectedRows: written, skippedRows: skipped };
}
