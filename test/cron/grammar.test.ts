import { describe, expect, test, vi } from 'vitest';
import * as parsing from '../../streams/cron/parse-cron.ts';
import { firingsAfter, parseCron } from './support.ts';

const datesFrom2027 = (cron, count) =>
  firingsAfter(cron, 'UTC', '2026-12-31T23:59:59Z', count).map((firing) => firing.slice(0, 10));

function firesOn(cron, dates) {
  expect(datesFrom2027(cron, dates.split(' ').length).join(' ')).toBe(dates);
}

describe('Quartz cron', () => {
  test.each([
    ['0 0 0 ? * MON/2', '2027-01-01 2027-01-04 2027-01-06'],
    ['0 0 0 ? * MON-FRI/4', '2027-01-01 2027-01-04 2027-01-08'],
    ['0 0 0 ? * Monday-Wednesday', '2027-01-04 2027-01-05 2027-01-06'],
    ['0 0 0 1 feb/6 ?', '2027-02-01 2027-08-01 2028-02-01'],
    ['0 0 0 /15 * ?', '2027-01-01 2027-01-16 2027-01-31'],
    ['0 0 0 5/0 * ?', '2027-01-05 2027-02-05'],
    ['0 0 0 31W * ?', '2027-01-29 2027-03-31 2027-05-31'],
    ['0 0 0 1W 5 ?', '2027-05-03'],
    ['0 0 0 L-30W * ?', '2027-01-01 2027-03-01 2027-05-03'],
    ['0 0 0 ? 2 MON#5', '2044-02-29 2072-02-29 2112-02-29'],
    ['0 0 0 1 1 ? */4', '2030-01-01 2034-01-01'],
    ['0 0 0 L 2 ? 2100,2199', '2100-02-28 2199-02-28'],
    [' 0\t0  0 ? * fril\n', '2027-01-29 2027-02-26'],
  ])('%j fires on %s', firesOn);

  test('years that are merely past parse, and have no next firing', () => {
    expect(parseCron('0 30 17 * * ? 2020').nextAfter(Date.UTC(2027, 0), 'Asia/Tokyo')).toBeUndefined();
    expect(parseCron('0 30 * * * ? 2020').nextAfter(Date.UTC(2027, 0), 'Asia/Tokyo')).toBeUndefined();
  });

  test('parsing loads neither cron-parser nor Intl', () => {
    const format = vi.spyOn(Intl, 'DateTimeFormat');
    const load = vi.fn();
    parsing.parseCron('0 0 2 LW * ?', load);
    expect([load.mock.calls, format.mock.calls]).toEqual([[], []]);
    format.mockRestore();
  });
});

describe('Unix cron', () => {
  test.each([
    ['0 0 * * 0', '2027-01-03 2027-01-10'],
    ['0 0 * * 7', '2027-01-03 2027-01-10'],
    ['0 0 * * 1', '2027-01-04 2027-01-11'],
    ['0 0 * * 0,5-7,sat', '2027-01-01 2027-01-02 2027-01-03 2027-01-08'],
    ['0 0 13 * FRI', '2027-01-01 2027-01-08 2027-01-13 2027-01-15'],
    ['0 0 30 2 thu', '2027-02-04 2027-02-11'],
    ['0 0 */15 mar *', '2027-03-01 2027-03-16 2027-03-31 2028-03-01'],
    ['0 0 1,l * *', '2027-01-01 2027-01-31 2027-02-01 2027-02-28'],
    ['0 0 LW * *', '2027-01-29 2027-02-26'],
    ['0 0 * * 1#1,5L', '2027-01-04 2027-01-29 2027-02-01'],
  ])('%s fires on %s', firesOn);

  test('it starts with the minute, and follows the same daylight-saving rules', () => {
    expect(firingsAfter('30 2 * * *', 'America/New_York', '2027-03-13T12:00:00Z', 2)).toEqual([
      '2027-03-14T07:00:00Z',
      '2027-03-15T06:30:00Z',
    ]);
  });
});

test.each([
  ['', /six fields.*has 0/],
  ['0 0 0 * * ? 2030 x', /has 8/],
  ['@daily', /no shorthand '@daily'/],
  ['60 0 0 * * ?', /second field, '60' is not a number from 0 to 59/],
  ['? 0 0 * * ?', /second field, '\?' is out of place/],
  ['0 2x 0 * * ?', /minute field, '2x'/],
  ['0 1,,2 0 * * ?', /minute field.*comma/],
  ['0 5/ 0 * * ?', /minute field, '5\/' is not a value/],
  ['0 1-2-3 0 * * ?', /minute field, '1-2-3'/],
  ['0 0 */24 * * ?', /hour field.*at most 23/],
  ['0 0 0 * * MON', /Write '\?' in the day-of-month field/],
  ['0 0 0 * * *', /Write '\?' in the day-of-week field/],
  ['0 0 0 ? * ?', /cannot both be/],
  ['0 0 0 1,15W * ?', /day-of-month field.*on its own/],
  ['0 0 0 W * ?', /day-of-month field.*15W/],
  ['0 0 0 0W * ?', /day-of-month field, '0'/],
  ['0 0 0 L-31 * ?', /day-of-month field.*L-30/],
  ['0 0 0 1 JANX ?', /month field, 'JANX'/],
  ['0 0 0 ? * 0', /day-of-week field.*1 \(Sunday\)/],
  ['0 0 0 ? * MON-5', /day-of-week field.*mixes/],
  ['0 0 0 ? * 2,6#3', /day-of-week field.*on its own/],
  ['0 0 0 ? * 6#6', /day-of-week field.*1 to 5/],
  ['0 0 0 * * ? 27', /year field.*four digits/],
  ['0 0 0 * * ? 2030-2028', /year field.*ends before/],
  ['0 0 0 30 2 ?', /never fire/],
  ['0 0 0 31W 4,6 ?', /never fire/],
  ['0 0 0 L-29 2 ?', /never fire/],
  ['0 0 0 29 2 ? 2027,2100', /never fire.*year/],
  ['0 0 30 2 *', /never fire/],
  ['60 0 * * *', /minute field, '60'/],
  ['H 0 * * *', /minute field.*random/],
  ['*/0 0 * * *', /minute field/],
  ['0 22-2 * * *', /hour field.*rising range/],
  ['0 0 * * 8', /day-of-week field.*0 to 7/],
  ['0 0 2 * ?', /Unix cron, which has no '\?'/],
])('%j is refused with its cause', (cron, message) => {
  expect(() => parseCron(cron)).toThrow(SyntaxError);
  expect(() => parseCron(cron)).toThrow(message);
});

test('an overlong expression is refused', () => {
  expect(() => parseCron(`${'0,'.repeat(600)}0 0 0 * * ?`)).toThrow(/at most 1000 characters/);
});
