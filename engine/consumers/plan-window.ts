import type { ConsumedKey } from '../../adapters/store/messages/consumed-keys.ts';
import type { HeldChanges, Message, SetAside } from '../../adapters/store/messages/held-messages.ts';
import { type Delivery, deliveryAfter, deliveryChange } from '../../machines/delivery.ts';
import { afterFailure } from '../messages/back-off.ts';
import type { RetryPolicy } from '../messages/messaging-settings.ts';
import type { Prepared } from './prepare.ts';

const PARKED: Delivery = { status: deliveryChange('park').to, attempts: 0 };
const DEFERRED = deliveryChange('defer').to;

export interface Failure {
  readonly error: string;
  readonly isCrash?: boolean;
  /** It is not the message's fault, so it is put off for this long and spends no attempt. */
  readonly deferMs?: number;
}

/** What is known of a batch, beyond its messages. */
export interface Knowledge {
  /** The keys that a held message holds back. */
  readonly blocked: Set<string>;
  readonly consumed: Map<string, ConsumedKey>;
  /** By the message's number. */
  readonly failures: Map<number, Failure>;
}

/** What one transaction does with some messages. */
export interface Plan extends HeldChanges {
  readonly applied: readonly Prepared[];
  readonly consumedKeys: readonly ConsumedKey[];
  readonly newlyBlocked: ReadonlySet<string>;
}

const differs = (a: ConsumedKey, b: ConsumedKey): boolean =>
  a.payloadDigest !== undefined && b.payloadDigest !== undefined && a.payloadDigest !== b.payloadDigest;

function conflict(message: Message): SetAside {
  const error =
    'Another payload was applied under this key. To apply every event of a key, say idempotencyKey: event.id.';
  return {
    message,
    ...deliveryAfter({ status: 'CLAIMED', attempts: message.held?.attempts ?? 0 }, { type: 'conflict' }),
    error,
  };
}

function failed(message: Message, { error, isCrash, deferMs }: Failure, policy: RetryPolicy): SetAside {
  const { attempts = 0, isSuspect } = message.held ?? {};
  if (deferMs === undefined) return { message, ...afterFailure(attempts, policy), error, isSuspect: isCrash };
  return { message, status: DEFERRED, attempts, retryInMs: deferMs, error, isSuspect };
}

/** Decides, in order, which messages are applied, skipped as duplicates, failed, or parked behind a failure. */
export function planWindow(
  window: readonly Prepared[],
  { blocked, consumed, failures }: Knowledge,
  policy: RetryPolicy,
): Plan {
  const applied: Prepared[] = [];
  const setAside: SetAside[] = [];
  const removed: Message[] = [];
  const consumedNow = new Map<string, ConsumedKey>();
  const newlyBlocked = new Set<string>();
  const withFollowers = new Set<string>();

  for (const prepared of window) {
    const { message, consumedKey } = prepared;
    const { key, held, number } = message;
    if (key !== undefined && (blocked.has(key) || newlyBlocked.has(key))) {
      if (!held) setAside.push({ message, ...PARKED });
      continue;
    }
    if (key !== undefined && held?.mayHaveFollowers) withFollowers.add(key);

    const first = consumedKey && (consumedNow.get(consumedKey.key) ?? consumed.get(consumedKey.key));
    // A replay meets its own key.
    const isRepeat = first !== undefined && first.number !== number && !held?.isForced;
    const failure = isRepeat ? undefined : failures.get(number);
    if (failure) {
      const next = failed(message, failure, policy);
      setAside.push(next);
      if (key !== undefined && next.status !== 'DEAD') newlyBlocked.add(key);
    } else if (isRepeat && differs(first, consumedKey as ConsumedKey)) setAside.push(conflict(message));
    else {
      if (held) removed.push(message);
      if (!isRepeat) applied.push(prepared);
      if (consumedKey && !first) consumedNow.set(consumedKey.key, consumedKey);
    }
  }
  const promoted = [...withFollowers].filter((key) => !newlyBlocked.has(key));
  return { applied, consumedKeys: [...consumedNow.values()], setAside, removed, promoted, newlyBlocked };
}
