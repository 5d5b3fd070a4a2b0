import { processZone } from '../../streams/time/zones.ts';
import { firstFiringOn, type Timetable } from '../../streams/timetable.ts';
import type { App } from '../app/app.ts';
import { type Job, scheduleOf } from '../jobs/job.ts';

const defaultZones = new WeakMap<App, string>();

export function defaultZone(app: App): string {
  const zone = defaultZones.get(app) ?? app.settings.timezone ?? processZone();
  defaultZones.set(app, zone);
  return zone;
}

/** The zone of a job's cron, business date and deadline. A chained job has its root's. */
export function zoneOf(app: App, job: Job): string {
  return scheduleOf(app.jobs.rootOf(job))?.timezone ?? defaultZone(app);
}

export function timetableOf(app: App, job: Job): Timetable | undefined {
  return scheduleOf(job)?.times?.in(zoneOf(app, job));
}

/** The timetable of a job that nodes fire. */
export function servedTimetableOf(app: App, job: Job): Timetable | undefined {
  return scheduleOf(job)?.isExternal ? undefined : timetableOf(app, job);
}

/** Whether a job's times include a day, before its calendar has its say. Without times, every day is included. */
export function considersDay(app: App, job: Job, date: string): boolean {
  const timetable = timetableOf(app, job);
  return !timetable || firstFiringOn(date, timetable) !== undefined;
}
