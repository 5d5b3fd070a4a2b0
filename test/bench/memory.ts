import assert from 'node:assert/strict';
import { queryServer } from '../support/databases.ts';
import { job, runJob, writeApp } from './bench-app.ts';
import { chunkStep, createTables, sqlFiles, WORKLOADS } from './chunk-workloads.ts';
import { check, whole } from './measure.ts';

const SIZES = [500_000, 5_000_000];

const PIPELINES = {
  default: [chunkStep()],
  spooled: [
    { id: 'extract', sql: { file: 'extract.sql', mode: 'query-spool', timeoutSeconds: 0 } },
    chunkStep({ reader: { spool: 'steps.extract.spool' }, batch: true }),
  ],
};

export async function benchMemory({ url, folder }) {
  const jobs = Object.entries(PIPELINES).map(([id, pipeline]) => [`batch/${id}.yml`, job(id, { pipeline })]);
  writeApp(folder, url, {
    ...sqlFiles(WORKLOADS.upsert),
    ...Object.fromEntries(jobs),
    'batch/extract.sql': 'select * from source order by id',
  });
  const peaks = { default: [], spooled: [] };
  for (const rows of SIZES) {
    await queryServer(url, createTables(WORKLOADS.upsert, rows));
    for (const id of Object.keys(PIPELINES)) {
      await queryServer(url, 'truncate target');
      peaks[id].push((await runJob(folder, id)).peakMB);
      assert.deepEqual(await queryServer(url, 'select count(*) from target'), [[String(rows)]]);
    }
  }

  console.log('\nPeak memory of the whole process');
  for (const [id, [small, large]] of Object.entries(peaks)) {
    check(`${id} chunk, ${whole(SIZES[1])} rows`, `${whole(large)} MB`, 'under 200 MB', large < 200);
    check(
      `  against ${whole(small)} MB at ${whole(SIZES[0])} rows`,
      `${(large / small).toFixed(2)}×`,
      'within 20%',
      large <= 1.2 * small,
    );
  }
}
