import { DatabaseFailure } from '../../adapters/database/failure.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { START } from '../../adapters/store/checkpoints.ts';
import { takeNumber } from '../../adapters/store/sequences.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { SequenceWork, Step } from '../jobs/job.ts';
import { holdingCheckpoint } from './hold-checkpoint.ts';
import { withMessages } from './step-messages.ts';
import { completed, type StepRun } from './step-run.ts';

/** The number commits with the step's mark, so a resumed run has the same one and leaves no gap. */
export async function runSequenceStep(run: StepRun, step: Step<SequenceWork>): Promise<StepOutcome> {
  const { services, execution } = run;
  const home = await services.datasources.checkpoints(MAIN);
  const options = { timeoutSeconds: services.app.settings.timeoutSeconds, label: execution.id };
  return holdingCheckpoint(run, step, home, { kind: 'step', reader: undefined }, async (held) => {
    try {
      return await home.database.steps.use((connection) =>
        connection.transaction(options, async (tx) => {
          const value = await takeNumber(tx, home.database.dialect, execution.key, step.work.name);
          const outcome = await withMessages(run, step, completed({ value }), tx);
          await tx.run([home.advance(held, { ...START, outcome })]);
          return outcome;
        }),
      );
    } catch (cause) {
      if (!(cause instanceof DatabaseFailure) || cause.kind === 'guard') throw cause;
      throw new DaybookError(
        codes.sequenceFailed,
        `Step '${step.id}' could not take a number from '${step.work.name}': ${cause.message}.`,
        { cause },
      );
    }
  });
}
