import { type Command, InvalidArgumentError, Option } from 'commander';

export function parseLimit(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
  return Number(text);
}

const oneApp = (): Option => new Option('--app <dir>', "the app's folder").default('.');

export function appCommand(parent: Command, usage: string, description: string, app = oneApp()): Command {
  return parent
    .command(usage)
    .description(description)
    .addOption(app)
    .option('--env <profile>', 'the profile under config/env (default: $TESSERAQL_ENV)')
    .option('--json', 'print JSON');
}

export function databaseCommand(parent: Command, usage: string, description: string, app?: Option): Command {
  return appCommand(parent, usage, description, app)
    .option('--jdbc-url <url>', 'use this database as main')
    .option('--username <name>', "main's user")
    .option('--password <password>', "main's password")
    .option('--datasource <name>', "use this datasource's settings as main");
}
