import { codes } from '../../adapters/errors/codes.ts';
import { dateAt, instantOf } from '../../streams/time/wall-clock.ts';
import { firstFiringOn } from '../../streams/timetable.ts';
import type { Site } from '../app/site.ts';
import { parseDuration } from '../config/duration.ts';
import type { Sla, Trigger } from './job.ts';
import type { JobDocument } from './job-schema.ts';

/** Only times of day are compared, so any zone will do. */
function isBeforeFiring(completeBy: string, trigger: Trigger): boolean {
  const timetable =
    trigger.kind === 'schedule' && trigger.times?.text.startsWith('cron') ? trigger.times.in('UTC') : undefined;
  const someFiring = timetable?.nextAfter(Date.now());
  if (!timetable || someFiring === undefined) return false;
  const day = dateAt(someFiring, 'UTC');
  return instantOf(day, completeBy, 'UTC') <= (firstFiringOn(day, timetable) ?? 0);
}

export function loadSla(sla: JobDocument['sla'], trigger: Trigger, site: Site): Sla {
  const { dayOffset = 0, runningLongerThan: text } = sla ?? {};
  const completeBy = sla?.completeBy?.toString();
  if (completeBy !== undefined && dayOffset === 0 && isBeforeFiring(completeBy, trigger)) {
    const problem = `The job has not fired by ${completeBy}, so it would always be late. For the next morning, add dayOffset: 1.`;
    site.findings.warning(codes.doubtfulSchedule, problem, site.at('completeBy').place());
  }
  return {
    completeBy,
    dayOffset,
    runningLongerThan: text === undefined ? undefined : { text, ms: parseDuration(text) as number },
  };
}
