import { expect, test } from 'vitest';
import { finding, jobText, lint } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';

async function lintOf(step, { alerts, ...config } = {}) {
  const notifications = { channels: { inbox: { type: 'inbox' } }, ...(alerts && { alerts }) };
  const app = await createApp({
    config: { notifications, messaging: { channels: { events: { transport: 'db-poll' } } }, ...config },
    files: { 'batch/close.yml': jobText(`pipeline:\n  - { id: tell, ${step} }`) },
  });
  return lint(app);
}

const TO_ANN = `channel: inbox, recipient: "'ann'"`;

test.each([
  ['notify: { payload: {} }', 'error TQL-FIELD-2004', 'needs a channel'],
  ['notify: { cancel: params.id, channel: inbox }', 'error TQL-FIELD-2004', "beside 'channel'"],
  ['notify: { cancel: params.id, delay: 1h }', 'error TQL-FIELD-2004', "beside 'delay'"],
  [`notify: { ${TO_ANN}, when: "1 >" }`, 'error TQL-SQL-2101', ''],
  ['notify: { channel: inbox }', 'error TQL-YAML-1034', 'needs a recipient'],
  ['notify: { channel: inbx }', 'warning TQL-YAML-1102', "'inbox'"],
  [`notify: { ${TO_ANN}, delay: 1h, deliverAt: params.at }`, 'error TQL-BATCH-5317', 'exclude each other'],
  [`notify: { ${TO_ANN}, attach: params.file }`, 'error TQL-YAML-7004', "'attach:'"],
  [`notify: { ${TO_ANN}, paylod: {} }`, 'error TQL-YAML-1043', "'payload'"],
  [
    `notify: { ${TO_ANN}, payload: { n: steps.later.value } }`,
    'error TQL-SQL-7001',
    "no earlier step is called 'later'",
  ],
  [`notify: { ${TO_ANN}, payload: { n: steps.tell.eventId } }`, 'error TQL-SQL-7001', "has no 'eventId'"],
  [
    `sequence: a, notify: { ${TO_ANN}, payload: { n: steps.tell.rowCount } }`,
    'error TQL-SQL-7001',
    "has no 'rowCount'",
  ],
  ['publish: { channel: events }', 'error TQL-FIELD-2010', 'topic'],
  ['publish: { channel: event, topic: closed }', 'error TQL-SEC-4091', "'events'"],
])('lint finds the fault in `%s`', async (step, start, text) => {
  expect(await lintOf(step)).toEqual([expect.stringMatching(finding(start, `${text}`))]);
});

test.each([
  [{ alerts: { channel: 'pager' } }, 'warning TQL-YAML-1102', 'alerts cannot be sent'],
  [{ alerts: { channel: 'inbox' } }, 'error TQL-YAML-1034', 'an alert has no recipient'],
  [{ alerts: { channel: 'p'.repeat(201) } }, 'error TQL-YAML-1102', "a channel's name"],
  [{ alerts: { checkInterval: 0 } }, 'error TQL-YAML-1301', 'more than 0'],
  [{ diagnostics: { batchFailureWarnPercent: '10%' } }, 'error TQL-YAML-7001', 'must be a number'],
])('lint finds the fault in the alert settings (%#)', async (config, start, text) => {
  expect(await lintOf('sequence: a', config)).toEqual([expect.stringMatching(finding(start, text))]);
});
