import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { finding, jobText, lint, load, ONE_STEP, runnableIds } from './inspect.ts';

/** `body` starts on line 3. */
const calendarText = (body) => `version: tesseraql/v1\ncalendars:\n${body}\n`;
const jobOn = (name) => ({
  [`batch/${name}.yml`]: jobText(`trigger: { schedule: { external: true, calendar: ${name} } }\n${ONE_STEP}`, name),
});

/** An app with a job named after each of the calendars `bank` and `shop`. */
const appWith = (files) => createApp({ files: { ...jobOn('bank'), ...jobOn('shop'), ...files } });

// biome-ignore format: a table
test.for([
  ['weekend: [sat]', 'BATCH-4205', "'sat' is not one of", 'sat'],
  ['weekend: sunday', 'BATCH-4205', 'must be a list', 'weekend'],
  ['weekend: [monday, tuesday, wednesday, thursday, friday, saturday, sunday]', 'BATCH-4205', 'no business day', 'weekend'],
  ...['2100-02-29', '1/2/2100', '21000101'].map((date) => [`holidays: { dates: [${date}] }`, 'BATCH-4205', 'not a real date', date]),
  ['holidays: [2100-01-01]', 'BATCH-4205', 'must be a map', 'holidays'],
  ['holidays: { dates: [], source: { table: t, date: d } }', 'BATCH-4203', 'Remove one', 'holidays'],
  ['holidays: { source: { table: "days off", date: d } }', 'BATCH-4205', 'plain name', 'table'],
  ['dates: [2100-01-01]', 'YAML-1043', 'It belongs under calendars.bank.holidays.', 'dates'],
  ['holiday: {}', 'YAML-1043', "nearest valid key is 'holidays'", 'holiday'],
])('%s is an error at its place, and blocks the jobs of that calendar alone', async ([keys, code, words, key]) => {
  const line = `  bank: { ${keys} }`;
  const app = await appWith({ 'calendars/all.yml': calendarText(`${line}\n  shop:`) });
  expect(lint(app)).toEqual([
    expect.stringMatching(finding(`error TQL-${code}`, words, `calendars/all.yml:3:${line.indexOf(key) + 1}`)),
    expect.stringMatching(finding('error TQL-BATCH-4205', 'Fix calendars/all.yml', 'batch/bank.yml:5:40')),
  ]);
  expect(() => load(app).jobs.get('bank')).toThrow(words);
  expect(runnableIds(app)).toEqual(['shop']);
});

// biome-ignore format: a table
test.for([
  ['does not parse', 'bank.yml', calendarText('  bank: {'), 'YAML-1001'],
  ['is empty', 'bank.yml', '', 'YAML-1001'],
  ['has no version', 'bank.yml', 'calendars:\n  bank:', 'YAML-1001'],
  ['has lost an indentation', 'bank.yml', calendarText('  bank:\n  holidays:\n    dates: [2100-01-01]'), 'YAML-1043'],
  ['has gained an indentation', 'bank.yml', calendarText('  post:\n    bank:'), 'YAML-1043'],
  ['is misnamed', 'bank.yaml', calendarText('  bank:'), 'APP-4205'],
  ['is in a subfolder', 'jp/bank.yml', calendarText('  bank:'), 'APP-4205'],
])('a file that %s blocks the jobs whose calendar it may hold', async ([, name, text, code]) => {
  const app = await appWith({ [`calendars/${name}`]: text, 'calendars/shop.yml': calendarText('  shop:') });
  expect(lint(app)[0]).toMatch(`error TQL-${code}`);
  expect(runnableIds(app)).toEqual(['shop']);
});

test('of a calendar that is declared twice, neither is used', async () => {
  const app = await appWith({
    'calendars/a.yml': calendarText('  bank:\n  shop:'),
    'calendars/b.yml': calendarText('  bank:'),
  });
  expect(lint(app)[0]).toMatch(finding('error TQL-BATCH-4204', 'calendars/a.yml', 'calendars/b.yml:3:3'));
  expect(runnableIds(app)).toEqual(['shop']);
});

test('a file saved on Windows, with capitals and quotes, means the same', async () => {
  const body = '  bank:\n    weekend: [Friday, SATURDAY]\n    holidays:\n      dates: [2100-01-01, "2100-01-04"]';
  const app = await appWith({ 'calendars/a.yml': `\uFEFF${calendarText(body).replaceAll('\n', '\r\n')}` });
  expect(load(app).calendars.find('bank')).toMatchObject({
    weekend: new Set(['friday', 'saturday']),
    holidays: new Set(['2100-01-01', '2100-01-04']),
  });
});
