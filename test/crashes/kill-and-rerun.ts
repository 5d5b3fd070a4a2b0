import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { createCreditApp, creditStep, RUN, spooledCredit } from '../support/credit-app.ts';
import { until } from '../support/processes.ts';

const ROUNDS = 4;
const PARTITIONS = 3;
const SHARE = 3000;
const ACCOUNTS = SHARE * (ROUNDS + 1);
const BAD = Array.from({ length: ACCOUNTS / 200 }, (_, i) => 200 * i + 77);

const waysWith = (chunk) => [
  { way: 'row by row', pipeline: [creditStep(chunk)] },
  { way: 'skipping bad rows', pipeline: [creditStep({ ...chunk, onError: 'skip' })], bad: BAD },
  { way: 'with batch: true', pipeline: [creditStep({ ...chunk, batch: true })] },
  { way: 'from a spool', pipeline: spooledCredit(chunk) },
];
const WAYS = waysWith({});

const latestId = (app) => app.value('select execution_id from tql_job_execution order by run_number desc limit 1');

const RERUNS = {
  'a plain job run': async () => RUN,
  'job run --resume': async () => `${RUN} --resume`,
  'job rerun': async (app) => `job rerun ${await latestId(app)}`,
  'job rerun --from-failed-step': async (app) => `job rerun ${await latestId(app)} --from-failed-step`,
};

/** For each round, how many rows and then how many milliseconds pass before the kill. */
const momentsOf = (seed) =>
  fc.sample(fc.noBias(fc.tuple(fc.integer({ min: 1, max: SHARE / 3 }), fc.nat(8))), { seed, numRuns: ROUNDS });

/**
 * However late the kill comes, this keeps the job from finishing before the last rerun. It fails the step, with an
 * error that is not skipped, and unlike a trigger it lets the writer be folded.
 */
const buildWall = (query, where) =>
  query(`alter table account drop constraint if exists wall,
    add constraint wall check (case when ${where} then current_setting('no_such_setting' || id) = '' end) not valid`);

/** Starts a command, and on the embedded database waits until that process is the one that serves it. */
async function start(app, command) {
  const folder = join(app.folder, 'work/database/running');
  const locks = () => (existsSync(folder) ? readdirSync(folder) : []);
  const before = locks();
  const running = app.start(command);
  if (!app.url) await until(() => running.hasEnded || locks().some((lock) => !before.includes(lock)));
  return running;
}

async function finish(app, query, rerun, bad) {
  await query('alter table account drop constraint wall');
  const last = await app.cli(`${await RERUNS[rerun](app)} --json`);
  expect(last.code, last.stdout + last.stderr).toBe(0);
  expect(await app.balances()).toEqual({ 1: ACCOUNTS - bad.length, ...(bad.length > 0 && { 0: bad.length }) });
  expect(JSON.parse(last.stdout).steps.at(-1)).toMatchObject({
    affectedRows: ACCOUNTS - bad.length,
    skippedRows: bad.length,
  });
  expect((await query('select row_key from tql_job_skips order by partition_number, row_position')).flat()).toEqual(
    bad.map(String),
  );
  expect(await query('select * from tql_job_checkpoint')).toEqual([]);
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

  await app.freeze(...bad);
  let killedMidway = 0;
  let done = 0;
  for (const [round, [rows, delayMs]] of momentsOf(seed).entries()) {
    const wall = SHARE * (round + 1) + 1;
    await buildWall(query, `id = ${wall}`);
    const running = await start(app, round === 0 ? RUN : await RERUNS[rerun](app));
    await until(async () => running.hasEnded || (await credited()) >= done + rows, { intervalMs: 1 });
    await sleep(delayMs);
    running.kill('SIGKILL');
    const { signal } = await running.ended;
    done = await credited();
    if (signal === 'SIGKILL' && done < wall - 1) killedMidway += 1;
  }
  expect(killedMidway).toBeGreaterThan(0);
  await finish(app, query, rerun, bad);
}

/** As `killAndRerun`, for a chunk whose ranges each stand somewhere else when the kill comes. */
export async function killPartitionsAndRerun({ database, pipeline, bad = [], rerun, seed }) {
  const app = await createCreditApp({ database, accounts: ACCOUNTS, document: { pipeline } });
  const credited = async () => Number(await app.value('select count(*) from account where balance > 0'));

  await app.freeze(...bad);
  let killedMidway = 0;
  for (const [round, [rows, delayMs]] of momentsOf(seed).entries()) {
    // Each range has a wall of its own.
    await buildWall(app.query, `id % ${ACCOUNTS / PARTITIONS} = ${(SHARE / PARTITIONS) * (round + 1) + 1}`);
    const done = await credited();
    const running = await start(app, round === 0 ? RUN : await RERUNS[rerun](app));
    await until(async () => running.hasEnded || (await credited()) >= done + rows, { intervalMs: 1 });
    await sleep(delayMs);
    running.kill('SIGKILL');
    const { signal } = await running.ended;
    if (signal === 'SIGKILL' && (await credited()) < SHARE * (round + 1) - bad.length) killedMidway += 1;
  }
  expect(killedMidway).toBeGreaterThan(0);
  expect(await app.value('select max(partition_number) from tql_job_checkpoint')).toBe(String(PARTITIONS));
  await finish(app, app.query, rerun, bad);
}

/** Every way of writing in partitions, each with another rerun. */
export const partitionedReruns = waysWith({ partitions: PARTITIONS }).map((way, i) => ({
  ...way,
  rerun: Object.keys(RERUNS)[i],
  seed: 100 + i,
}));

/** Every way of writing with a plain `job run` as the rerun. */
export const plainReruns = WAYS.map((way, seed) => ({ ...way, rerun: 'a plain job run', seed }));

/** Every way of writing, each with another rerun. */
export const mixedReruns = (offset) =>
  WAYS.map((way, i) => ({ ...way, rerun: Object.keys(RERUNS)[(i + offset) % 4], seed: 10 * offset + i }));
