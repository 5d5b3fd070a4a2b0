import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError } from '../../../adapters/errors/daybook-error.ts';
import type { StepOutcome } from '../../../machines/execution.ts';
import { follow } from '../../expressions/evaluate.ts';
import type { ChunkWork, Step } from '../../jobs/job.ts';
import type { ReaderIdentity } from '../../runs/plan-resumption.ts';
import { holdingCheckpoint } from '../hold-checkpoint.ts';
import type { StepRun } from '../step-run.ts';
import { writePartitions } from './partitions.ts';
import { writeSkippedRows } from './skipped-rows.ts';

function identityOf({ context }: StepRun, { id, work: { reader, key } }: Step<ChunkWork>): ReaderIdentity {
  if ('template' in reader) return { key };
  const spoolId = follow(context, ['steps', reader.spoolStep, 'spool']);
  if (typeof spoolId === 'string') return { spoolId };
  throw new DaybookError(
    codes.spoolUnreadable,
    `Step '${id}' reads the spool of '${reader.spoolStep}', which did not run. Give both the same when:.`,
  );
}

export function runChunkStep(run: StepRun, step: Step<ChunkWork>): Promise<StepOutcome> {
  const resumed = run.plan.resumed.find(({ checkpoint }) => checkpoint.stepId === step.id);
  const home = resumed?.home ?? run.plan.progress;
  const reader = resumed?.checkpoint.reader ?? JSON.stringify(identityOf(run, step));
  // The marks on the skipped rows are all the progress that a run of those needs.
  const [kind, write] =
    run.execution.purpose === 'skippedOnly'
      ? (['step', writeSkippedRows] as const)
      : (['chunk', writePartitions] as const);
  return holdingCheckpoint(run, step, home, { kind, reader }, (held) => write({ run, step, home, held }));
}
