import { afterEach, expect, test, vi } from 'vitest';
import { firingsAfter, iso, nextFirings } from './support.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test("by default it gives five firings from now in the process's zone", () => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  vi.useFakeTimers({ now: new Date('2027-01-05T00:00:00Z'), toFake: ['Date'] });
  expect(nextFirings('0 0 2 * * ?').map(iso)).toEqual([5, 6, 7, 8, 9].map((day) => `2027-01-0${day}T17:00:00Z`));
});

test.each(['0 0 2 * * ?', '0 0 * * * ?'])('%s fires strictly after, to the millisecond', (cron) => {
  expect(firingsAfter(cron, 'UTC', '2027-01-05T01:59:59.999Z', 1)).toEqual(['2027-01-05T02:00:00Z']);
  expect(firingsAfter(cron, 'UTC', '2027-01-05T02:00:00.000Z', 1)).not.toEqual(['2027-01-05T02:00:00Z']);
});

test.each(['0 0 0 * * ?', '0 0 * * * ?'])('%s has an answer at both ends of time', (cron) => {
  expect(firingsAfter(cron, 'Europe/London', 8.64e15, 1)).toEqual([]);
  expect(firingsAfter(cron, 'Europe/London', -8.64e15, 1)).toHaveLength(1);
});

test.each([
  [{ timezone: 'Mars/Olympus' }, /timezone 'Mars\/Olympus' is unknown/],
  [{ timezone: '' }, /timezone '' is unknown/],
  [{ timeZone: 'UTC' }, /no option 'timeZone'/],
  [{ after: '2027-01-05' }, /valid Date/],
  [{ after: new Date(Number.NaN) }, /valid Date/],
  [{ count: -1 }, /whole number/],
  [{ count: 1.5 }, /whole number/],
  [{ count: 1_000_001 }, /0 to 1000000/],
  [null, /must be an object/],
  [new Date(0), /must be an object/],
])('the options %j are refused with the cause', (options, message) => {
  expect(() => nextFirings('0 0 2 * * ?', options)).toThrow(message);
});

test('a cron that is not a string is refused', () => {
  expect(() => nextFirings(undefined)).toThrow(/must be a string/);
});
