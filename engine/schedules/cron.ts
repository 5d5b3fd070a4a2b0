import { createRequire } from 'node:module';
import { nextFirings as firingsOf, type NextFiringsOptions } from '../../streams/cron/next-firings.ts';
import { type Cron, type LoadUnixParser, parseCron } from '../../streams/cron/parse-cron.ts';

const loadUnixParser: LoadUnixParser = () => createRequire(import.meta.url)('cron-parser').CronExpressionParser;

export function readCron(expression: string): Cron {
  return parseCron(expression, loadUnixParser);
}

/** The coming firings of a Quartz or five-field cron, oldest first. Fewer than `count` if the schedule runs out. */
export function nextFirings(expression: string, options?: NextFiringsOptions): Date[] {
  return firingsOf(expression, options, loadUnixParser);
}
