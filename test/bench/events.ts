import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { queryServer } from '../support/databases.ts';
import { daybook, graphileWorker, pgBoss, publishing } from './event-contenders.ts';
import { check, median, percentile, whole } from './measure.ts';

const [BACKLOG, HOT_KEYS, ROUNDS] = [50_000, 100, 3];
const MILLION = 1_000_000;
const [LATENCY_ROUNDS, LATENCY_SAMPLES] = [5, 100];

// A trigger tells of a row once it has committed, so that one method times all contenders.
const projection = (
  watched,
) => `drop table if exists projection; create table projection (id text primary key, total numeric);
  create or replace function tell() returns trigger language plpgsql as $$ begin notify applied; return null; end $$;
  ${watched ? 'create trigger tell after insert on projection for each row execute function tell()' : ''}`;

/** Daybook applies in order, so a message's row shows that all before it are applied. */
async function untilTotal(observer, total, keys) {
  const isThere = {
    name: 'there',
    text: 'select from projection where id = $1 and total >= $2',
    values: [`o${total % keys}`, total],
  };
  while ((await observer.query(isThere)).rowCount === 0) await sleep(5);
}

/** Messages a second, from a cold start until the last is applied. */
async function drainRate({ sql, observer }, contender, keys, isOurs) {
  await sql(projection(false));
  await contender.load(BACKLOG, keys);
  await sql('analyze; checkpoint');
  const progress = new EventEmitter();
  let applied = 0;
  const allApplied = isOurs ? untilTotal(observer, BACKLOG, keys) : once(progress, 'done');
  const startedAt = performance.now();
  const running = await contender.start((count) => {
    applied += count;
    if (applied === BACKLOG) progress.emit('done');
  });
  await allApplied;
  const rate = BACKLOG / ((performance.now() - startedAt) / 1000);
  await running.stop();
  assert.deepEqual(await sql('select count(*) from projection'), [[String(Math.min(keys, BACKLOG))]]);
  return rate;
}

async function benchBacklogs(setting, contenders) {
  for (const [title, keys] of [
    ['unique keys', Number.MAX_SAFE_INTEGER],
    [`${HOT_KEYS} hot keys`, HOT_KEYS],
  ]) {
    const rates = new Map(Object.keys(contenders).map((name) => [name, []]));
    for (let round = 0; round < ROUNDS; round++)
      for (const [name, contender] of Object.entries(contenders))
        rates.get(name).push(await drainRate(setting, contender, keys, name === 'Daybook'));
    console.log(`\nA backlog of ${whole(BACKLOG)} messages with ${title}, messages a second`);
    for (const [name, measured] of rates)
      console.log(`         ${name.padEnd(58)} ${whole(median(measured)).padStart(9)}`);
    const [ours, ...peers] = [...rates.values()].map(median);
    const ratio = ours / Math.max(...peers);
    check('against the faster peer', `${ratio.toFixed(2)}×`, '4×', ratio >= 4);
  }
}

async function benchLatency({ sql, observer }, contenders) {
  await sql(projection(true));
  await observer.query('listen applied');
  const waits = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  let total = 0;
  for (let round = 0; round < LATENCY_ROUNDS; round++) {
    for (const [name, contender] of Object.entries(contenders)) {
      await contender.load(0, 1);
      const running = await contender.start(() => {});
      // The first of each round open connections.
      for (let sample = -10; sample < LATENCY_SAMPLES; sample++) {
        await sleep(25);
        const startedAt = performance.now();
        await Promise.all([once(observer, 'notification'), running.publish({ id: `o${++total}`, total })]);
        if (sample >= 0) waits[name].push(performance.now() - startedAt);
      }
      await running.stop();
    }
  }
  console.log('\nFrom publishing to the committed row, on an idle system');
  for (const [name, ms] of Object.entries(waits))
    console.log(
      `         ${name.padEnd(40)} p50 ${median(ms).toFixed(2)} ms, p99 ${percentile(ms, 0.99).toFixed(2)} ms`,
    );
  const [ours, peer] = Object.values(waits).map(median);
  check('p50 against graphile-worker', `${(ours / peer).toFixed(2)}×`, 'within 1.25×', ours <= 1.25 * peer);
}

/** The same number of messages, from a cold start: alone, at the front of a million, and after a million. */
async function benchGrowth({ sql, observer }, ours) {
  const keys = Number.MAX_SAFE_INTEGER;
  let published = 0;
  async function rateOfNext(waiting) {
    const from = published;
    published += waiting;
    await sql(`set search_path = daybook; ${publishing(from + 1, published, keys)}`);
    // Only the queue is to grow, and not the table that the messages write.
    await sql('truncate projection; checkpoint');
    const startedAt = performance.now();
    const running = await ours.start();
    await untilTotal(observer, from + BACKLOG, keys);
    const rate = BACKLOG / ((performance.now() - startedAt) / 1000);
    await untilTotal(observer, published, keys);
    await running.stop();
    return rate;
  }
  const rates = { small: [], waiting: [], consumed: [] };
  await sql(projection(false));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, waiting] of [
      ['small', BACKLOG],
      ['waiting', MILLION],
    ]) {
      await ours.load(0, keys);
      published = 0;
      rates[name].push(await rateOfNext(waiting));
    }
    rates.consumed.push(await rateOfNext(BACKLOG));
  }
  const small = median(rates.small);
  console.log(`\nDraining ${whole(BACKLOG)} messages, against ${whole(small)} a second with small tables`);
  for (const name of ['waiting', 'consumed']) {
    const share = median(rates[name]) / small;
    check(`with a million ${name}`, `${share.toFixed(2)}×`, 'within 20%', share >= 0.8);
  }
}

function suite(measure) {
  return async ({ url, folder }) => {
    const sql = (text) => queryServer(url, text);
    const observer = new pg.Client(url);
    await observer.connect();
    await measure({ sql, observer, url }, daybook(url, sql, folder)).finally(() => observer.end());
  };
}

export const EVENT_SUITES = {
  backlog: suite((setting, ours) => {
    const { url, sql } = setting;
    const peers = {
      'graphile-worker, batching': graphileWorker(url, sql, { isBatching: true }),
      'pg-boss, fetching 500': pgBoss(url, sql),
    };
    return benchBacklogs(setting, { Daybook: ours, ...peers });
  }),
  latency: suite((setting, ours) =>
    benchLatency(setting, {
      Daybook: ours,
      'graphile-worker': graphileWorker(setting.url, setting.sql, { isBatching: false }),
    }),
  ),
  growth: suite(benchGrowth),
};
