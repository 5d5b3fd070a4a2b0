import { createRequire } from 'node:module';
import { Command, InvalidArgumentError, Option } from 'commander';

// Each command loads the engine only when it runs, which keeps `--help` quick.
const runCommands = (): Promise<typeof import('./run-commands.ts')> => import('./run-commands.ts');
const inspectCommands = (): Promise<typeof import('./inspect-commands.ts')> => import('./inspect-commands.ts');
const appCommands = (): Promise<typeof import('./app-commands.ts')> => import('./app-commands.ts');

function addParameter(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write it as name=value.');
  if (Object.hasOwn(earlier, name))
    throw new InvalidArgumentError(`'${name}' is given twice. Write a list as ${name}='["a","b"]'.`);
  return { ...earlier, [name]: value };
}

function parseLimit(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
  return Number(text);
}

function appCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--app <dir>', "the app's folder", '.')
    .option('--env <profile>', 'the profile under config/env (default: $TESSERAQL_ENV)')
    .option('--json', 'print JSON');
}

function databaseCommand(parent: Command, usage: string, description: string): Command {
  return appCommand(parent, usage, description)
    .option('--jdbc-url <url>', 'use this database as main')
    .option('--username <name>', "main's user")
    .option('--password <password>', "main's password")
    .option('--datasource <name>', "use this datasource's settings as main");
}

function addJobCommands(job: Command): void {
  const restart = 'start an unfinished chunk over instead of resuming it';
  databaseCommand(job, 'list', "list the app's jobs").action(async (flags) => (await inspectCommands()).list(flags));
  databaseCommand(job, 'run <jobId>', 'run a job and the jobs chained after it')
    .option('--business-date <yyyy-MM-dd>', 'the date that the run is for (default: today)')
    .option('--param <name=value>', 'a parameter; repeat it for more', addParameter)
    .option('--resume', "continue the date's unfinished run; start one if there is none; do nothing if it is complete")
    .option('--restart', restart)
    .addOption(new Option('--ignore-calendar').hideHelp())
    .action(async (jobId, flags) => (await runCommands()).run(jobId, flags));
  databaseCommand(job, 'rerun <executionId>', 'run an execution again, with its date and parameters')
    .option('--from-failed-step', 'pass over the steps that have finished')
    .option('--restart', restart)
    .action(async (executionId, flags) => (await runCommands()).rerun(executionId, flags));
  databaseCommand(job, 'cancel <executionId>', 'ask an execution to stop at its next checkpoint').action(
    async (executionId, flags) => (await runCommands()).cancel(executionId, flags),
  );
  databaseCommand(job, 'history [jobId]', 'list executions, newest first')
    .option('--business-date <yyyy-MM-dd>', 'only those for this date')
    .addOption(
      new Option('--status <status>', 'only those with this status').choices([
        'RUNNING',
        'COMPLETED',
        'FAILED',
        'STOPPED',
        'SKIPPED',
      ]),
    )
    .option('--limit <count>', 'how many at most', parseLimit, 20)
    .action(async (jobId, flags) => (await inspectCommands()).history(jobId, flags));
  databaseCommand(job, 'show <executionId>', "show an execution's steps, skipped rows and transitions").action(
    async (executionId, flags) => (await inspectCommands()).show(executionId, flags),
  );
}

export function buildProgram(): Command {
  const { version } = createRequire(import.meta.url)('daybook/package.json');
  const program = new Command('daybook')
    .description('Restartable batch jobs from YAML and plain SQL.')
    .version(version)
    .exitOverride();
  addJobCommands(program.command('job').description('run, stop and inspect jobs'));
  appCommand(program, 'lint', "check the app's documents and SQL, without a database").action(async (flags) =>
    (await appCommands()).lint(flags),
  );
  databaseCommand(program, 'migrate', "apply the app's pending migrations").action(async (flags) =>
    (await appCommands()).migrate(flags),
  );
  return program;
}
