import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { finding, lint, load } from '../app/inspect.ts';
import { createApp } from '../support/app.ts';

/** `text` stands at config/overlay.yml:2:3, under `tesseraql:`. */
const appWith = (text) => createApp({ files: { 'config/overlay.yml': `tesseraql:\n  ${text}` } });

test('an app that only has a name gets the defaults of the format', async () => {
  const app = await createApp();
  expect(load(app).settings).toMatchObject({
    appName: 'ledger',
    workFolder: join(app.folder, 'work'),
    nodeId: `${hostname()}-${process.pid}`,
    timeoutSeconds: 30,
    maxRows: 10_000,
    onOverflow: 'fail',
    heartbeatIntervalMs: 30_000,
    livenessWindowMs: 300_000,
    shutdownTimeoutMs: 45_000,
    areMigrationsEnabled: true,
    historyName: 'ledger',
    timezone: undefined,
    reaperIntervalMs: 60_000,
    slaSweepIntervalMs: 60_000,
    retention: undefined,
    messageRetention: {
      sweepMs: 3_600_000,
      eventsMs: 30 * 86_400_000,
      outboxMs: 30 * 86_400_000,
      inboxMs: 90 * 86_400_000,
    },
    readinessTtlMs: 1000,
  });
});

const durations = { '250ms': 250, 90: 90_000, '15S': 15_000, '2m': 120_000, '1H': 3_600_000, '2d': 172_800_000 };

test.for([
  ...Object.entries(durations).map(([text, ms]) => [`shutdown: { timeout: ${text} }`, { shutdownTimeoutMs: ms }]),
  ...['true', 'Yes', 'ON', '1'].map((text) => [`migrations: { enabled: ${text} }`, { areMigrationsEnabled: true }]),
  ...['FALSE', 'no', 'Off', '0'].map((text) => [`migrations: { enabled: ${text} }`, { areMigrationsEnabled: false }]),
  ['shutdown: { timeout: 365d }', { shutdownTimeoutMs: 2 ** 31 - 1 }],
  ['shutdown: { forceOnTimeout: false }', { shutdownTimeoutMs: undefined }],
  ['sql: { timeoutSeconds: "${TIMEOUT:0}" }', { timeoutSeconds: 0 }],
  ['resultMaterialization: { maxRows: -1, onOverflow: WARN }', { maxRows: -1, onOverflow: 'warn' }],
  ['resultMaterialization: { maxRows: 2147483647 }', { maxRows: 2_147_483_647 }],
  ['batch: { timezone: Asia/Tokyo }', { timezone: 'Asia/Tokyo' }],
  ['batch: { timezone: "${ZONE:}" }', { timezone: undefined }],
  ['retention: { jobs: 400d }', { retention: { sweepMs: 3_600_000, jobsMs: 400 * 86_400_000 } }],
  ['retention: { jobs: 86400 }', { retention: { sweepMs: 3_600_000, jobsMs: 86_400_000 } }],
  ['retention: { sweep: 5m }', { retention: { sweepMs: 300_000, jobsMs: 90 * 86_400_000 } }],
  ['retention: { events: 7d }', { retention: undefined, messageRetention: { eventsMs: 7 * 86_400_000 } }],
  [
    'retention: { sweep: 5m, outbox: 1h }',
    { retention: undefined, messageRetention: { sweepMs: 300_000, outboxMs: 3_600_000 } },
  ],
  [
    'retention: { jobs: 1h, consumedKeys: 2h }',
    { retention: { jobsMs: 3_600_000 }, messageRetention: { consumedKeysMs: 7_200_000 } },
  ],
  ['inbox: { retentionDays: 2 }', { retention: undefined, messageRetention: { inboxMs: 172_800_000 } }],
  ['batch: { nodeId: 007 }', { nodeId: '007' }],
  ['app: { work: "${WORK:}" }', { workFolder: expect.stringMatching(/work$/) }],
])('%s is read as it is meant', async ([text, settings]) => {
  expect(load(await appWith(text)).settings).toMatchObject(settings);
});

// biome-ignore format: a table
test.for([
  ...['1.5s', '1m30s', '-5s', '2w', '""'].map((text) => [`shutdown: { timeout: ${text} }`, 'YAML-1301', 'such as 30s', 15]),
  ['batch: { heartbeat: { interval: 0 } }', 'YAML-1301', 'more than 0', 25],
  ['batch: { heartbeat: { livenessWindow: 30s } }', 'BATCH-4211', 'longer than the heartbeat interval', 25],
  ['batch: { slaSweepInterval: 0 }', 'YAML-1301', 'more than 0', 12],
  ['batch: { timezone: Tokyo }', 'YAML-7001', "time zone such as Asia/Tokyo or UTC, and is 'Tokyo'", 12],
  ['batch: { timeZone: UTC }', 'YAML-1043', "nearest valid key is 'timezone'", 12],
  ['retention: { jobs: 3 months }', 'YAML-1301', 'such as 30s', 16],
  ...['jobs', 'events', 'outbox', 'consumedKeys'].map((key) => [`retention: { ${key}: 90 }`, 'YAML-1301', 'needs a unit', 16]),
  ['inbox: { retentionDays: 0 }', 'YAML-7001', 'at least 1', 12],
  ['http: { basePath: "/a b" }', 'YAML-7001', 'plain path', 11],
  ['migrations: { enabled: ture }', 'YAML-1107', "true or false, and is 'ture'", 17],
  ['sql: { timeoutSeconds: -1 }', 'YAML-7001', 'at least 0', 10],
  ['sql: { timeoutSeconds: [1] }', 'YAML-7001', 'single value', 10],
  ['sql: 30', 'YAML-7001', 'must hold keys', 3],
  ['resultMaterialization: { onOverflow: ignore }', 'YAML-7001', 'fail or warn', 28],
  ['app: { name: " " }', 'YAML-1404', 'has no name', 10],
  ...['a/b', 'a.b', '_a', 'tql', 'assets'].map((name) => [`app: { name: ${name} }`, 'YAML-1405', 'may not', 10]),
  ['sql: { timeoutSecond: 5 }', 'YAML-1043', "nearest valid key is 'timeoutSeconds'", 10],
  ['sql: { timeout-seconds: 5 }', 'YAML-1043', "nearest valid key is 'timeoutSeconds'", 10],
  ['sql.timeoutSeconds: 5', 'YAML-1043', 'nested keys', 3],
])('%s is refused at its key', async ([text, code, words, column]) => {
  expect(lint(await appWith(text))).toEqual([
    expect.stringMatching(finding(`error TQL-${code}`, words, `config/overlay.yml:2:${column}`)),
  ]);
});

test('an app with no configuration is told to name itself', async () => {
  const app = await createApp({ files: { 'config/tesseraql.yml': '' } });
  expect(() => load(app)).toThrow(finding('TQL-YAML-1404', 'Set tesseraql.app.name in config/tesseraql.yml'));
});
