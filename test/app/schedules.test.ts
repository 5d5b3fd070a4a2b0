import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { finding, jobText, lint, ONE_STEP, runnableIds } from './inspect.ts';

const DAILY = 'cron: "0 0 2 * * ?"';

/** `text` stands on line 5 of the job `close`, beside a sound job. */
const appWith = (text) =>
  createApp({
    files: {
      'batch/close.yml': jobText(`${text}\n${ONE_STEP}`),
      'batch/other.yml': jobText(ONE_STEP, 'other'),
      'calendars/all.yml': {
        version: 'tesseraql/v1',
        calendars: { bank: {}, fair: { weekend: ['monday', 'tuesday', 'wednesday', 'thursday', 'friday'] } },
      },
    },
  });
const schedule = (keys) => `trigger: { schedule: { ${keys} } }`;
const placeOf = (text, key) => `batch/close.yml:5:${text.lastIndexOf(key) + 1}`;

// biome-ignore format: a table
test.for([
  [schedule('cron: "0 0 25 * * ?"'), 'YAML-1054', '25', 'cron'],
  [schedule('cron: "0 0 2 30 2 ?"'), 'YAML-1054', 'never', 'cron'],
  [schedule('timezone: UTC'), 'YAML-1054', 'either cron or fixedDelay', 'schedule'],
  [schedule(`${DAILY}, fixedDelay: 1h`), 'YAML-1054', 'either cron or fixedDelay', 'schedule'],
  [schedule('fixedDelay: 1.5h'), 'YAML-1054', 'such as 30s', 'fixedDelay'],
  ...['5ms', '999999999999d'].map((delay) => [schedule(`fixedDelay: ${delay}`), 'YAML-1054', 'from 100ms to', 'fixedDelay']),
  [schedule(`${DAILY}, timezone: Tokyo`), 'YAML-1054', "is 'Tokyo'", 'timezone'],
  [schedule('external: true, catchUp: all'), 'YAML-1054', 'Remove catchUp', 'catchUp'],
  [schedule(`${DAILY}, runOn: business-day`), 'BATCH-4202', 'needs a calendar', 'runOn'],
  [schedule(`${DAILY}, calendar: bank, runOn: weekdays`), 'BATCH-4202', 'must be one of', 'runOn'],
  [schedule(`${DAILY}, calendar: bank, businessDay: 0`), 'BATCH-4202', 'counts from 1', 'businessDay'],
  [schedule(`${DAILY}, calendar: bank, dayOfMonth: 32`), 'BATCH-4202', 'at most 31', 'dayOfMonth'],
  [schedule(`${DAILY}, calendar: bank, businessDay: 1, dayOfMonth: 5`), 'BATCH-4202', 'exclude each other', 'dayOfMonth'],
  [schedule(`${DAILY}, calendar: bank, shift: next-business-day`), 'BATCH-4202', 'needs dayOfMonth', 'shift'],
  [schedule(`${DAILY}, calendar: [bank, fair]`), 'BATCH-4205', 'leave no business day', 'calendar'],
  [`schedule: { ${DAILY} }`, 'YAML-1043', 'at the top level. It belongs under trigger.', 'schedule'],
  [DAILY, 'YAML-1043', 'It belongs under trigger.schedule.', 'cron'],
  [`trigger: { schedule: { ${DAILY} }, calendar: bank }`, 'YAML-1043', 'It belongs under trigger.schedule.', 'calendar'],
  [schedule(`${DAILY}, overlap: queue`), 'YAML-1043', 'It belongs at the top level.', 'overlap'],
  ['sla: {}', 'BATCH-4210', 'needs completeBy or runningLongerThan', 'sla'],
  ...['6:00', '"24:00"', '600'].map((time) => [`sla: { completeBy: ${time} }`, 'BATCH-4210', 'like "06:00"', 'completeBy']),
  ['sla: { runningLongerThan: 0 }', 'BATCH-4210', 'such as 30s', 'running'],
  ['sla: { runningLongerThan: 1h, dayOffset: 1 }', 'BATCH-4210', 'needs completeBy', 'sla'],
])('%s is an error at its key, and blocks that job alone', async ([text, code, words, key]) => {
  const app = await appWith(text);
  expect(lint(app)).toEqual([expect.stringMatching(finding(`error TQL-${code}`, words, placeOf(text, key)))]);
  expect(runnableIds(app)).toEqual(['other']);
});

// biome-ignore format: a table
test.for([
  [schedule(`${DAILY}, calendar: [bank, bnak]`), 'error TQL-BATCH-4201', "every day counts. Did you mean 'bank'", 'bnak'],
  [schedule('cron: "0 0 2 1 1 ? 2001"'), 'warning TQL-YAML-7006', 'never fire again', 'cron'],
  [schedule('cron: "0 0 2 5 * ?", calendar: bank, dayOfMonth: 5'), 'warning TQL-YAML-7006', 'Make the cron daily', 'cron'],
  [schedule('cron: "0 0 2 L * ?", calendar: bank'), 'warning TQL-YAML-7006', 'that month has no run', 'cron'],
  [schedule('cron: "0 0 2 ? * SAT", calendar: bank'), 'warning TQL-YAML-7006', 'only on the weekend', 'cron'],
  [schedule(`${DAILY}, calendar: bank, businessDay: -24`), 'warning TQL-YAML-7006', 'more than 23 business days', 'businessDay'],
])('%s is reported, and the job can run', async ([text, start, words, key]) => {
  const app = await appWith(text);
  expect(lint(app)).toEqual([expect.stringMatching(finding(start, words, placeOf(text, key)))]);
  expect(runnableIds(app)).toEqual(['close', 'other']);
});

test('a deadline before the firing is told of dayOffset', async () => {
  const app = await appWith(`${schedule('cron: "0 0 23 * * ?"')}\nsla: { completeBy: 06:00 }`);
  expect(lint(app)).toEqual([
    expect.stringMatching(finding('warning TQL-YAML-7006', 'add dayOffset: 1', 'batch/close.yml:6:8')),
  ]);
});

test.for([
  schedule('external: true'),
  schedule('external: true, calendar: bank, businessDay: 23'),
  schedule('cron: "0 0 2 LW * ?", calendar: bank'),
  schedule('cron: "0 0 2 ? * FRI,SAT", calendar: bank'),
  schedule('external: true, calendar: bank, businessDay: -1'),
  schedule('cron: "0 0 2 ? * MON-FRI", calendar: bank, dayOfMonth: 31, shift: previous-business-day'),
  schedule('cron: "0 0 2 * 3,6,9,12 ?", calendar: bank, runOn: last-business-day-of-month'),
  `${schedule('cron: "0 0 23 * * ?"')}\nsla: { completeBy: 06:00, dayOffset: 1, runningLongerThan: 2h }`,
])('%s is sound', async (text) => {
  expect(lint(await appWith(text))).toEqual([]);
});
