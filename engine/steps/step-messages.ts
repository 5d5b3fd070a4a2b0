import type { Transaction } from '../../adapters/database/port.ts';
import type { Statement } from '../../adapters/sql/statement.ts';
import type { NewMessage } from '../../adapters/store/messages/outbox.ts';
import { fromStoredForm, toStoredForm } from '../../adapters/values/stored-form.ts';
import { textOf } from '../../adapters/values/structured.ts';
import { count, type Value, type ValueMap } from '../../adapters/values/value.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import { hasMessages, type Step } from '../jobs/job.ts';
import { type Composed, composeEvent, type Origin, resolveNotify } from '../messages/compose.ts';
import type { Notify, Withdraw } from '../messages/load-messages.ts';
import { owedText, planWithdrawal, type Withdrawal } from '../messages/owed-messages.ts';
import type { Located } from '../runs/settle-checkpoints.ts';
import { failed } from './step-failure.ts';
import type { StepRun } from './step-run.ts';

/** A run that writes only skipped rows mends one whose messages have gone out. */
const speaks = ({ execution }: StepRun, step: Step): boolean =>
  hasMessages(step) && execution.purpose !== 'skippedOnly';

function resolve(
  { services: { store } }: StepRun,
  notify: Notify | Withdraw,
  context: ValueMap,
  origin: Origin,
  onMain: Transaction | undefined,
): Promise<Composed & { readonly withdrawal?: Withdrawal }> {
  if (!onMain && 'cancel' in notify) return planWithdrawal(notify, context, origin, store);
  const run = (statements: readonly Statement[]): ReturnType<Transaction['run']> =>
    onMain ? onMain.run(statements) : store.records.write(statements);
  return resolveNotify(notify, context, origin, store.outbox, run);
}

/**
 * Composes the messages that follow a step's work, and adds their results to its outcome. They are written in `onMain`,
 * the work's own transaction. Without one the outcome carries them, to be written when it is recorded.
 */
export async function withMessages(
  run: StepRun,
  step: Step,
  outcome: StepOutcome,
  onMain?: Transaction,
): Promise<StepOutcome> {
  if (!speaks(run, step)) return outcome;
  const { app, store } = run.services;
  const origin = { app, tenant: run.execution.key.tenant };
  const own: Record<string, Value> = { ...(outcome.result && fromStoredForm(outcome.result)) };
  const context = { ...run.context, steps: { ...(run.context.steps as ValueMap), [step.id]: own } };

  const notified = step.notify && (await resolve(run, step.notify, context, origin, onMain));
  if (notified) own.notify = notified.result;
  const published = step.publish && composeEvent(step.publish, context, origin);
  if (published) own.publish = published.result;

  const composed = [notified, published].flatMap((part) => part ?? []);
  const messages = composed.flatMap(({ message }): NewMessage | [] => message ?? []);
  if (onMain && messages.length > 0) await onMain.run(store.outbox.adding(messages));

  const { affectedRows: _, ...shortcuts } = composed[0]?.result ?? {};
  const total = composed.reduce((sum, { result }) => sum + Number(textOf(result.affectedRows as Value)), 0);
  const isAlone = step.work.kind === 'none';
  return {
    ...outcome,
    affectedRows: isAlone ? total : outcome.affectedRows,
    result: toStoredForm({ ...own, ...shortcuts, ...(isAlone && { affectedRows: count(total) }) }),
    owed: onMain ? undefined : owedText(messages, notified?.withdrawal),
  };
}

/**
 * For work that a resumed run does not apply twice as long as its checkpoint stays: a chunk, or one that is harmless to
 * repeat. Its messages are composed afterwards, by whichever run gets to record the step.
 */
export async function followedByMessages(
  run: StepRun,
  step: Step,
  work: (run: StepRun) => Promise<StepOutcome>,
): Promise<StepOutcome> {
  if (!speaks(run, step)) return work(run);
  const spent: Located[] = [];
  const worked = await work({ ...run, removeOnceRecorded: (located) => spent.push(located) });
  try {
    const outcome = worked.status === 'COMPLETED' ? await withMessages(run, step, worked) : worked;
    for (const located of spent) run.removeOnceRecorded(located);
    return outcome;
  } catch (error) {
    return { ...failed(run, step, error), affectedRows: worked.affectedRows, skippedRows: worked.skippedRows };
  }
}
