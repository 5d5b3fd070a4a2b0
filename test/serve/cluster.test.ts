import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createApp, describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { update, withFiles } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, loggingJob, serve } from '../support/serving.ts';

const EVERY_SECOND = { trigger: { schedule: { cron: '* * * * * ?' } } };
const seconds = (column) => `extract(epoch from ${column})::bigint`;

describeOn('postgres', 'three nodes', () => {
  test('start each firing exactly once for a minute, while one after another is killed and restarted', async () => {
    const pipeline = [
      update('work', 'insert into log (job) select /* batch.executionId */ null from pg_sleep(0.3), gate'),
    ];
    const app = await createScheduledApp(
      { tick: { ...EVERY_SECOND, pipeline } },
      { sql: 'create table gate as select 1' },
    );
    const nodes = await Promise.all([0, 1, 2].map(() => serve(app)));

    const stranded = [];
    for (let round = 0, endsAt = performance.now() + 60_000; performance.now() < endsAt; round++) {
      // Every other kill is aimed at the node that is in the middle of a run.
      const gate = round % 2 === 0 ? await holdLock(app.url, 'lock table gate') : undefined;
      const backend = await gate?.met();
      const [id, pid] = gate
        ? (
            await app.query(`select execution_id, split_part(owner_process, ' ', 1) from tql_job_execution, pg_stat_activity
            where pid = ${backend} and application_name = 'daybook ' || execution_id`)
          )[0]
        : [undefined, nodes[round % 3].pid];
      const victim = nodes.findIndex((node) => node.pid === Number(pid));
      nodes[victim].kill('SIGKILL');
      await nodes[victim].ended;
      await gate?.release();
      if (id) stranded.push(id);
      nodes[victim] = await serve(app);
      await sleep(2000 + round * 137);
    }
    for (const node of nodes) node.kill('SIGTERM');
    expect((await Promise.all(nodes.map(({ ended }) => ended))).map(({ code }) => code)).toEqual([0, 0, 0]);

    const fireTimes = (await app.query(`select ${seconds('fire_time')} from tql_job_execution order by 1`))
      .flat()
      .map(Number);
    expect(fireTimes.length).toBeGreaterThanOrEqual(60);
    expect(fireTimes).toEqual(fireTimes.map((_, i) => fireTimes[0] + i));

    const unfinished = await app.query(`select execution_id, status, left(exit_message, 14) from tql_job_execution
      where status in ('RUNNING', 'FAILED')`);
    expect(stranded.length).toBeGreaterThan(0);
    expect(unfinished.map(([id]) => id)).toEqual(expect.arrayContaining(stranded));
    expect(new Set(unfinished.map(([, status, code]) => `${status} ${code}`))).toEqual(
      new Set(['FAILED TQL-BATCH-4212']),
    );
    const worked = (await app.query('select job from log')).flat();
    expect(new Set(worked).size).toBe(worked.length);
    expect(worked.filter((id) => stranded.includes(id))).toEqual([]);
  });
});

describeOn(['postgres', 'pooler'], 'nodes that boot together on an empty database', (database) => {
  test('all serve, and make the tables and apply the migration once', async () => {
    const app = await createApp({
      database,
      files: {
        ...loggingJob('tick', EVERY_SECOND),
        'db/migration/V1__log.sql': "create table log (job text, day date); insert into log values ('seed')",
      },
    });
    const nodes = await Promise.all(Array.from({ length: 5 }, () => serve(app)));
    await until(async () => (await app.value("select count(*) from log where job = 'tick'")) >= 2);
    expect(await Promise.all(nodes.map((node) => node.health()))).toEqual(Array(5).fill('200 UP'));
    expect(await app.value("select count(*) from log where job = 'seed'")).toBe('1');
    expect(nodes.flatMap((node) => node.logs()).filter(({ level }) => level > 30)).toEqual([]);
  });
});

describeOn('postgres', 'a node in another default time zone', () => {
  test('is refused while one is serving, and accepted once that is gone', async () => {
    const app = await createApp({
      database: 'postgres',
      files: withFiles('idle', { pipeline: [update('one', 'select 1')] }),
    });
    const [first, alias] = await Promise.all(
      ['Asia/Kolkata', 'Asia/Calcutta'].map((TZ) => serve(app, { env: { TZ } })),
    );
    expect(await app.cli('serve --port 0', { env: { TZ: 'Europe/Paris' } })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^TQL-BATCH-7010: .*Europe\/Paris.*tesseraql\.batch\.timezone/),
    });

    first.kill('SIGKILL');
    alias.kill('SIGTERM');
    await Promise.all([first.ended, alias.ended]);
    expect(await (await serve(app, { env: { TZ: 'Europe/Paris' } })).health()).toBe('200 UP');
  });
});
