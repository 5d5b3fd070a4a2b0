import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { queryServer } from '../support/databases.ts';
import { startProxy } from '../support/proxy.ts';
import { job, timedCli, writeApp } from './bench-app.ts';
import { check, percentile, whole } from './measure.ts';
import { startNode } from './servers.ts';

const [JOBS, FEW_JOBS, BURST, SPREAD, PER_SECOND] = [1000, 10, 200, 200, 5];
const IDLE_MS = 60_000;

/** Jobs with a table-backed calendar and an SLA each. `fireMsOf` gives a job's daily time. */
function writeJobs(folder, url, name, count, fireMsOf) {
  const jobs = Array.from({ length: count }, (_, i) => {
    const at = new Date(fireMsOf(i));
    const schedule = {
      cron: `${at.getUTCSeconds()} ${at.getUTCMinutes()} ${at.getUTCHours()} * * ?`,
      timezone: 'UTC',
      calendar: 'open',
    };
    const sla = { completeBy: '23:59', dayOffset: 1, runningLongerThan: '1h' };
    const pipeline = [{ id: 'note', sql: { file: 'note.sql', mode: 'update' } }];
    return [`batch/job${i}.yml`, job(`job${i}`, { trigger: { schedule }, sla, pipeline })];
  });
  const open = { weekend: [], holidays: { source: { table: 'holiday', date: 'day' } } };
  const files = {
    ...Object.fromEntries(jobs),
    'batch/note.sql': "insert into note values (/* batch.executionId */ 'x', clock_timestamp())",
    'calendars/open.yml': { version: 'tesseraql/v1', calendars: { open } },
  };
  writeApp(folder, url, files, name);
}

/** A minute of a node with nothing due, which takes in one of each of its sweeps. */
async function idle(folder, url, name, count) {
  const cleanUps = [];
  const proxy = await startProxy(url, (cleanUp) => cleanUps.push(cleanUp));
  writeJobs(folder, proxy.url, name, count, () => Date.now() + 6 * 3_600_000);
  const node = await startNode(folder);
  await sleep(15_000);
  let queries = 0;
  proxy.decide = () => void queries++;
  const before = await node.cpuMs();
  await sleep(IDLE_MS);
  const measured = { queries, share: ((await node.cpuMs()) - before) / IDLE_MS };
  await node.stop();
  for (const cleanUp of cleanUps) cleanUp();
  return measured;
}

/** Milliseconds from each firing's time to its execution's start, and to its job's SQL. */
async function lateness(folder, url) {
  const firstMs = Date.now() + 15_000;
  const burstMs = firstMs + (SPREAD / PER_SECOND + 2) * 1000;
  const fireMsOf = (i) =>
    i < SPREAD ? firstMs + Math.floor(i / PER_SECOND) * 1000 : i < SPREAD + BURST ? burstMs : firstMs + 6 * 3_600_000;
  writeJobs(folder, url, 'bench', JOBS, fireMsOf);
  await queryServer(url, 'truncate note; checkpoint');
  const node = await startNode(folder);
  await sleep(burstMs + 8000 - Date.now());
  await node.stop();

  const late = (instant) => `extract(epoch from ${instant} - fire_time) * 1000`;
  const rows = await queryServer(
    url,
    `select ${late('start_time')}, ${late('at')} from note join tql_job_execution using (execution_id)
    where status = 'COMPLETED' order by fire_time`,
  );
  assert.equal(rows.length, SPREAD + BURST);
  const columns = (some) => [0, 1].map((column) => some.map((row) => Number(row[column])));
  return { spread: columns(rows.slice(0, SPREAD)), burst: columns(rows.slice(SPREAD)) };
}

function history(count) {
  return `insert into tql_job_execution (execution_id, app_name, job_id, tenant_id, run_number, business_date, params, trigger_type,
      lineage_id, datasource, status, transition_count, start_time, end_time, owner_node, owner_process, heartbeat_at, liveness_window_ms)
    select id, 'bench', 'job' || n % ${JOBS}, '*', 0, at, '["map",[]]', 'schedule', id, 'main',
      case when n % 97 = 0 then 'FAILED' else 'COMPLETED' end, 3, at, at, 'old', 'old', at, 300000
    from generate_series(1, ${count}) n, lateral (select md5(n::text)::uuid::text as id, now() - (1 + n / ${JOBS}) * interval '1 day' as at) made`;
}

export async function benchSchedules({ url, folder }) {
  await queryServer(
    url,
    'create table note (execution_id varchar(36), at timestamptz); create table holiday (day date)',
  );
  writeApp(folder, url, {});
  await timedCli('job', 'history', '--app', folder);
  for (const executions of [0, 1_000_000]) {
    await queryServer(url, history(executions));
    await queryServer(url, 'vacuum analyze');
    const [many, few] = await Promise.all([
      idle(join(folder, 'many'), url, 'bench', JOBS),
      idle(join(folder, 'few'), url, 'few', FEW_JOBS),
    ]);
    const { spread, burst } = await lateness(join(folder, 'many'), url);

    console.log(`\nOne node, ${whole(JOBS)} jobs, ${whole(executions)} executions in history`);
    const [[start, sql], [lastStart, lastSql]] = [
      spread.map((ms) => percentile(ms, 0.99)),
      burst.map((ms) => Math.max(...ms)),
    ];
    check(
      `a firing starts, p99 (its SQL runs after ${whole(sql)} ms)`,
      `${whole(start)} ms`,
      'within 100 ms',
      start <= 100,
    );
    check(
      `the last of ${BURST} due together starts (SQL: ${whole(lastSql)} ms)`,
      `${whole(lastStart)} ms`,
      'within 2 s',
      lastStart <= 2000,
    );
    check('idle, share of a core', `${(100 * many.share).toFixed(2)}%`, 'under 1%', many.share < 0.01);
    // A tick of each of the two one-second duties may fall either side of the minute.
    check(
      `idle, queries a minute (${few.queries} with ${FEW_JOBS} jobs)`,
      String(many.queries),
      'no more',
      many.queries <= few.queries + 2,
    );
  }
}
