import { buffer } from 'node:stream/consumers';
import { DaybookError } from '../../engine/index.ts';
import {
  type ChangeReport,
  codes,
  type EventChange,
  type EventQuery,
  type OutboxChange,
  type OutboxQuery,
  type Runtime,
} from '../../engine/operations.ts';
import { EXIT } from './exit-codes.ts';
import type { AppFlags } from './flags.ts';
import {
  formatChange,
  formatConsumers,
  formatEvent,
  formatEvents,
  formatOutbox,
  formatOutboxEntry,
  formatOvertaken,
} from './format-messages.ts';
import { describePause } from './format-schedule.ts';
import { print, printError, printJson } from './terminal.ts';
import { withRuntime } from './with-runtime.ts';

type Verb = 'replay' | 'discard';

interface PublishFlags extends AppFlags {
  readonly key?: string;
  readonly tenant?: string;
  readonly delay?: string;
  readonly deliverAt?: string;
}

function report<T>(
  flags: AppFlags,
  ask: (messages: Runtime['messages']) => Promise<T>,
  format: (answer: T) => string,
): Promise<void> {
  return withRuntime(flags, async ({ messages }) => {
    const answer = await ask(messages);
    if (flags.json) printJson(answer);
    else print(format(answer));
  });
}

function change(
  verb: Verb,
  id: string | undefined,
  flags: AppFlags & OutboxQuery,
  ask: (messages: Runtime['messages']) => Promise<ChangeReport>,
): Promise<void> {
  return withRuntime(flags, async ({ messages }) => {
    const outcome = await ask(messages);
    if (flags.json) printJson(outcome);
    else if (outcome.count > 0 || outcome.overtaken === 0)
      print(formatChange(verb, outcome, (id ?? flags.status) !== undefined));
    if (outcome.overtaken === 0) return;
    printError(formatOvertaken(outcome));
    if (!outcome.isDryRun) process.exitCode = outcome.count > 0 ? EXIT.failed : EXIT.cannotRun;
  });
}

export function listEvents(flags: AppFlags & EventQuery): Promise<void> {
  return report(flags, (messages) => messages.listEvents(flags), formatEvents);
}

export function showEvent(id: string, flags: AppFlags): Promise<void> {
  return report(flags, (messages) => messages.showEvent(id), formatEvent);
}

export function changeEvents(verb: Verb, id: string | undefined, flags: AppFlags & EventChange): Promise<void> {
  return change(verb, id, flags, (messages) => messages.changeEvents(verb, { ...flags, id }));
}

export function listOutbox(flags: AppFlags & OutboxQuery): Promise<void> {
  return report(flags, (messages) => messages.listOutbox(flags), formatOutbox);
}

export function showOutboxEntry(id: string, flags: AppFlags): Promise<void> {
  return report(flags, (messages) => messages.showOutboxEntry(id), formatOutboxEntry);
}

export function changeOutbox(verb: Verb, id: string | undefined, flags: AppFlags & OutboxChange): Promise<void> {
  return change(verb, id, flags, (messages) => messages.changeOutbox(verb, { ...flags, id }));
}

export function consumers(flags: AppFlags): Promise<void> {
  return report(flags, (messages) => messages.consumers(), formatConsumers);
}

export function pause(
  consumer: string,
  flags: AppFlags & { readonly by?: string; readonly reason?: string },
): Promise<void> {
  return report(
    flags,
    (messages) => messages.pause(consumer, flags).then(() => ({ consumer, paused: true })),
    () => `Paused ${consumer} on all nodes. Its messages wait.`,
  );
}

export function resume(consumer: string, flags: AppFlags): Promise<void> {
  return withRuntime(flags, async ({ messages }) => {
    const ended = await messages.resume(consumer);
    if (flags.json) printJson({ consumer, paused: false });
    else print(ended ? `Resumed ${consumer}, which was ${describePause(ended)}` : `${consumer} is not paused.`);
  });
}

export function forget(consumer: string, flags: AppFlags & { readonly topic?: string }): Promise<void> {
  const what = flags.topic === undefined ? consumer : `${flags.topic} for ${consumer}`;
  return report(
    flags,
    (messages) => messages.forget(consumer, flags.topic),
    ({ dropped }) => `Forgot ${what}${dropped > 0 ? `, with the ${dropped} that it had set aside` : ''}.`,
  );
}

async function readInput(): Promise<string> {
  const bytes = await buffer(process.stdin);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new DaybookError(codes.badMessage, 'The payload on standard input is not UTF-8.', { cause });
  }
}

export function publish(channel: string, topic: string, payload: string, flags: PublishFlags): Promise<void> {
  const { key, tenant, delay, deliverAt } = flags;
  const event = { channel, topic, key, tenant, delay, deliverAt };
  return report(
    flags,
    async (messages) => ({ id: await messages.publish('cli', event, payload === '-' ? await readInput() : payload) }),
    ({ id }) => id,
  );
}
