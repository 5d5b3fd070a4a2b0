import assert from 'node:assert/strict';
import { queryServer } from '../support/databases.ts';
import { runBareProtocol } from './bare-protocol.ts';
import { job, runJob, writeApp } from './bench-app.ts';
import { chunkStep, createTables, sqlFiles, WORKLOADS } from './chunk-workloads.ts';
import { buildJdbcPeer } from './jdbc.ts';
import { check, median, whole } from './measure.ts';

const ROUNDS = 5;
// A contender sits out the later rounds once it has had this long.
const PATIENCE_MS = 15_000;

const IS_GOOD = 'id % 10000 <> 4321';

// The last of each is its ceiling, where it has one.
const TARGETS = [
  ['Daybook', 'JDBC row by row', 4, 'Bare protocol'],
  ['Daybook', 'JDBC batch', 1],
  ['Daybook, onError: skip', 'JDBC with savepoints', 8, 'Bare protocol, good rows only'],
  ['Daybook, batch: true', 'JDBC batch', 2],
];

function contenders(url, folder, jdbc, { writers }) {
  const bare = (condition) => () =>
    runBareProtocol(url, { reader: `select * from source where ${condition} order by id`, writers });
  const peer = (mode, settings) => () => jdbc({ reader: 'select * from source order by id', writers }, mode, settings);
  return [
    { name: 'JDBC row by row', run: peer('row') },
    { name: 'JDBC with savepoints', run: peer('savepoint'), hasBadRows: true },
    { name: 'JDBC batch', run: peer('batch') },
    { name: 'JDBC batch, reWriteBatchedInserts', run: peer('batch', '&reWriteBatchedInserts=true') },
    { name: 'Bare protocol', run: bare('true') },
    { name: 'Bare protocol, good rows only', run: bare(IS_GOOD), hasBadRows: true },
    { name: 'Daybook', run: () => runJob(folder, 'default') },
    { name: 'Daybook, onError: skip', run: () => runJob(folder, 'skip'), hasBadRows: true },
    { name: 'Daybook, batch: true', run: () => runJob(folder, 'batch') },
  ].map((contender) => ({ ...contender, runs: [] }));
}

async function resetTarget(query, { isTargetFilled }, hasBadRows) {
  await query(`alter table target drop constraint if exists bad; truncate target;
    ${isTargetFilled ? 'insert into target select * from source;' : ''}
    ${hasBadRows ? `alter table target add constraint bad check (${IS_GOOD}) not valid` : ''}`);
  if (isTargetFilled) await query('vacuum analyze target');
  await query('checkpoint');
}

/** Where round trips are quick, even the ceiling is short of the target. That is said, and 90% of it has to be reached. */
function checkRatio(rates, [ours, theirs, target, ceiling]) {
  const [ratio, reachable] = [ours, ceiling].map((name) => rates.get(name) / rates.get(theirs));
  const isOutOfReach = ratio < target && reachable < target;
  const goal = isOutOfReach
    ? `${target}× NOT REACHED; 90% of this machine's ceiling, ${reachable.toFixed(2)}×`
    : `${target}×`;
  check(`${ours} against ${theirs}`, `${ratio.toFixed(2)}×`, goal, ratio >= (isOutOfReach ? 0.9 * reachable : target));
}

export async function benchChunks({ url, folder, rows, workloads }) {
  const query = (text) => queryServer(url, text);
  const jdbc = buildJdbcPeer(folder, url);
  for (const [title, workload] of Object.entries(WORKLOADS).filter(([name]) => name.includes(workloads))) {
    await query(createTables(workload, rows));
    await query('vacuum analyze source');
    writeApp(folder, url, {
      ...sqlFiles(workload),
      'batch/default.yml': job('default', { pipeline: [chunkStep()] }),
      'batch/skip.yml': job('skip', { pipeline: [chunkStep({ onError: 'skip', skipLimit: rows })] }),
      'batch/batch.yml': job('batch', { pipeline: [chunkStep({ batch: true })] }),
    });

    const field = contenders(url, folder, jdbc, workload);
    const tables = new Map();
    for (let round = 0; round < ROUNDS; round++) {
      for (const { name, run, runs, hasBadRows } of field) {
        if (runs.reduce((sum, { workMs }) => sum + workMs, 0) > PATIENCE_MS) continue;
        await resetTarget(query, workload, hasBadRows);
        runs.push(await run());
        const [table] = await query('select count(*), sum(hashtext(target::text)) from target');
        if (!tables.has(hasBadRows)) tables.set(hasBadRows, table);
        assert.deepEqual(table, tables.get(hasBadRows), `${name} left another table than JDBC`);
      }
    }

    console.log(`\nChunk: ${title}, ${whole(rows)} rows in slices of 500`);
    const rates = new Map(
      field.map(({ name, runs }) => [name, (1000 * rows) / median(runs.map(({ workMs }) => workMs))]),
    );
    for (const { name, runs } of field) {
      const startUp = whole(median(runs.map(({ processMs, workMs }) => processMs - workMs)));
      console.log(
        `  ${name.padEnd(36)} ${whole(rates.get(name)).padStart(8)} rows/s   start-up ${startUp} ms   runs ${runs.length}`,
      );
    }
    for (const target of TARGETS) checkRatio(rates, target);
  }
}
