import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { DueNotification, Verdict } from '../../adapters/store/messages/send-queue.ts';
import { type Delivery, deliveryAfter } from '../../machines/delivery.ts';
import { afterFailure } from '../messages/back-off.ts';
import type { RetryPolicy } from '../messages/messaging-settings.ts';
import type { SendResult } from './notification.ts';

// What becomes of a claimed notification.

const claimed = ({ attempts }: Delivery): Delivery => ({ status: 'CLAIMED', attempts });

function failure({ attempts }: Delivery, { message }: DaybookError, policy: RetryPolicy): Verdict {
  return { ...afterFailure(attempts, policy), error: message };
}

/** It goes back with no attempt spent, for any node that can send it. */
export function handedBack(row: Delivery): Verdict {
  return { ...deliveryAfter(claimed(row), { type: 'defer' }), retryInMs: 0 };
}

/** This spends an attempt, or a notification that kills its sender would kill one node after another for good. */
export function afterLapse(row: Delivery, policy: RetryPolicy): Verdict {
  const text = 'The node that was sending it died or lost the database, so it may have arrived.';
  return failure(row, new DaybookError(codes.sendAbandoned, text), policy);
}

export function afterSend(row: DueNotification, result: SendResult, policy: RetryPolicy): Verdict {
  if (result.kind === 'deferred') return handedBack(row);
  if (result.kind === 'failed')
    return failure(row, result.error, result.isPermanent ? { ...policy, maxAttempts: 1 } : policy);
  const done = deliveryAfter(claimed(row), { type: 'ack' });
  if (result.kind === 'sent') return done;
  if (row.recipient) return { ...done, inbox: result.message };
  const text = `Channel '${row.channel}' is an inbox, and the notification has no recipient.`;
  return failure(row, new DaybookError(codes.inboxWithoutRecipient, text), policy);
}
