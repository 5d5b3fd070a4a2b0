import { createRequire } from 'node:module';
import { Command, InvalidArgumentError, Option } from 'commander';
import { addMessageCommands } from './message-program.ts';
import { appCommand, databaseCommand, parseLimit } from './options.ts';

// Each command loads the engine only when it runs, which keeps `--help` quick.
const runCommands = (): Promise<typeof import('./run-commands.ts')> => import('./run-commands.ts');
const inspectCommands = (): Promise<typeof import('./inspect-commands.ts')> => import('./inspect-commands.ts');
const scheduleCommands = (): Promise<typeof import('./schedule-commands.ts')> => import('./schedule-commands.ts');
const appCommands = (): Promise<typeof import('./app-commands.ts')> => import('./app-commands.ts');

function addParameter(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write it as name=value.');
  if (Object.hasOwn(earlier, name))
    throw new InvalidArgumentError(`'${name}' is given twice. Write a list as ${name}='["a","b"]'.`);
  return { ...earlier, [name]: value };
}

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
  return Number(text);
}

function runCommand(job: Command, usage: string, description: string): Command {
  return databaseCommand(job, usage, description)
    .option('--param <name=value>', 'a parameter; repeat it for more', addParameter)
    .option('--tenant <id>', 'the tenant, for a perTenant job');
}

function addScheduleCommands(job: Command): void {
  databaseCommand(job, 'next [jobId]', 'show coming firings, and why days are filtered out')
    .option('--count <n>', 'how many (default: 5 for one job, 1 for each of all)', parseLimit)
    .action(async (jobId, flags) => (await scheduleCommands()).next(jobId, flags));
  runCommand(job, 'backfill <jobId>', 'run a job for the dates of a range that are due and not complete')
    .requiredOption('--from <yyyy-MM-dd>', 'the first business date')
    .requiredOption('--to <yyyy-MM-dd>', 'the last business date')
    .option('--dry-run', 'say what would run')
    .option('--ignore-calendar', 'take every date, whatever the schedule and its calendar say')
    .action(async (jobId, flags) => (await runCommands()).backfill(jobId, flags));
  databaseCommand(job, 'pause <jobId>', 'keep all nodes from firing a job')
    .option('--reason <text>', 'why')
    .option('--by <name>', 'who (default: the current user)')
    .action(async (jobId, flags) => (await scheduleCommands()).pause(jobId, flags));
  databaseCommand(job, 'resume <jobId>', "end a job's pause").action(async (jobId, flags) =>
    (await scheduleCommands()).resume(jobId, flags),
  );
}

function addJobCommands(job: Command): void {
  const restart = 'start an unfinished chunk over instead of resuming it';
  databaseCommand(job, 'list', "list the app's jobs").action(async (flags) => (await inspectCommands()).list(flags));
  runCommand(job, 'run <jobId>', 'run a job and the jobs chained after it')
    .option('--business-date <yyyy-MM-dd>', 'the date that the run is for (default: today)')
    .option('--resume', "continue the date's unfinished run; start one if there is none; do nothing if it is complete")
    .option('--restart', restart)
    .option('--ignore-calendar', 'run even if the calendar filters the date out')
    .option('--ignore-pause', 'run an externally scheduled job even if it is paused')
    .action(async (jobId, flags) => (await runCommands()).run(jobId, flags));
  databaseCommand(job, 'rerun <executionId>', 'run an execution again, with its date and parameters')
    .option('--from-failed-step', 'pass over the steps that have finished')
    .option('--skipped-only', 'write only the rows that the run skipped, as they are now')
    .option('--restart', restart)
    .action(async (executionId, flags) => (await runCommands()).rerun(executionId, flags));
  databaseCommand(job, 'cancel <executionId>', 'ask an execution to stop at its next checkpoint')
    .option('--now', 'also cancel the statement in flight')
    .action(async (executionId, flags) => (await runCommands()).cancel(executionId, flags));
  databaseCommand(job, 'history [jobId]', 'list executions, newest first')
    .option('--business-date <yyyy-MM-dd>', 'only those for this date')
    .option('--tenant <id>', "only this tenant's")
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
  const job = program.command('job').description('run, stop and inspect jobs');
  addJobCommands(job);
  addScheduleCommands(job);
  addMessageCommands(program);
  const apps = new Option('--app <dir>', "an app's folder; repeat it for more (default: .)").argParser(
    (dir, earlier: string[] = []) => [...earlier, dir],
  );
  databaseCommand(
    program,
    'serve',
    'fire schedules, serve routes and deliver messages, as one node of any number',
    apps,
  )
    .option('--port <port>', 'for routes and health checks (default: server.port, or 8080)', parsePort)
    .action(async (flags) => (await import('./serve-command.ts')).serve(flags));
  databaseCommand(program, 'alerts', 'list the alerts that stand, and the newest of the others')
    .option('--limit <count>', 'how many of the others', parseLimit, 20)
    .action(async (flags) => (await scheduleCommands()).alerts(flags));
  const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  appCommand(program, 'token', "sign a bearer token with the app's HS256 secret")
    .requiredOption('--subject <id>', 'who the caller is')
    .option('--permission <name>', 'a permission; repeat it for more', repeated)
    .option('--role <name>', 'a role; repeat it for more', repeated)
    .option('--tenant <id>', 'the one tenant that it is good for')
    .option('--claim <name=value>', 'another claim; repeat it for more', addParameter)
    .option('--ttl <duration>', 'how long it is good for', '1h')
    .action(async (flags) => (await import('./token-command.ts')).token(flags));
  appCommand(program, 'lint', "check the app's documents and SQL, without a database").action(async (flags) =>
    (await appCommands()).lint(flags),
  );
  databaseCommand(program, 'migrate', "apply the app's pending migrations").action(async (flags) =>
    (await appCommands()).migrate(flags),
  );
  return program;
}
