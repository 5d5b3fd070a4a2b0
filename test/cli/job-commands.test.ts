import { expect, test } from 'vitest';
import { createApp, DATE, describeOn, job } from '../support/app.ts';
import { createCreditApp, creditStep, RUN } from '../support/credit-app.ts';
import { update, withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';

const NO_SUCH_ID = '00000000-0000-4000-8000-000000000000';
const idIn = (output) => /^Execution (\S+):/.exec(output)[1];
const resumeCommand = (stderr) => /^To resume: daybook (.*)$/m.exec(stderr)[1];

test('job list prints each job in fixed columns, without a database', async () => {
  const pipeline = [{ id: 'number', sequence: 'n' }];
  const app = await createApp({
    files: {
      'batch/a.yml': job('close', { pipeline, trigger: { schedule: { cron: '0 0 2 * * ?' } } }),
      'batch/b.yml': job('report', { pipeline, trigger: { after: 'close' } }),
      'batch/c.yml': job('sweep', { pipeline, trigger: { schedule: { fixedDelay: '15m' } } }),
      'batch/d.yml': job('repair', { pipeline }),
    },
  });
  expect(await app.cli('job list')).toMatchObject({
    code: 0,
    stderr: '',
    stdout: `JOB                                      RECIPE           DATASOURCE   TRIGGER
close                                    batch-pipeline   main         cron 0 0 2 * * ?
report                                   batch-pipeline   main         after close
sweep                                    batch-pipeline   main         every 15m
repair                                   batch-pipeline   main         on demand
`,
  });
});

describeOn('postgres', 'job run', () => {
  test('prints a block for the execution, exits 1 on failure, and names a command that resumes it', async () => {
    const pipeline = [creditStep({ onError: 'skip' }), update('total', 'select from total')];
    const app = await createCreditApp({ files: withFiles('credit', { pipeline }) });
    await app.freeze(7, 8);
    const { code, stdout, stderr } = await app.cli(`${RUN} --param unit=a=b`);
    expect(code).toBe(1);
    expect(stdout.split('\n')).toEqual([
      expect.stringMatching(/^Execution [0-9a-f-]{36}: credit FAILED \(business date 2027-01-31\) — TQL-BATCH-5002: /),
      '  credit                   COMPLETED  rows=98 skipped=2',
      '  total                    FAILED     rows=-',
      '',
    ]);

    const shown = (await app.cli(`job show ${idIn(stdout)}`)).stdout;
    expect(shown).toMatch(/Parameters\n {2}unit {2}a=b\n/);
    expect(shown).toMatch(/Skipped rows\n {2}credit {2}7 .*frozen_is_untouched.*\n {2}credit {2}8 /);
    expect(shown).toMatch(/fail +RUNNING → FAILED +total/);

    await app.query('create table total ()');
    expect((await app.cli(resumeCommand(stderr))).code).toBe(0);
    expect(await app.balances()).toEqual({ 0: 2, 1: 98 });
    const history = (await app.cli('job history credit')).stdout.trimEnd().split('\n');
    expect(history.map((line) => line.split(/ +/).slice(1, 5).join(' '))).toEqual([
      'JOB DATE STATUS TRIGGER',
      `credit ${DATE} COMPLETED rerun`,
      `credit ${DATE} FAILED manual`,
    ]);
  });

  test("is for today in the process's zone, unless a date is given, and the flag beats the parameter", async () => {
    const app = await createCreditApp({ accounts: 1 });
    const dateOf = async (flags, env) =>
      JSON.parse((await app.cli(`job run credit --json${flags}`, { env })).stdout).businessDate;
    // These two zones are 25 hours apart, so they never share a date.
    const today = (timeZone) => new Date().toLocaleDateString('sv', { timeZone });
    for (const TZ of ['Pacific/Kiritimati', 'Pacific/Pago_Pago']) {
      const [before, date, after] = [today(TZ), await dateOf('', { TZ }), today(TZ)];
      expect([before, after]).toContain(date);
    }
    expect(await dateOf(' --param businessDate=2027-03-01')).toBe('2027-03-01');
    expect(await dateOf(` --param businessDate=2027-03-01 --business-date ${DATE}`)).toBe(DATE);
  });

  test.each(['SIGINT', 'SIGTERM'])('stops at the next checkpoint on %s', async (signal) => {
    const app = await createCreditApp({});
    const account = await app.block(45);
    const running = app.start(RUN);
    await account.met();
    running.kill(signal);
    await until(() => running.stderr.includes('Stopping'));
    await account.release();
    const { code, stdout, stderr } = await running.ended;
    expect([code, stdout]).toEqual([1, expect.stringMatching(/credit +STOPPED +rows=50/)]);

    expect((await app.cli(resumeCommand(stderr))).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('quits on a second signal, and can be resumed', async () => {
    const app = await createCreditApp({});
    const account = await app.block(45);
    const running = app.start(RUN);
    await account.met();
    await until(() => running.hasEnded || !running.kill('SIGINT'), { intervalMs: 100 });
    const { code, stderr } = await running.ended;
    expect(code).toBe(130);

    await account.release();
    expect((await app.cli(resumeCommand(stderr))).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('prints what a database says as text, never as terminal commands', async () => {
    const app = await createApp({
      database: 'postgres',
      files: withFiles('close', { pipeline: [update('one', "select (chr(27) || '[2J')::int")] }),
    });
    expect((await app.cli('job run close')).stdout).toContain('"\uFFFD[2J"');
  });
});

describeOn('postgres', 'job cancel', () => {
  test('reaches a run in another process, and exits 2 once that has ended', async () => {
    const app = await createCreditApp({});
    const account = await app.block(45);
    const running = app.start(RUN);
    await account.met();
    const [{ id }] = await app.history();
    expect(await app.cli(`job cancel ${id}`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(`^Cancel requested for execution ${id}`),
    });
    await account.release();
    expect(await running.ended).toMatchObject({ code: 1, stdout: expect.stringContaining('credit STOPPED') });
    expect(await app.cli(`job cancel ${id}`)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^TQL-BATCH-4042/),
    });
  });
});

describeOn('postgres', 'a request that cannot run', () => {
  test.each([
    ['job run credt', /^Unknown job 'credt'. Did you mean 'credit'\?/],
    [`job rerun ${NO_SUCH_ID}`, /^Unknown execution '0{8}-/],
    ["job show it's", /^Unknown execution 'it's'/],
    [`job cancel ${NO_SUCH_ID}`, /^Unknown execution/],
    ['job run credit --business-date 2027-02-30', /^TQL-BATCH-4041: .*'2027-02-30'/],
    ['job run credit --param unit', /name=value/],
    ['job run', /missing required argument 'jobId'/],
    ['job launch credit', /unknown command 'launch'/],
  ])('exits 2 with one message, and records nothing: %s', async (command, message) => {
    const app = await createCreditApp({ accounts: 1 });
    const { code, stdout, stderr } = await app.cli(command);
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/\n\s+at /);
    expect(await app.history()).toEqual([]);
  });
});
