import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firingDayOf, judgeDay } from '../../streams/calendar/day-rules.ts';

const week = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];

const calendar = (name, holidays = [], weekend = ['saturday', 'sunday']) => ({
  name,
  holidays: new Set(holidays),
  weekend: new Set(weekend),
});
const datesFrom = (first, count) =>
  Array.from({ length: count }, (_, index) => new Date(Date.parse(first) + index * 864e5).toISOString().slice(0, 10));

const everyDay = { kind: 'business-day' };
const nth = (n) => ({ kind: 'nth-business-day', n });
const orNext = (day) => ({ kind: 'day-of-month', day, shift: 'next-business-day' });
const orPrevious = (day) => ({ kind: 'day-of-month', day, shift: 'previous-business-day' });

const banking = [calendar('jp-banking', ['2026-12-31', '2027-01-01', '2027-02-05'])];

test.each([
  ['2027-01-05', '2027-01-05', everyDay],
  ['2027-01-04', '2027-01-04', nth(1)],
  ['2027-01-29', '2027-01-29', nth(-1)],
  ['2027-02-05', '2027-02-08', orNext(5)],
  ['2026-12-31', '2027-01-04', orNext(31)],
  ['2027-01-01', '2026-12-30', orPrevious(1)],
  ['2027-04-30', '2027-04-30', orNext(31)],
  ['2027-02-28', '2027-03-01', orNext(30)],
])('the run for %s fires on %s under %j', (businessDate, day, rule) => {
  expect(judgeDay(day, rule, banking)).toEqual({ counts: true, businessDates: [businessDate] });
  expect(firingDayOf(businessDate, rule, banking)).toBe(day);
});

test.each([
  ['2027-01-02', 'a Saturday', everyDay],
  ['2027-01-01', 'a holiday in jp-banking', nth(1)],
  ['2027-01-05', 'not the first business day of the month, which is 2027-01-04', nth(1)],
  ['2027-01-05', 'not the last business day of the month, which is 2027-01-29', nth(-1)],
  ['2027-01-05', 'not the 2nd to last business day of the month, which is 2027-01-28', nth(-2)],
  ['2027-01-05', 'not the 12th business day of the month, which is 2027-01-19', nth(12)],
  ['2027-01-29', 'not the 21st business day of the month, which has only 20', nth(21)],
  ['2027-02-04', 'not the day that the 5th moves to, which is 2027-02-08', orNext(5)],
  ['2027-03-04', 'not the 5th of the month, which is 2027-03-05', orNext(5)],
])('an operator is told that %s is %s', (day, reason, rule) => {
  expect(judgeDay(day, rule, banking)).toEqual({ counts: false, reason });
});

test('a day must be a business day in every calendar', () => {
  const both = [...banking, calendar('gulf', ['2027-01-05', '2026-12-31'], ['friday', 'saturday'])];
  expect(judgeDay('2027-01-05', everyDay, both).reason).toBe('a holiday in gulf');
  expect(judgeDay('2026-12-31', everyDay, both).reason).toBe('a holiday in jp-banking and gulf');
  expect(judgeDay('2027-01-08', everyDay, both).reason).toBe('a Friday');
});

test("a closure that shifts two months' days onto one loses neither", () => {
  const closed = [calendar('works', datesFrom('2027-01-05', 32))];
  const businessDates = ['2027-01-05', '2027-02-05'];
  expect(judgeDay('2027-02-08', orNext(5), closed)).toEqual({ counts: true, businessDates });
  expect(judgeDay('2027-01-04', orPrevious(5), closed)).toEqual({ counts: true, businessDates });
});

test.each([everyDay, nth(-1), orNext(5), orPrevious(5)])('%j never fires without business days', (rule) => {
  const neverOpen = [calendar('early', [], week.slice(0, 4)), calendar('late', [], week.slice(4))];
  expect(judgeDay('2027-01-05', rule, neverOpen).counts).toBe(false);
  expect(firingDayOf('2027-01-05', rule, neverOpen)).toBeUndefined();
});

const allDates = datesFrom('2027-01-01', 731);
const months = [...new Set(allDates.map((date) => date.slice(0, 7)))].map((month) =>
  allDates.filter((date) => date.startsWith(month)),
);

/** Pairs each business date with its firing day, working forwards from the rule. */
function modelRuns(rule, calendars) {
  const isOpen = (date) =>
    calendars.every(({ weekend, holidays }) => !holidays.has(date) && !weekend.has(week[new Date(date).getUTCDay()]));
  const open = allDates.filter(isOpen);
  if (rule.kind === 'business-day') return open.map((date) => [date, date]);
  return months.map((month) => {
    if (rule.kind === 'nth-business-day') {
      const inOrder = rule.n > 0 ? month.filter(isOpen) : month.filter(isOpen).reverse();
      return [inOrder[Math.abs(rule.n) - 1], inOrder[Math.abs(rule.n) - 1]];
    }
    const nominal = month[rule.day - 1] ?? month.at(-1);
    const forwards = rule.shift === 'next-business-day';
    return [nominal, forwards ? open.find((date) => date >= nominal) : open.findLast((date) => date <= nominal)];
  });
}

test('every rule agrees with a day-by-day model, in both directions', () => {
  const between = (min, max) => fc.integer({ min, max });
  const closure = fc
    .tuple(between(280, 450), fc.oneof(between(1, 3), between(1, 70)))
    .map(([first, length]) => allDates.slice(first, first + length));
  const anyCalendar = fc
    .tuple(fc.array(closure, { maxLength: 3 }), fc.subarray(week, { maxLength: 4 }))
    .map(([closures, weekend]) => calendar('any', closures.flat(), weekend));
  const anyRule = fc.oneof(
    fc.constant(everyDay),
    between(1, 24).map(nth),
    between(-24, -1).map(nth),
    between(1, 31).map(orNext),
    between(1, 31).map(orPrevious),
  );
  fc.assert(
    fc.property(anyRule, fc.array(anyCalendar, { maxLength: 2 }), (rule, calendars) => {
      const runs = modelRuns(rule, calendars);
      for (const date of allDates.slice(300, 440)) {
        const businessDates = runs.filter(([, day]) => day === date).map(([businessDate]) => businessDate);
        expect(judgeDay(date, rule, calendars).businessDates ?? []).toEqual(businessDates);
        expect(firingDayOf(date, rule, calendars)).toBe(runs.find(([businessDate]) => businessDate === date)?.[1]);
      }
    }),
    { seed: 20270105, numRuns: 200 },
  );
});
