import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../streams/time/units.ts';
import { clockIn, firingsAfter, firingsBetween } from './support.ts';

const start = Date.UTC(2027, 0, 1);
const end = Date.UTC(2028, 0, 1);

const waitsOf = (firings) => firings.slice(1).map((firing, index) => firing - firings[index]);
const unevenWaits = (cron, zone, period) =>
  waitsOf(firingsBetween(cron, zone, start, end))
    .filter((wait) => wait !== period)
    .map((wait) => wait / MINUTE);

describe.each(['America/New_York', 'Australia/Lord_Howe', 'America/Santiago'])('over a year in %s', (zone) => {
  test('a daily job fires once per date, at whatever time', () => {
    const clock = clockIn(zone);
    for (const hour of [23, 0, 1, 2, 3]) {
      for (const minute of [0, 15, 30, 59]) {
        const firings = firingsBetween(`0 ${minute} ${hour} * * ?`, zone, start, end);
        const dates = firings.map((firing) => Date.parse(clock(firing).slice(0, 10)));
        expect(dates).toHaveLength(365);
        expect(new Set(waitsOf(dates))).toEqual(new Set([DAY]));
      }
    }
  });

  test.each([
    ['0 * * * * ?', 1],
    ['7 0/15 * * * ?', 15],
    ['*/30 * * * *', 30],
  ])('%s never pauses or doubles', (cron, minutes) => {
    expect(firingsBetween(cron, zone, start, end)).toHaveLength((end - start) / (minutes * MINUTE));
    expect(unevenWaits(cron, zone, minutes * MINUTE)).toEqual([]);
  });
});

test.each(['America/New_York', 'America/Santiago', 'Pacific/Chatham', 'Antarctica/Troll'])(
  'an hourly job in %s fires every 60 minutes all year',
  (zone) => {
    for (const minute of [0, 30, 50]) expect(unevenWaits(`0 ${minute} * * * ?`, zone, HOUR)).toEqual([]);
  },
);

test('an hourly job on Lord Howe Island absorbs each half-hour change and keeps its minute', () => {
  const waitsAt = (minute) => unevenWaits(`0 ${minute} * * * ?`, 'Australia/Lord_Howe', HOUR);
  expect(waitsAt(0)).toEqual([90, 30]);
  expect(waitsAt(25)).toEqual([90, 35, 55]);
  expect(waitsAt(44)).toEqual([30, 30]);
});

test('several times in one gap fire once between them', () => {
  expect(firingsAfter('0 0,30 2,3 * * ?', 'America/New_York', '2027-03-14T00:00:00Z', 3)).toEqual([
    '2027-03-14T07:00:00Z',
    '2027-03-14T07:30:00Z',
    '2027-03-15T06:00:00Z',
  ]);
});

test('a node that starts during the second pass does not fire a fixed time again', () => {
  expect(firingsAfter('0 30 1 * * ?', 'America/New_York', '2027-11-07T06:10:00Z', 1)).toEqual(['2027-11-08T06:30:00Z']);
});

test('an hourly job keeps the repeated last hour of its last day', () => {
  expect(firingsAfter('0 30 * 3 4 ? 2027', 'America/Santiago', '2027-04-04T02:00:00Z', 3)).toEqual([
    '2027-04-04T02:30:00Z',
    '2027-04-04T03:30:00Z',
  ]);
});

test('an hourly job on a distant day takes the offset of that day', () => {
  expect(firingsAfter('0 0 * 1 7 ? 2199', 'Europe/London', '2027-01-01T00:00:00Z', 1)).toEqual([
    '2199-06-30T23:00:00Z',
  ]);
});

test('a date that a zone skipped whole fires as the next one starts', () => {
  expect(firingsAfter('0 0 12 30 12 ?', 'Pacific/Apia', '2011-06-01T00:00:00Z', 1)).toEqual(['2011-12-30T10:00:00Z']);
});
