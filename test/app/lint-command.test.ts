import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { jobText, ONE_STEP } from './inspect.ts';

const doubtful = {
  'batch/close.yml': jobText('pipeline:\n  - { id: clear, sql: { file: clear.sql } }'),
  'batch/clear.sql': 'delete from totals',
};
const misspelt = { 'batch/purge.yml': jobText(`overlpa: skip\n${ONE_STEP}`, 'purge') };

test('warnings alone exit 0, and lint writes nothing', async () => {
  const app = await createApp({ files: doubtful });
  const { code, stdout, stderr } = await app.cli('lint');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/^batch\/close.yml:6:18: warning TQL-SQL-7005: .*\n1 job can run; 0 errors, 1 warning.\n$/);
  expect(readdirSync(app.folder).sort()).toEqual(['batch', 'config']);
});

test('an error exits 1, on a line that starts with its place', async () => {
  const app = await createApp({ files: misspelt });
  expect(await app.cli('lint')).toMatchObject({
    code: 1,
    stdout:
      "batch/purge.yml:5:1: error TQL-YAML-1043: There is no key 'overlpa'. The nearest valid key is 'overlap'.\n" +
      '0 jobs can run; 1 error, 0 warnings.\n',
  });
});

test('--json gives each finding with its code, file, line and column', async () => {
  const app = await createApp({ files: { ...doubtful, ...misspelt } });
  const { code, stdout } = await app.cli('lint --json');
  const message = expect.any(String);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toEqual([
    { severity: 'warning', code: 'TQL-SQL-7005', message, file: 'batch/close.yml', line: 6, column: 18 },
    { severity: 'error', code: 'TQL-YAML-1043', message, file: 'batch/purge.yml', line: 5, column: 1 },
  ]);
});

test('--env chooses the profile that is checked', async () => {
  const app = await createApp({ files: { 'config/env/prod.yml': { tesseraql: { sql: { timeoutSeconds: 'long' } } } } });
  const results = await Promise.all([app.cli('lint'), app.cli('lint --env prod')]);
  expect(results).toMatchObject([
    { code: 0 },
    { code: 1, stdout: expect.stringMatching(/^config\/env\/prod.yml:3:5/) },
  ]);
});
