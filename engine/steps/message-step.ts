import { START } from '../../adapters/store/checkpoints.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { Step } from '../jobs/job.ts';
import { holdingCheckpoint } from './hold-checkpoint.ts';
import { withMessages } from './step-messages.ts';
import { completed, type StepRun } from './step-run.ts';

/** A step that only notifies or publishes. Its messages commit with its mark, so a resumed run does not repeat them. */
export async function runMessageStep(run: StepRun, step: Step): Promise<StepOutcome> {
  const { services, execution } = run;
  const home = await services.datasources.checkpoints(MAIN);
  const options = { timeoutSeconds: services.app.settings.timeoutSeconds, label: execution.id };
  return holdingCheckpoint(run, step, home, { kind: 'step', reader: undefined }, (held) =>
    home.database.steps.use((connection) =>
      connection.transaction(options, async (tx) => {
        const outcome = await withMessages(run, step, completed({}), tx);
        await tx.run([home.advance(held, { ...START, outcome })]);
        return outcome;
      }),
    ),
  );
}
