import { type Delivery, deliveryAfter } from '../../machines/delivery.ts';
import { HOUR } from '../../streams/time/units.ts';
import type { RetryPolicy } from './messaging-settings.ts';

const JITTER = 0.25;

/** What a failed attempt makes of a claimed delivery, and when it is tried again if it is not dead. */
export function afterFailure(
  attempts: number,
  { maxAttempts, backoffMs }: RetryPolicy,
): Delivery & { retryInMs?: number } {
  const delivery = deliveryAfter({ status: 'CLAIMED', attempts }, { type: 'fail', maxAttempts });
  if (delivery.status === 'DEAD') return delivery;
  const waitMs = Math.min(backoffMs * 2 ** attempts, Math.max(backoffMs, HOUR));
  return { ...delivery, retryInMs: Math.round(waitMs * (1 + JITTER * (2 * Math.random() - 1))) };
}
