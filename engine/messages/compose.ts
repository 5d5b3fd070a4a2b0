import type { Transaction } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, placed } from '../../adapters/errors/daybook-error.ts';
import type { NewMessage, Outbox } from '../../adapters/store/messages/outbox.ts';
import { count, type ValueMap } from '../../adapters/values/value.ts';
import { deliveryChange } from '../../machines/delivery.ts';
import type { App } from '../app/app.ts';
import { evaluate, isTruthy, lookUp } from '../expressions/evaluate.ts';
import { defaultZone } from '../schedules/timetables.ts';
import type { Notify, Publish, Sending, Withdraw } from './load-messages.ts';
import { instantText, keyText, newMessageId, payloadText } from './new-message.ts';

/** Who is speaking. */
export interface Origin {
  readonly app: App;
  readonly tenant: string | undefined;
}

/** The message to add to the outbox, if there is one, and what its declaration leaves in the context. */
export interface Composed {
  readonly message?: NewMessage;
  readonly result: ValueMap;
}

const NOTHING: Composed = { result: { affectedRows: count(0) } };

const isWanted = ({ when }: Sending | Withdraw, context: ValueMap): boolean =>
  !when || isTruthy(evaluate(when, context));

function compose(
  sending: Sending,
  context: ValueMap,
  { app, tenant }: Origin,
  more: () => Partial<NewMessage>,
): Composed {
  return placed(sending.place, () => {
    if (!isWanted(sending, context)) return NOTHING;
    const { source, channel, payload, delayMs, deliverAt } = sending;
    const message = {
      id: newMessageId(),
      app: app.settings.appName,
      tenant,
      source,
      channel,
      payloadJson: payloadText(Object.fromEntries(payload.map(([name, path]) => [name, lookUp(context, path)]))),
      delayMs,
      deliverAt: deliverAt && instantText(lookUp(context, deliverAt), defaultZone(app)),
      ...more(),
    };
    return { message, result: { eventId: message.id, affectedRows: count(1) } };
  });
}

export function composeEvent(publish: Publish, context: ValueMap, origin: Origin): Composed {
  const { topic, key } = publish;
  return compose(publish, context, origin, () => ({ topic, key: key && keyText(lookUp(context, key), 'key') }));
}

/** Takes no account of opting out. */
export function composeNotification(notify: Notify, context: ValueMap, origin: Origin): Composed {
  return compose(notify, context, origin, () => {
    const recipient = notify.recipient && keyText(evaluate(notify.recipient, context), 'recipient');
    if (!recipient && origin.app.notifications.typeOf(notify.channel) === 'inbox')
      throw new DaybookError(
        codes.badMessage,
        `The recipient is empty, and '${notify.channel}' is an inbox. Guard it with when:.`,
      );
    return { recipient, cancelKey: notify.cancelKey && keyText(lookUp(context, notify.cancelKey), 'cancelKey') };
  });
}

/** Whether a declaration can be composed without asking the database. */
export const isPlainNotify = (notify: Notify | Withdraw): notify is Notify => !('cancel' in notify || notify.recipient);

/** Undefined if there is nothing to withdraw. */
export function keyToCancel(withdraw: Withdraw, context: ValueMap): string | undefined {
  return placed(withdraw.place, () =>
    isWanted(withdraw, context) ? keyText(lookUp(context, withdraw.cancel), 'key to cancel') : undefined,
  );
}

export function withdrawalResult(rows: number): Composed {
  return { result: { withdrawn: count(rows), affectedRows: count(rows) } };
}

/** Composes a notification unless its recipient has opted out, or withdraws earlier ones. */
export async function resolveNotify(
  notify: Notify | Withdraw,
  context: ValueMap,
  origin: Origin,
  outbox: Outbox,
  run: Transaction['run'],
): Promise<Composed> {
  const { appName } = origin.app.settings;
  if ('cancel' in notify) {
    const key = keyToCancel(notify, context);
    const [result] =
      key === undefined ? [] : await run([outbox.withdrawing(appName, origin.tenant, key, deliveryChange('withdraw'))]);
    return withdrawalResult(result?.changedRows ?? 0);
  }
  const composed = composeNotification(notify, context, origin);
  const recipient = composed.message?.recipient;
  const [optOut] = recipient ? await run([outbox.optOut(appName, origin.tenant, recipient, notify.channel)]) : [];
  return optOut?.rows.length ? { result: { ...NOTHING.result, optedOut: true } } : composed;
}
