import fc from 'fast-check';
import { map, of, Subject, takeUntil, timer, VirtualTimeScheduler } from 'rxjs';
import { expect, test } from 'vitest';
import { readCron } from '../../engine/schedules/cron.ts';
import { judgeDay } from '../../streams/calendar/day-rules.ts';
import { Clock } from '../../streams/clock.ts';
import { firings$ } from '../../streams/firings.ts';
import { sweeps$ } from '../../streams/sweeps.ts';
import { DAY, MINUTE } from '../../streams/time/units.ts';
import { dateAt } from '../../streams/time/wall-clock.ts';
import { firingsAfter, lastFirings } from '../../streams/timetable.ts';

const NEW_YEAR = Date.UTC(2031, 0, 1);
const BANK = [{ name: 'bank', weekend: new Set(['saturday', 'sunday']), holidays: new Set(['2031-12-31']) }];

function timetable(expression, zone) {
  const cron = readCron(expression);
  return { zone, nextAfter: (ms) => cron.nextAfter(ms, zone) };
}

/** The instants at which a node is handed the firings of a year, on timers that take no real time. */
async function simulateYear(times) {
  const scheduler = new VirtualTimeScheduler(undefined, Infinity);
  const clock = new Clock(() => scheduler.now(), scheduler);
  await clock.follow(async () => NEW_YEAR);
  const handed = [];
  const settle = (fireMs) => {
    handed.push(clock.now() === fireMs ? fireMs : NaN);
    return of(fireMs);
  };
  firings$(times, NEW_YEAR, clock, settle)
    .pipe(takeUntil(timer(365 * DAY + 1, scheduler)))
    .subscribe();
  scheduler.flush();
  return handed;
}

test.each(['America/New_York', 'Australia/Lord_Howe', 'America/Santiago'])(
  'over a year in %s, daily jobs fire once for each date and frequent ones never gap',
  async (zone) => {
    for (const cron of ['0 30 2 * * ?', '0 0 0 * * ?', '0 45 1 * * ?', '0 30 23 * * ?']) {
      const dates = (await simulateYear(timetable(cron, zone))).map((ms) => dateAt(ms, zone));
      expect([dates.length, new Set(dates).size]).toEqual([365, 365]);
    }
    const frequent = await simulateYear(timetable('0 0/5 * * * ?', zone));
    expect(frequent.length).toBe(365 * 288);
    expect(frequent.filter((ms, i) => ms !== NEW_YEAR + (i + 1) * 5 * MINUTE)).toEqual([]);
  },
);

test('a year of a month-end schedule fires on twelve days', async () => {
  const days = (await simulateYear(timetable('0 0 22 * * ?', 'Asia/Tokyo'))).map((ms) => dateAt(ms, 'Asia/Tokyo'));
  const counted = days.filter((day) => judgeDay(day, { kind: 'nth-business-day', n: -1 }, BANK).counts);
  expect(counted.map((day) => day.slice(5)).join(' ')).toBe(
    '01-31 02-28 03-31 04-30 05-30 06-30 07-31 08-29 09-30 10-31 11-28 12-30',
  );
});

test('the last firings of a span are those that walking all of it finds', () => {
  const crons = fc.constantFrom('0 0 2 * * ?', '0 0/20 9-10 * * ?', '0 0 0 L * ?', '0 0 * * * ?');
  const rules = fc.constantFrom({ kind: 'business-day' }, { kind: 'day-of-month', day: 5, shift: 'next-business-day' });
  const property = fc.property(
    crons,
    rules,
    fc.nat(300 * DAY),
    fc.nat(60 * DAY),
    fc.integer({ min: 1, max: 30 }),
    (cron, rule, start, span, limit) => {
      const [times, judge] = [timetable(cron, 'Europe/Paris'), (date) => judgeDay(date, rule, BANK)];
      const [afterMs, untilMs] = [NEW_YEAR + start, NEW_YEAR + start + span];
      const all = [];
      for (let ms = times.nextAfter(afterMs); ms <= untilMs; ms = times.nextAfter(ms))
        for (const businessDate of judge(dateAt(ms, times.zone)).businessDates ?? [])
          all.push({ fireMs: ms, businessDate });
      expect(lastFirings(times, afterMs, untilMs, judge, limit)).toEqual(all.slice(-limit));
    },
  );
  fc.assert(property, { seed: 3, numRuns: 100 });
});

test('a filtered day is named once, however often its cron would fire', () => {
  const judge = (date) => judgeDay(date, { kind: 'business-day' }, BANK);
  const [saturday, sunday, monday] = firingsAfter(timetable('* * * * * ?', 'UTC'), Date.UTC(2031, 0, 4), judge);
  expect([saturday.reason, sunday.reason, monday.fireMs]).toEqual(['a Saturday', 'a Sunday', Date.UTC(2031, 0, 6)]);
});

test('a sweep never overlaps itself, and all that ask for it meanwhile get one more', () => {
  const scheduler = new VirtualTimeScheduler();
  const wakeUps = new Subject();
  const starts = [];
  const sweep = () => timer(30, scheduler).pipe(map(() => starts.push(scheduler.now() - 30)));
  sweeps$(100, sweep, wakeUps, scheduler)
    .pipe(takeUntil(timer(250, scheduler)))
    .subscribe();
  for (const at of [5, 10, 15, 150]) scheduler.schedule(() => wakeUps.next(), at);
  scheduler.flush();
  expect(starts).toEqual([0, 30, 100, 150, 200]);
});
