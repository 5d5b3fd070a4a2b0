import { nextInstant } from './next-instant.ts';
import { namesAnyDay, type Pattern } from './pattern.ts';
import { readQuartz } from './quartz.ts';
import { readUnix, type UnixParser } from './unix.ts';

export interface Cron {
  /** The first firing strictly later than `afterMs`, or undefined when the schedule has run out. */
  nextAfter(afterMs: number, zone: string): number | undefined;
}

/** Gives cron-parser's `CronExpressionParser`. It is slow to load, so it is asked for only on meeting five fields. */
export type LoadUnixParser = () => UnixParser;

const MAX_LENGTH = 1000;

/** Throws a SyntaxError for a malformed expression, and for one that names no day that exists. */
export function parseCron(expression: string, loadUnixParser: LoadUnixParser): Cron {
  const pattern = readPattern(expression, loadUnixParser);
  if (!namesAnyDay(pattern)) {
    const fields = pattern.years ? 'month and year fields' : 'month field';
    throw new SyntaxError(`This cron can never fire: no month in its ${fields} has the day that it asks for.`);
  }
  return { nextAfter: (afterMs, zone) => nextInstant(pattern, afterMs, zone) };
}

export function readPattern(expression: string, loadUnixParser: LoadUnixParser): Pattern {
  if (expression.length > MAX_LENGTH) throw new SyntaxError(`A cron can be at most ${MAX_LENGTH} characters long.`);
  const fields = expression.match(/\S+/g) ?? [];
  if (fields.length === 6 || fields.length === 7) return readQuartz(fields);
  if (fields.length === 5) return readUnix(fields, loadUnixParser());
  const found = fields[0]?.startsWith('@') ? `There is no shorthand '${fields[0]}'` : `This one has ${fields.length}`;
  throw new SyntaxError(
    'A cron has six fields (second, minute, hour, day-of-month, month, day-of-week) and an optional year, ' +
      `or the five of Unix cron. ${found}.`,
  );
}
