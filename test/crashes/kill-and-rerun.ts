import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { createCreditApp, creditStep, RUN, spooledCredit } from '../support/credit-app.ts';
import { until } from '../support/processes.ts';

const ROUNDS = 4;
const SHARE = 3000;
const ACCOUNTS = SHARE * (ROUNDS + 1);
const BAD = Array.from({ length: ACCOUNTS / 200 }, (_, i) => 200 * i + 77);

const WAYS = [
  { way: 'row by row', pipeline: [creditStep()] },
  { way: 'skipping bad rows', pipeline: [creditStep({ onError: 'skip' })], bad: BAD },
  { way: 'with batch: true', pipeline: [creditStep({ batch: true })] },
  { way: 'from a spool', pipeline: spooledCredit() },
];

const RERUNS = {
  'a plain job run': async () => RUN,
  'job run --resume': async () => `${RUN} --resume`,
  'job rerun': async (id) => `job rerun ${await id()}`,
  'job rerun --from-failed-step': async (id) => `job rerun ${await id()} --from-failed-step`,
};

/** Starts a command, and on the embedded database waits until that process is the one that serves it. */
async function start(app, command) {
  const folder = join(app.folder, 'work/database/running');
  const locks = () => (existsSync(folder) ? readdirSync(folder) : []);
  const before = locks();
  const running = app.start(command);
  if (!app.url) await until(() => running.hasEnded || locks().some((lock) => !before.includes(lock)));
  return running;
}

export async function killAndRerun({ database, ledger, pipeline, bad = [], rerun, seed }) {
  const app = await createCreditApp({
    database,
    ledger,
    accounts: ACCOUNTS,
    config: ledger && { datasources: { ledger: { url: ledger.url } } },
    document: { pipeline, ...(ledger && { datasource: 'ledger' }) },
  });
  const { query } = ledger ?? app;
  const credited = async () =>
    Number((await query('select coalesce(max(id), 0) from account where balance > 0'))[0][0]);
  const latestId = () => app.value('select execution_id from tql_job_execution order by run_number desc limit 1');
  const moments = fc.sample(fc.noBias(fc.tuple(fc.integer({ min: 1, max: SHARE / 3 }), fc.nat(8))), {
    seed,
    numRuns: ROUNDS,
  });

  await app.freeze(...bad);
  let killedMidway = 0;
  let done = 0;
  for (const [round, [rows, delayMs]] of moments.entries()) {
    // However late the kill comes, this keeps the job from finishing before the last rerun. It fails the step, with
    // an error that is not skipped, and unlike a trigger it lets the writer be folded.
    const wall = SHARE * (round + 1) + 1;
    await query(`alter table account drop constraint if exists wall,
      add constraint wall check (case when id = ${wall} then current_setting('no_such_setting' || id) = '' end) not valid`);
    const running = await start(app, round === 0 ? RUN : await RERUNS[rerun](latestId));
    await until(async () => running.hasEnded || (await credited()) >= done + rows, { intervalMs: 1 });
    await sleep(delayMs);
    running.kill('SIGKILL');
    const { signal } = await running.ended;
    done = await credited();
    if (signal === 'SIGKILL' && done < wall - 1) killedMidway += 1;
  }
  expect(killedMidway).toBeGreaterThan(0);

  await query('alter table account drop constraint wall');
  const last = await app.cli(`${await RERUNS[rerun](latestId)} --json`);
  expect(last.code, last.stdout + last.stderr).toBe(0);
  expect(await app.balances()).toEqual({ 1: ACCOUNTS - bad.length, ...(bad.length > 0 && { 0: bad.length }) });
  expect(JSON.parse(last.stdout).steps.at(-1)).toMatchObject({
    affectedRows: ACCOUNTS - bad.length,
    skippedRows: bad.length,
  });
  expect((await query('select row_key from tql_job_skips order by row_position')).flat()).toEqual(bad.map(String));
  expect(await query('select * from tql_job_checkpoint')).toEqual([]);
}

/** Every way of writing with a plain `job run` as the rerun. */
export const plainReruns = WAYS.map((way, seed) => ({ ...way, rerun: 'a plain job run', seed }));

/** Every way of writing, each with another rerun. */
export const mixedReruns = (offset) =>
  WAYS.map((way, i) => ({ ...way, rerun: Object.keys(RERUNS)[(i + offset) % 4], seed: 10 * offset + i }));
