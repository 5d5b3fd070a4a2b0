import type { Logger } from 'pino';
import { DaybookError, type Transition } from '../../engine/index.ts';
import { codes, RouteCatalogue, Runtime, readBasePath, readServerSettings } from '../../engine/operations.ts';
import { type AppFlags, engineOptions } from './flags.ts';
import { stopOnSignals } from './signals.ts';
import { counted, inert } from './terminal.ts';

interface ServeFlags extends Omit<AppFlags, 'app'> {
  readonly app?: readonly string[];
  readonly port?: number;
}

async function openLog(isJson: boolean): Promise<Logger> {
  const { default: pino } = await import('pino');
  const options = { timestamp: pino.stdTimeFunctions.isoTime };
  if (isJson) return pino(options, pino.destination({ dest: 1, sync: true }));
  const { default: pretty } = await import('pino-pretty');
  const messageFormat = ({ app, msg }: Record<string, unknown>): string => inert(`${app ? `[${app}] ` : ''}${msg}`);
  return pino(
    options,
    pretty({
      sync: true,
      hideObject: true,
      ignore: 'pid,hostname',
      translateTime: 'SYS:yyyy-mm-dd HH:MM:ss',
      messageFormat,
    }),
  );
}

function logTransition(log: Logger, transition: Transition): void {
  const { executionId, jobId, tenant, businessDate, event, to, stepId, message } = transition;
  if (to === 'RUNNING' && event !== 'start' && event !== 'retryStep') return;
  const what = event === 'retryStep' ? `step '${stepId}' failed` : event === 'start' ? 'started' : to;
  const level = to === 'FAILED' ? 'error' : event === 'retryStep' ? 'warn' : 'info';
  const text = `Execution ${executionId}: ${jobId}${tenant === null ? '' : ` [${tenant}]`} ${what} for ${businessDate}${message ? ` — ${message}` : ''}`;
  log[level]({ executionId, jobId, tenant: tenant ?? undefined, businessDate, status: to }, text);
}

function loadRuntime(flags: ServeFlags, app: string, rootLog: Logger): Runtime {
  // The app's name is known only once it has been read.
  let log = rootLog;
  const logger = { info: (message: string) => log.info(message), warn: (message: string) => log.warn(message) };
  const runtime = new Runtime({ ...engineOptions({ ...flags, app }), logger }, { callerLogsTransitions: true });
  log = rootLog.child({ app: runtime.app.settings.appName });
  runtime.transitions$.subscribe((transition) => logTransition(log, transition));
  return runtime;
}

function refuseTwins(runtimes: readonly Runtime[]): void {
  const names = runtimes.map(({ app }) => app.settings.appName);
  const twin = names.find((name, i) => names.indexOf(name) !== i);
  if (twin !== undefined)
    throw new DaybookError(
      codes.badAppName,
      `Two of the apps are called '${twin}'. Give each its own tesseraql.app.name.`,
    );
}

/** Blocks the routes that clash between apps, and tells of those that no alert will cover. */
function settleRoutes(runtimes: readonly Runtime[], log: Logger): void {
  const apps = runtimes.map(({ app }) => ({
    routes: app.routes,
    basePath: readBasePath(app.config),
    name: app.settings.appName,
  }));
  RouteCatalogue.blockClashes(apps);
  for (const { routes, name: app } of apps) {
    for (const { problem, isTolerated } of routes.findings) if (isTolerated) log.warn({ app }, problem.message);
    if (routes.foreign.length > 0)
      log.info({ app }, `Not served, as the recipe is neither command-json nor webhook: ${routes.foreign.join(', ')}`);
  }
}

export async function serve(flags: ServeFlags): Promise<void> {
  const log = await openLog(flags.json === true || !process.stdout.isTTY);
  const runtimes = (flags.app ?? ['.']).map((app) => loadRuntime(flags, app, log));
  refuseTwins(runtimes);
  settleRoutes(runtimes, log);
  const settings = readServerSettings((runtimes[0] as Runtime).app.config);
  const stopAll = (): Promise<unknown> => Promise.all(runtimes.map((runtime) => runtime.stop()));
  const interrupted = new Promise<void>((resolve) => stopOnSignals(resolve)).then(() => {
    log.info('Draining: runs stop at their next checkpoints. Interrupt again to quit now.');
    return stopAll();
  });

  // First, so that a node that is migrating is seen to be alive, and one that has no port fires nothing.
  const { server, url } = await (await import('../http/listen.ts')).listen(
    runtimes,
    { ...settings, port: flags.port ?? settings.port },
    (message) => log.error(runtimes.reduce((text, { app }) => app.config.redact(text), message)),
  );
  try {
    for (const runtime of runtimes) await runtime.registerConsumers();
    for (const { node } of runtimes) await node.start();
    const apps = runtimes.map(({ app }) => {
      const { length } = app.routes.endpoints;
      return `${app.settings.appName} (${counted(app.jobs.runnable.length, 'job')}${length > 0 ? `, ${counted(length, 'route')}` : ''})`;
    });
    log.info({ url }, `Serving ${apps.join(', ')}. Health: ${url}/_tesseraql/health`);
    await interrupted;
  } catch (error) {
    if (!(error instanceof DaybookError && error.code === codes.engineStopped)) throw error;
  } finally {
    await stopAll();
    await server.close();
  }
  log.info('Stopped.');
}
