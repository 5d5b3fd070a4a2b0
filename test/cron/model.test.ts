import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../streams/time/units.ts';
import { clockIn, firingsBetween } from './support.ts';

const seed = 20270105;
const between = (min, max) => fc.integer({ min, max });
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

/** A field's text together with the values that it means, found by counting round the dial. */
function field(min, max, names) {
  const item = fc
    .tuple(between(min, max), between(min, max), between(1, Math.min(max, 9)), between(0, 5), fc.boolean())
    .map(([from, to, step, form, named]) => {
      const show = (value) => (names && named ? names[value - min] : value);
      const count = (first, last, every) => {
        const passed = [first];
        while (passed.at(-1) !== last) passed.push(passed.at(-1) === max ? min : passed.at(-1) + 1);
        return passed.filter((_, index) => index % every === 0);
      };
      return [
        ['*', count(min, max, 1)],
        [`*/${step}`, count(min, max, step)],
        [`${show(from)}`, [from]],
        [`${show(from)}/${step}`, count(from, max, step)],
        [`${show(from)}-${show(to)}`, count(from, to, 1)],
        [`${show(from)}-${show(to)}/${step}`, count(from, to, step)],
      ][form];
    });
  return fc.array(item, { minLength: 1, maxLength: 2 }).map((items) => ({
    text: items.map(([text]) => text).join(','),
    values: items.flatMap(([, values]) => values),
  }));
}

function nearestWorkday(month, target) {
  if (!target) return [];
  const distance = (day) => Math.abs(day - target);
  const workdays = month.filter((day) => day.getUTCDay() % 6 !== 0);
  return workdays.sort((a, b) => distance(a) - distance(b)).slice(0, 1);
}

const falling = (month, weekday) => month.filter((day) => day.getUTCDay() + 1 === weekday);

/** The two day fields, and a function that picks their days from all those of a month. */
const dayFields = fc.oneof(
  field(1, 31).map(({ text, values }) => [`${text} ?`, (month) => values.map((day) => month[day - 1])]),
  field(1, 7, ['SUN', 'mon', 'Tue', 'WED', 'thu', 'FRI', 'sat']).map(({ text, values }) => [
    `? ${text}`,
    (month) => values.flatMap((weekday) => falling(month, weekday)),
  ]),
  between(0, 30).map((n) => [`L-${n} ?`, (month) => [month.at(-1 - n)]]),
  between(0, 30).map((n) => [`L-${n}W ?`, (month) => nearestWorkday(month, month.at(-1 - n))]),
  between(1, 31).map((n) => [`${n}W ?`, (month) => nearestWorkday(month, month[n - 1])]),
  between(1, 7).map((weekday) => [`? ${weekday}L`, (month) => falling(month, weekday).slice(-1)]),
  fc
    .tuple(between(1, 7), between(1, 5))
    .map(([weekday, n]) => [`? ${weekday}#${n}`, (month) => [falling(month, weekday)[n - 1]]]),
);

test('the days that fire are those found by going through each month', () => {
  const monthField = field(1, 12, 'JAN feb Mar APR may JUN jul AUG sep OCT nov DEC'.split(' '));
  fc.assert(
    fc.property(dayFields, monthField, between(2020, 2102), ([days, pick], months, year) => {
      const daysOfYear = upTo(366).map((index) => new Date(Date.UTC(year, 0, 1 + index)));
      const expected = [1, ...months.values]
        .flatMap((month) =>
          pick(daysOfYear.filter((d) => d.getUTCFullYear() === year && d.getUTCMonth() === month - 1)),
        )
        .filter(Boolean)
        .map(Number);
      // January has every day that can be asked for, so the cron is never refused.
      const cron = `0 0 0 ${days.replace(' ', ` 1,${months.text} `)}`;
      const firings = firingsBetween(cron, 'UTC', Date.UTC(year, 0) - 1, Date.UTC(year + 1, 0) - 1);
      expect(firings).toEqual([...new Set(expected)].sort((a, b) => a - b));
    }),
    { seed, numRuns: 1000 },
  );
});

test('the times that fire are those found by watching a clock second by second', () => {
  const instants = between(Date.UTC(2027, 0), Date.UTC(2029, 0));
  fc.assert(
    fc.property(field(0, 59), field(0, 59), field(0, 23), instants, (seconds, minutes, hours, after) => {
      const expected = [];
      for (let at = after - (after % SECOND) + SECOND; at <= after + 4 * HOUR; at += SECOND) {
        const shows = (values, unit, dial) => values.includes(Math.floor(at / unit) % dial);
        if (shows(hours.values, HOUR, 24) && shows(minutes.values, MINUTE, 60) && shows(seconds.values, SECOND, 60)) {
          expected.push(at);
        }
      }
      const cron = `${seconds.text} ${minutes.text} ${hours.text} * * ?`;
      expect(firingsBetween(cron, 'UTC', after, after + 4 * HOUR)).toEqual(expected);
    }),
    { seed, numRuns: 200 },
  );
});

test.each([
  ['America/New_York', '2027-03-14T07:00:00Z'],
  ['America/New_York', '2027-11-07T06:00:00Z'],
  ['America/Santiago', '2027-04-04T03:00:00Z'],
  ['America/Santiago', '2027-09-05T04:00:00Z'],
  ['Australia/Lord_Howe', '2027-04-03T15:00:00Z'],
  ['Australia/Lord_Howe', '2027-10-02T15:30:00Z'],
])('firings in %s around %s are those found by watching its clock', (zone, change) => {
  const clock = clockIn(zone);
  const ticks = upTo((2 * DAY) / MINUTE).map((index) => {
    const at = Date.parse(change) - DAY + index * MINUTE;
    return { at, wall: Date.parse(`${clock(at)}Z`) };
  });
  const hourFields = fc.oneof(field(0, 23), fc.constant({ text: '*', values: upTo(24) }));
  const starts = fc.oneof(between(0, 1440), between(1370, 1510));

  fc.assert(
    fc.property(field(0, 59), hourFields, starts, (minutes, hours, start) => {
      const matches = (wall) =>
        hours.values.includes(Math.floor(wall / HOUR) % 24) && minutes.values.includes((wall / MINUTE) % 60);
      const everyHour = new Set(hours.values).size === 24;
      const expected = [];
      let reached = ticks[0].wall;
      for (const [index, { at, wall }] of ticks.entries()) {
        const newlyReached = upTo(Math.max(0, wall - reached) / MINUTE).map((back) => wall - back * MINUTE);
        reached = Math.max(reached, wall);
        const wouldPause = () => {
          const previous = ticks.slice(0, index).findLast((tick) => matches(tick.wall));
          return ticks.slice(index).find((tick) => matches(tick.wall)).at - previous.at > HOUR;
        };
        const due = newlyReached.some(matches);
        const fires = everyHour ? matches(wall) || (due && wouldPause()) : due;
        if (fires && index > start) expected.push(at);
      }
      const cron = `0 ${minutes.text} ${hours.text} * * ?`;
      expect(firingsBetween(cron, zone, ticks[start].at, ticks.at(-1).at)).toEqual(expected);
    }),
    { seed, numRuns: 150 },
  );
});
