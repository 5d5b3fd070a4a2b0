import { CronExpressionParser } from 'cron-parser';
import * as firings from '../../streams/cron/next-firings.ts';
import * as parsing from '../../streams/cron/parse-cron.ts';

export const parseCron = (expression) => parsing.parseCron(expression, () => CronExpressionParser);
export const nextFirings = (expression, options) =>
  firings.nextFirings(expression, options, () => CronExpressionParser);

export const iso = (instant) => new Date(instant).toISOString().replace('.000', '');

export const firingsAfter = (expression, timezone, after, count) =>
  nextFirings(expression, { timezone, after: new Date(after), count }).map(iso);

export function firingsBetween(expression, zone, after, until) {
  const cron = parseCron(expression);
  const found = [];
  for (let at = cron.nextAfter(after, zone); at <= until; at = cron.nextAfter(at, zone)) found.push(at);
  return found;
}

/** Reads a zone's clock as `yyyy-MM-dd HH:mm:ss` straight from Intl, sharing nothing with the code under test. */
export function clockIn(timeZone) {
  return new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' }).format;
}
