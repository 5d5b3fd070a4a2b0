import { describeApplied, formatPlace, lintApp } from '../../engine/operations.ts';
import { EXIT } from './exit-codes.ts';
import { type AppFlags, engineOptions } from './flags.ts';
import { counted, print, printJson } from './terminal.ts';
import { withRuntime } from './with-runtime.ts';

export function lint(flags: AppFlags): void {
  const { findings, jobCount, routeCount } = lintApp(engineOptions(flags));
  const total = (wanted: string): number => findings.filter(({ severity }) => severity === wanted).length;
  if (flags.json) {
    printJson(
      findings.map(({ severity, problem: { code, text, place } }) => ({ severity, code, message: text, ...place })),
    );
  } else {
    for (const {
      severity,
      problem: { code, text, place },
    } of findings)
      print(`${place ? `${formatPlace(place)}: ` : ''}${severity} ${code}: ${text}`);
    print(
      `${counted(jobCount, 'job')}${routeCount > 0 ? ` and ${counted(routeCount, 'route')}` : ''} can run; ${counted(total('error'), 'error')}, ${counted(total('warning'), 'warning')}.`,
    );
  }
  process.exitCode = total('error') > 0 ? EXIT.failed : EXIT.done;
}

export function migrate(flags: AppFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const applied: string[] = [];
    await runtime.migrate((file, tenant) => {
      applied.push(tenant === undefined ? file : `${file} [${tenant}]`);
      if (!flags.json) print(describeApplied(file, tenant));
    });
    if (flags.json) printJson({ applied });
    else if (applied.length === 0) print('No migration is pending.');
  });
}
