import { codes } from '../../adapters/errors/codes.ts';
import { formatPlace } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { DayRule } from '../../streams/calendar/day-rules.ts';
import { weekdays } from '../../streams/time/dates.ts';
import { DAY } from '../../streams/time/units.ts';
import { canonicalZone } from '../../streams/time/zones.ts';
import { periodic } from '../../streams/timetable.ts';
import type { Site } from '../app/site.ts';
import type { CalendarCatalogue } from '../calendars/calendar-catalogue.ts';
import { parseDuration } from '../config/duration.ts';
import { ZONE_SYNTAX } from '../config/settings.ts';
import { readCron } from '../schedules/cron.ts';
import { doubtAboutDays } from './doubtful-days.ts';
import type { Schedule } from './job.ts';
import { DAY_RULE_KEYS, type ScheduleDocument } from './job-schema.ts';

// Each firing takes a claim and an execution, which no database keeps up with much beyond this.
const SHORTEST_DELAY_MS = 100;
const LONGEST_DELAY_DAYS = 3660;

function loadCron(expression: string, site: Site): Schedule['times'] {
  try {
    const cron = readCron(expression);
    if (cron.nextAfter(Date.now() - DAY, 'UTC') === undefined)
      site.findings.warning(
        codes.doubtfulSchedule,
        'This cron will never fire again: its last time is past.',
        site.place(),
      );
    return { text: `cron ${expression.trim()}`, in: (zone) => ({ zone, nextAfter: (ms) => cron.nextAfter(ms, zone) }) };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return site.error(codes.badTrigger, error.message);
  }
}

function loadTimes({ cron, fixedDelay, external }: ScheduleDocument, site: Site): Schedule['times'] {
  if (cron !== undefined && fixedDelay === undefined) return loadCron(cron, site.at('cron'));
  if (cron === undefined && fixedDelay !== undefined) {
    const periodMs = parseDuration(fixedDelay) as number;
    if (periodMs < SHORTEST_DELAY_MS || periodMs > LONGEST_DELAY_DAYS * DAY)
      return site
        .at('fixedDelay')
        .error(codes.badTrigger, `fixedDelay must be from ${SHORTEST_DELAY_MS}ms to ${LONGEST_DELAY_DAYS}d.`);
    return { text: `every ${fixedDelay}`, in: (zone) => periodic(periodMs, zone) };
  }
  return external && cron === undefined
    ? undefined
    : site.error(codes.badTrigger, 'A schedule needs either cron or fixedDelay.');
}

function loadRule(schedule: ScheduleDocument, site: Site): { rule: DayRule; text?: string } {
  const { runOn, businessDay, dayOfMonth, shift = 'next-business-day' } = schedule;
  const declared = DAY_RULE_KEYS.filter((key) => schedule[key] !== undefined);
  const [first, second] = declared.filter((key) => key !== 'shift');
  if (second) site.at(second).error(codes.badDayRule, `'${first}' and '${second}' exclude each other. Remove one.`);
  else if (schedule.shift && dayOfMonth === undefined)
    site.at('shift').error(codes.badDayRule, "'shift' needs dayOfMonth.");
  else if (first && schedule.calendar === undefined)
    site.at(first).error(codes.badDayRule, `'${first}' needs a calendar.`);

  if (dayOfMonth !== undefined)
    return { rule: { kind: 'day-of-month', day: dayOfMonth, shift }, text: `day ${dayOfMonth}` };
  if (businessDay !== undefined)
    return { rule: { kind: 'nth-business-day', n: businessDay }, text: `business day ${businessDay}` };
  if (runOn === undefined || runOn === 'business-day') return { rule: { kind: 'business-day' }, text: runOn };
  return { rule: { kind: 'nth-business-day', n: runOn === 'first-business-day-of-month' ? 1 : -1 }, text: runOn };
}

function checkCalendar(name: string, calendars: CalendarCatalogue, site: Site): void {
  const fault = calendars.faultOf(name);
  if (fault) {
    const where = fault.place ? formatPlace(fault.place) : 'its file';
    site.error(codes.badCalendar, `The calendar '${name}' cannot be used. Fix ${where}: ${fault.text}`);
  } else if (!calendars.find(name)) {
    const text = `No file under calendars/ declares '${name}', so every day counts.${suggestion(name, calendars.names)}`;
    site.findings.toleratedError(codes.unknownCalendar, text, site.place());
  }
}

function checkCalendars(names: readonly string[], catalogue: CalendarCatalogue, site: Site): void {
  for (const [i, name] of names.entries()) checkCalendar(name, catalogue, site.at(i));
  if (weekdays.every((day) => names.some((name) => catalogue.find(name)?.weekend.has(day))))
    site.error(codes.badCalendar, `Together, the weekends of ${names.join(' and ')} leave no business day.`);
}

export function loadSchedule(schedule: ScheduleDocument, catalogue: CalendarCatalogue, site: Site): Schedule {
  const { timezone, catchUp, external: isExternal = false } = schedule;
  const times = loadTimes(schedule, site);
  const { rule, text: ruleText } = loadRule(schedule, site);
  const calendars = [schedule.calendar ?? []].flat();
  checkCalendars(calendars, catalogue, site.at('calendar'));
  const known = calendars.flatMap((name) => catalogue.find(name) ?? []);
  const doubt = doubtAboutDays(rule, known, times?.in('UTC'), Date.now());
  if (doubt) site.findings.warning(codes.doubtfulSchedule, doubt.text, site.at(doubt.key).place());
  if (timezone !== undefined && !canonicalZone(timezone))
    site.at('timezone').error(codes.badTrigger, `'timezone' must be ${ZONE_SYNTAX}, and is '${timezone}'.`);
  if (catchUp && isExternal)
    site
      .at('catchUp')
      .error(codes.badTrigger, 'No node fires an external schedule, so none catches up. Remove catchUp.');

  const calendarText = calendars.length > 0 && `calendar ${calendars.join(' + ')}${ruleText ? ` (${ruleText})` : ''}`;
  const text = [isExternal && 'external', times?.text, calendarText, timezone].filter(Boolean).join(', ');
  return { kind: 'schedule', text, times, timezone, calendars, rule, catchUp, isExternal };
}
