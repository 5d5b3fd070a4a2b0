import { job, timedCli, writeApp } from './bench-app.ts';
import { check, median, whole } from './measure.ts';

export async function benchStartUp({ url, folder }) {
  writeApp(folder, url, {
    'batch/one.yml': job('one', { pipeline: [{ id: 'one', sql: { file: 'one.sql' } }] }),
    'batch/one.sql': 'select 1',
  });
  const times = [];
  for (let run = 0; run < 15; run++) times.push((await timedCli('job', 'run', 'one', '--app', folder)).processMs);
  console.log('\nCommand line');
  check('a one-statement job run, whole process', `${whole(median(times))} ms`, 'under 500 ms', median(times) < 500);
}
