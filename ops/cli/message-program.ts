import type { Command } from 'commander';
import { databaseCommand, parseLimit } from './options.ts';

const commands = (): Promise<typeof import('./message-commands.ts')> => import('./message-commands.ts');

const addStatuses = (list: string, earlier: string[] = []): string[] => [...earlier, ...list.split(',')];

function filtered(command: Command, statuses: string, limit: string): Command {
  return command
    .option('--channel <name>', 'only this channel')
    .option('--topic <name>', 'only this topic')
    .option('--key <key>', 'only this key')
    .option('--tenant <id>', "only this tenant's")
    .option('--status <list>', `any of ${statuses}`, addStatuses)
    .option('--since <time>', 'published from this date, time or age, such as 2h')
    .option('--until <time>', 'published before it')
    .option('--limit <count>', limit, parseLimit);
}

const NEWEST = 'only so many, the newest (default: 50)';
const OLDEST = 'only so many, the oldest';

function changing(parent: Command, usage: string, description: string, statuses: string): Command {
  const command = databaseCommand(parent, usage, description).option('--dry-run', 'only count them');
  return filtered(command, `${statuses} (default for a filter: FAILED,DEAD)`, OLDEST);
}

function addEventCommands(events: Command): void {
  const consumer = ['--consumer <name>', 'only for this consumer'] as const;
  const all = 'PENDING, WAITING, FAILED, CONSUMED, DEAD, DUPLICATE, DISCARDED';
  filtered(databaseCommand(events, 'list', 'list events as they stand for each consumer, newest first'), all, NEWEST)
    .option(...consumer)
    .action(async (flags) => (await commands()).listEvents(flags));
  databaseCommand(events, 'show <id>', 'show an event, its payload and how it stands for each consumer').action(
    async (id, flags) => (await commands()).showEvent(id, flags),
  );
  changing(events, 'replay [id]', 'have consumers try events again', 'FAILED, DEAD, DUPLICATE, DISCARDED')
    .option(...consumer)
    .option('--include-consumed', 'also apply again, in order, what the consumer has applied')
    .option('--force', 'also those that later messages of their key have overtaken')
    .action(async (id, flags) => (await commands()).changeEvents('replay', id, flags));
  changing(events, 'discard [id]', 'have consumers give events up', 'PENDING, WAITING, FAILED, DEAD, DUPLICATE')
    .option(...consumer)
    .action(async (id, flags) => (await commands()).changeEvents('discard', id, flags));
  databaseCommand(events, 'publish', 'publish one event, and print its id')
    .argument('<channel>')
    .argument('<topic>')
    .argument('[payload]', 'a JSON object, or - to read it from standard input', '{}')
    .option('--key <key>', 'events with one key are applied in order')
    .option('--tenant <id>', 'the tenant that it is for')
    .option('--delay <duration>', 'hold it back, for example for 10m')
    .option('--deliver-at <time>', 'hold it back until then')
    .action(async (channel, topic, payload, flags) => (await commands()).publish(channel, topic, payload, flags));
}

function addConsumerCommands(events: Command): void {
  databaseCommand(events, 'consumers', "show each consumer's backlog, failures and pause").action(async (flags) =>
    (await commands()).consumers(flags),
  );
  databaseCommand(events, 'pause <consumer>', 'keep all nodes from working for a consumer')
    .option('--reason <text>', 'why')
    .option('--by <name>', 'who (default: the current user)')
    .action(async (consumer, flags) => (await commands()).pause(consumer, flags));
  databaseCommand(events, 'resume <consumer>', "end a consumer's pause").action(async (consumer, flags) =>
    (await commands()).resume(consumer, flags),
  );
  databaseCommand(
    events,
    'forget <consumer>',
    'remove a consumer that the app no longer declares, with its dead letters',
  )
    .option('--topic <name>', 'only this topic, which it no longer declares')
    .action(async (consumer, flags) => (await commands()).forget(consumer, flags));
}

function addOutboxCommands(outbox: Command): void {
  const all = 'PENDING, SENDING, FAILED, SENT, DEAD, DISCARDED, CANCELLED';
  filtered(
    databaseCommand(outbox, 'list', 'list what the app has published and notified, newest first'),
    all,
    NEWEST,
  ).action(async (flags) => (await commands()).listOutbox(flags));
  databaseCommand(outbox, 'show <id>', 'show an entry and its payload').action(async (id, flags) =>
    (await commands()).showOutboxEntry(id, flags),
  );
  changing(outbox, 'replay [id]', 'try to send entries again', 'FAILED, DEAD, DISCARDED')
    .option('--include-sent', 'also send notifications a second time')
    .action(async (id, flags) => (await commands()).changeOutbox('replay', id, flags));
  changing(outbox, 'discard [id]', 'give up entries that have not been sent', 'PENDING, FAILED, DEAD').action(
    async (id, flags) => (await commands()).changeOutbox('discard', id, flags),
  );
}

export function addMessageCommands(program: Command): void {
  const events = program.command('events').description('publish, inspect and replay events, and control consumers');
  addEventCommands(events);
  addConsumerCommands(events);
  addOutboxCommands(program.command('outbox').description('inspect, replay and discard what the app sends'));
}
