import { expect, test } from 'vitest';
import { compileField } from '../../engine/inputs/input-field.ts';
import { decimal } from '../expressions/support.ts';
import { date, outcomeOf, timestamp } from './support.ts';

test.each([
  ['#,##0.00', '1,234,567.50', '1234567.50'],
  ['#,##0.00', '-1234.5', '-1234.5'],
  ['#,##0.00', '12,34,567', '1234567'],
  ['#,####', '1,2345', '12345'],
  ['$#,##0.00', '-$1.50', '-1.50'],
  ['#,##0.00;(#)', '(1,000.00)', '-1000.00'],
  ["'No. '0' o''clock'", "No. 5 o'clock", '5'],
  ['0.0%', '12.5%', '0.125'],
  ['0‰', '5‰', '0.005'],
  ["0'%'", '5%', '5'],
  ['0.0E0', '1.5E3', '1500'],
  ['$#,##0.00', 1.5, '1.5'],
])('the number pattern %s reads %j as %s', (format, given, text) => {
  expect(outcomeOf({ type: 'number', format }, given)).toEqual(decimal(text));
});

test.each([
  ['#,##0.00', '12,50'],
  ['#,##0.00', '1,2345'],
  ['#,##0.00', '1.234,50'],
  ['#,##0.00', '12abc'],
  ['#,##0.00', '--1'],
  ['0.00', '1,000'],
  ['$0', '5'],
  ['0;(0)', '-5'],
])('the number pattern %s does not misread %s', (format, given) => {
  expect(outcomeOf({ type: 'number', format }, given)).toEqual({ refused: 'number' });
});

test.each([
  ['yyyyMMdd', '20270131'],
  ['d/M/yy', '31/1/27'],
  ['dd.MM.uuuu', '31.01.2027'],
  ['yyyy年M月d日', '2027年1月31日'],
  ['dd-MMM-yyyy', '31-JAN-2027'],
  ['EEEE, MMMM d, yyyy', 'Sunday, January 31, 2027'],
  ['yyyy-MM-dd HH:mm', '2027-01-31 23:59'],
])('the date pattern %s reads %s', (format, given) => {
  expect(outcomeOf({ type: 'date', format }, given)).toEqual(date('2027-01-31'));
});

test.each([
  ["'T'HH:mm:ss.SSS", 'T01:02:03.450', '01:02:03.450'],
  [' h:mm a', ' 12:05 AM', '00:05:00'],
  [' h:mm a', ' 12:05 pm', '12:05:00'],
  [' hh:mm a', ' 01:05 PM', '13:05:00'],
  [' HH:mm a', ' 13:05 PM', '13:05:00'],
  [" H 'o''clock'", " 9 o'clock", '09:00:00'],
  ['[ HH:mm[:ss]]', ' 09:30', '09:30:00'],
  ['[ HH:mm[:ss]]', '', '00:00:00'],
])('the time pattern %j reads %j as %s', (pattern, given, time) => {
  const field = { type: 'datetime', format: `yyyy-MM-dd${pattern}` };
  expect(outcomeOf(field, `2027-01-31${given}`)).toEqual(timestamp(`2027-01-31 ${time}`));
});

test.each([
  ['date', 'dd.MM.yyyy', '31x01x2027'],
  ['date', 'dd.MM.yyyy', '31.04.2027'],
  ['date', 'dd MMM yyyy', '31 Jxn 2027'],
  ['date', 'EEE yyyy-MM-dd', 'Mon 2027-01-31'],
  ['date', 'yyyy-MM-dd HH:mm', '2027-01-31 25:99'],
  ['datetime', 'yyyy-MM-dd h a', '2027-01-31 0 PM'],
  ['datetime', 'yyyy-MM-dd h a', '2027-01-31 13 PM'],
  ['datetime', 'yyyy-MM-dd HH a', '2027-01-31 01 PM'],
])('the %s pattern %s refuses %s', (type, format, given) => {
  expect(outcomeOf({ type, format }, given)).toEqual({ refused: type });
});

test.each([
  ['email', 'a.b+c@example.org', ['a', 'a@b', 'a b@example.org', 'a@@example.org']],
  ['uuid', '123E4567-e89b-12d3-a456-426614174000', ['123e4567e89b12d3a456426614174000', '1-1-1-1-1']],
  ['url', 'https://example.org/a?b', ['example.org', 'ftp://example.org', 'http:///a', 'http://?a']],
])('the format %s takes %s and refuses what only resembles it', (format, good, bad) => {
  expect([good, ...bad].map((given) => outcomeOf({ format }, given))).toEqual([
    good,
    ...bad.map(() => ({ refused: format })),
  ]);
});

test.each([
  ['string', 'phone'],
  ['integer', '#,##0'],
  ['number', 'abc'],
  ['number', '#.##0,00'],
  ['date', 'YYYY-MM-dd'],
  ['date', 'yyyy-mm-dd'],
  ['date', 'yyyy-MM'],
  ['datetime', 'yyyy-MM-dd hh:mm'],
  ['datetime', 'yyyy-MM-dd HH:mmXXX'],
])('type %s cannot be declared with the format %s', (type, format) => {
  expect(() => compileField({ type, format })).toThrow(/^TQL-YAML-1013/);
});
