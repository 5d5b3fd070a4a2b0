import { codes } from '../../adapters/errors/codes.ts';
import { messageOf } from '../../adapters/errors/daybook-error.ts';
import { alertKey } from '../../adapters/store/alerts.ts';
import { readCalendarNames, readHolidays } from '../../adapters/store/holidays.ts';
import { isOutage } from '../../adapters/store/records.ts';
import type { NamedCalendar } from '../../streams/calendar/calendar.ts';
import { firingDayOf, judgeDay } from '../../streams/calendar/day-rules.ts';
import { dateAt } from '../../streams/time/wall-clock.ts';
import { type DayJudge, everyDayCounts } from '../../streams/timetable.ts';
import { readIsoDate } from '../inputs/business-date.ts';
import { type Job, scheduleOf } from '../jobs/job.ts';
import { raiseAlerts, type Services } from '../runs/services.ts';
import { zoneOf } from '../schedules/timetables.ts';

/** Which days count for a job. */
export interface Days {
  readonly judge: DayJudge;
  /** The day on which the run for a business date fires, if any does. */
  firingDayOf(businessDate: string): string | undefined;
  /** Why a calendar that the job names is set aside, or has lost its holidays. */
  readonly problem?: { readonly calendar: string; readonly reason: string; readonly message: string };
}

export const EVERY_DAY: Days = { judge: everyDayCounts, firingDayOf: (date) => date };

interface ReadCalendar extends NamedCalendar {
  /** How its table spells its name, if that is why it has no holidays. */
  readonly misspeltAs?: string | undefined;
}

// Jobs that fire together share one read of a table.
const reading = new WeakMap<Services, Map<string, Promise<ReadCalendar>>>();

const INSTANT = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)[.\d]*([+-]\d\d)(:\d\d)?$/;

/** An instant that the database shows as a midnight was stored as that date. Any other falls on a day of the job's zone. */
function dateOfCell(cell: string, zone: string): string | undefined {
  const [, date, time, hours, minutes = ':00'] = INSTANT.exec(cell) ?? [];
  if (time === undefined || time === '00:00:00') return readIsoDate(cell.split(/[ T]/)[0] ?? '')?.text;
  const ms = Date.parse(`${date}T${time}${hours}${minutes}`);
  return Number.isNaN(ms) ? undefined : dateAt(ms, zone);
}

/** A calendar may have no holidays yet. If rows are there under nearly its name, they were meant for it. */
function misspelling({ app }: Services, name: string, namesInTable: readonly string[]): string | undefined {
  const folded = (text: string): string => text.trim().toLowerCase();
  return namesInTable.find((other) => folded(other) === folded(name) && !app.calendars.find(other));
}

async function readCalendar(services: Services, name: string, datasource: string, zone: string): Promise<ReadCalendar> {
  const calendar = services.app.calendars.find(name);
  if (!calendar) throw new Error('no file under calendars/ declares it');
  if (!calendar.source) return calendar;
  const database = await services.datasources.database(datasource);
  const cells = await readHolidays(database, calendar.source, name);
  const namesInTable = cells.length === 0 ? await readCalendarNames(database, calendar.source) : [];
  const dates = cells.flatMap((cell) => {
    if (cell === null) return [];
    const date = dateOfCell(cell.trim(), zone);
    if (!date) throw new Error(`its table holds '${cell.slice(0, 40)}', which is not a date`);
    return date;
  });
  return { ...calendar, holidays: new Set(dates), misspeltAs: misspelling(services, name, namesInTable) };
}

function sharedRead(services: Services, name: string, datasource: string, zone: string): Promise<ReadCalendar> {
  const underWay = reading.get(services) ?? new Map();
  reading.set(services, underWay);
  const key = `${datasource}/${name} ${zone}`;
  if (!underWay.has(key))
    underWay.set(
      key,
      readCalendar(services, name, datasource, zone).finally(() => underWay.delete(key)),
    );
  return underWay.get(key);
}

/** The weekend and the rule stay in force, because a slip must not make a monthly job run daily. */
function spellingProblem(job: Job, calendars: readonly ReadCalendar[]): Days['problem'] {
  const misspelt = calendars.find(({ misspeltAs }) => misspeltAs !== undefined);
  if (!misspelt) return undefined;
  const { name, misspeltAs } = misspelt;
  const reason = `its table has no row for '${name}', but has for '${misspeltAs}'`;
  return {
    calendar: name,
    reason,
    message: `Calendar '${name}' of ${job.id} has no holidays: ${reason}. Spell the two alike.`,
  };
}

/** Reads a job's calendars as they are now. If one cannot be had, every day counts: a close must not go missing. */
export async function resolveDays(services: Services, job: Job): Promise<Days> {
  const schedule = scheduleOf(job);
  if (!schedule || schedule.calendars.length === 0) return EVERY_DAY;
  // A firing is judged once for all tenants, so a run for one must not read that tenant's own database instead.
  const { datasource } = services.app.jobs.get(job.id);
  const calendars: ReadCalendar[] = [];
  for (const name of schedule.calendars) {
    try {
      calendars.push(await sharedRead(services, name, datasource, zoneOf(services.app, job)));
    } catch (error) {
      // With `main` away nothing can run anyway, and the calendar is asked again when it is back.
      if (isOutage(error)) await services.store.cluster.now();
      const reason = services.app.config.redact(messageOf(error)).replace(/\.$/, '');
      const message = `Calendar '${name}' of ${job.id} cannot be used, so every day counts: ${reason}.`;
      return { ...EVERY_DAY, problem: { calendar: name, reason, message } };
    }
  }
  return {
    judge: (date) => judgeDay(date, schedule.rule, calendars),
    firingDayOf: (date) => firingDayOf(date, schedule.rule, calendars),
    problem: spellingProblem(job, calendars),
  };
}

/** `resolveDays` for a firing. An alert stands for as long as a calendar cannot be had, and is logged unless `isQuiet`. */
export async function resolveDaysOnRecord(services: Services, job: Job, { isQuiet = false } = {}): Promise<Days> {
  const days = await resolveDays(services, job);
  const alert = { code: codes.calendarUnusable, subject: [job.id] };
  if (days.problem) {
    const { calendar, reason, message } = days.problem;
    await raiseAlerts(
      services,
      [{ ...alert, source: 'ops.alert', message, payload: { jobId: job.id, calendar, reason }, isStanding: true }],
      { isQuiet },
    );
  } else if (days !== EVERY_DAY) {
    await services.store.alerts.clear(alertKey(services.app.settings.appName, alert));
  }
  return days;
}
