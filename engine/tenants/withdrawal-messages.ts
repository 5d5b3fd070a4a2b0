import { WITHDRAWAL_CHANNEL } from '../../adapters/store/messages/forwarding.ts';
import type { NewMessage } from '../../adapters/store/messages/outbox.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import { keyToCancel, type Origin } from '../messages/compose.ts';
import type { Withdraw } from '../messages/load-messages.ts';
import { newMessageId } from '../messages/new-message.ts';

/** In a tenant's own database, a `cancel` is a message too, since what it withdraws is on `main` or on its way there. */
export function withdrawalMessages(withdraw: Withdraw, context: ValueMap, { app, tenant }: Origin): NewMessage[] {
  const { source } = withdraw;
  const cancelKey = keyToCancel(withdraw, context);
  if (cancelKey === undefined) return [];
  const { appName } = app.settings;
  return [
    { id: newMessageId(), app: appName, tenant, source, channel: WITHDRAWAL_CHANNEL, cancelKey, payloadJson: '{}' },
  ];
}
