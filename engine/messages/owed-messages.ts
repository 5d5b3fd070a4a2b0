import type { Statement } from '../../adapters/sql/statement.ts';
import type { NewMessage } from '../../adapters/store/messages/outbox.ts';
import type { Store } from '../../adapters/store/store.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import { deliveryChange } from '../../machines/delivery.ts';
import type { StepOutcome } from '../../machines/execution.ts';
import { type Composed, keyToCancel, type Origin, withdrawalResult } from './compose.ts';
import type { Withdraw } from './load-messages.ts';

// What a step owes the outbox when its work commits apart from it. The step's outcome carries this, and so does its
// checkpoint. It is written in the one transaction that records the step as finished, by its run or by a reaper.

export interface Withdrawal {
  readonly app: string;
  readonly tenant?: string | undefined;
  readonly key: string;
  /** The last row that it covers, so that one written after a crash spares what has been enqueued since. */
  readonly upTo: number;
}

interface Owed {
  readonly messages: readonly NewMessage[];
  readonly withdrawal?: Withdrawal | undefined;
}

export function owedText(messages: readonly NewMessage[], withdrawal: Withdrawal | undefined): string | undefined {
  return messages.length > 0 || withdrawal ? JSON.stringify({ messages, withdrawal } satisfies Owed) : undefined;
}

export function payingOwed({ outbox }: Store, outcome: StepOutcome | undefined): Statement[] {
  if (!outcome?.owed) return [];
  const { messages, withdrawal }: Owed = JSON.parse(outcome.owed);
  if (!withdrawal) return outbox.adding(messages);
  const { app, tenant, key, upTo } = withdrawal;
  return [outbox.withdrawing(app, tenant, key, deliveryChange('withdraw'), upTo), ...outbox.adding(messages)];
}

/** Counts what a `cancel` would withdraw, and changes nothing. */
export async function planWithdrawal(
  withdraw: Withdraw,
  context: ValueMap,
  { app: { settings }, tenant }: Origin,
  { outbox, records }: Store,
): Promise<Composed & { readonly withdrawal?: Withdrawal }> {
  const [app, key] = [settings.appName, keyToCancel(withdraw, context)];
  if (key === undefined) return withdrawalResult(0);
  const [found] = await records.select(outbox.withdrawable(app, tenant, key, deliveryChange('withdraw')));
  const total = Number(found?.total);
  return {
    ...withdrawalResult(total),
    withdrawal: total > 0 ? { app, tenant, key, upTo: Number(found?.last_number) } : undefined,
  };
}
