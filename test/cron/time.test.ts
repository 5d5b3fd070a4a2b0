import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { addDays, weekdayOf } from '../../streams/time/dates.ts';
import { dateAt, instantOf } from '../../streams/time/wall-clock.ts';
import { canonicalZone, processZone } from '../../streams/time/zones.ts';
import { clockIn, iso } from './support.ts';

afterEach(() => vi.unstubAllEnvs());

test('the aliases of a zone give one name, and an unknown zone gives none', () => {
  expect(['UTC', 'Etc/UTC', 'utc', 'GMT'].map(canonicalZone)).toEqual(['UTC', 'UTC', 'UTC', 'UTC']);
  expect(canonicalZone('US/Eastern')).toBe('America/New_York');
  expect(canonicalZone('Asia/Kolkata')).toBe(canonicalZone('Asia/Calcutta'));
  expect(['Mars/Olympus', ''].map(canonicalZone)).toEqual([undefined, undefined]);
});

test.each([
  ['Asia/Tokyo', 'Asia/Tokyo'],
  ['Etc/UTC', 'UTC'],
  ['JST-9', 'Etc/GMT-9'],
  ['Mars/Olympus', 'UTC'],
  ['', 'UTC'],
])("with TZ=%s the process's zone is %s", (setting, zone) => {
  vi.stubEnv('TZ', setting);
  expect(processZone()).toBe(zone);
});

test('the date at an instant is the one that Intl shows, in any zone', () => {
  const zones = fc.constantFrom(...Intl.supportedValuesOf('timeZone'));
  const instants = fc.integer({ min: Date.UTC(1900, 0), max: Date.UTC(2200, 0) });
  fc.assert(
    fc.property(zones, instants, (zone, at) => dateAt(at, zone) === clockIn(zone)(at).slice(0, 10)),
    { seed: 20270105, numRuns: 1000 },
  );
});

test.each([
  ['2027-01-05', '09:00', 'Asia/Kathmandu', '2027-01-05T03:15:00Z'],
  ['2027-03-14', '01:59', 'America/New_York', '2027-03-14T06:59:00Z'],
  ['2027-03-14', '02:30', 'America/New_York', '2027-03-14T07:00:00Z'],
  ['2027-03-14', '03:01', 'America/New_York', '2027-03-14T07:01:00Z'],
  ['2027-11-07', '01:30', 'America/New_York', '2027-11-07T05:30:00Z'],
  ['2027-11-07', '02:00', 'America/New_York', '2027-11-07T07:00:00Z'],
  ['2027-09-05', '00:00', 'America/Santiago', '2027-09-05T04:00:00Z'],
  ['1960-01-01', '00:00', 'Africa/Monrovia', '1960-01-01T00:44:30Z'],
])('clocks first reach %s %s in %s at %s', (date, time, zone, instant) => {
  expect(iso(instantOf(date, time, zone))).toBe(instant);
});

test('days add across month ends, leap days and year ends', () => {
  expect([addDays('2028-02-28', 1), addDays('2100-02-28', 1), addDays('2027-01-01', -1)]).toEqual([
    '2028-02-29',
    '2100-03-01',
    '2026-12-31',
  ]);
  expect(['2027-01-05', '1969-12-28'].map(weekdayOf)).toEqual(['tuesday', 'sunday']);
});

test('a date or a time that does not exist is refused', () => {
  expect(() => addDays('2027-02-30', 1)).toThrow(/not a real date/);
  expect(() => instantOf('2027-01-05', '24:00', 'UTC')).toThrow(/HH:mm/);
});
