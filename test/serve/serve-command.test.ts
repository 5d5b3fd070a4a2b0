import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { createApp, DATE, describeOn } from '../support/app.ts';
import { createCreditApp, RUN } from '../support/credit-app.ts';
import { queryServer } from '../support/databases.ts';
import { startNode, until } from '../support/processes.ts';
import { startPostgres } from '../support/servers/postgres.ts';
import { createScheduledApp, loggingJob, serve, setClock } from '../support/serving.ts';

const EVERY_SECOND = { trigger: { schedule: { cron: '* * * * * ?' } } };
const said = (node, pattern) => until(() => node.logs().find(({ msg }) => pattern.test(msg)));

const failures = (node) => node.logs().filter(({ msg }) => /FAILED|4212/.test(msg));
const REAPED = {
  level: 50,
  app: 'ledger',
  jobId: 'credit',
  status: 'FAILED',
  msg: expect.stringContaining('TQL-BATCH-4212'),
};

/** An app with a RUNNING execution whose process has been killed. */
async function withDeadRun() {
  const app = await createCreditApp({});
  const account = await app.block(45);
  const owner = app.start(RUN);
  await account.met();
  owner.kill('SIGKILL');
  await owner.ended;
  await account.release();
  return { app, executionId: await app.value('select execution_id from tql_job_execution') };
}

describeOn('postgres', 'a command other than serve', () => {
  test('says once on stderr that it has reaped a run', async () => {
    const { app, executionId } = await withDeadRun();
    expect((await app.cli('job history')).stderr).toMatch(
      new RegExp(`^Execution ${executionId} of credit for ${DATE} is now FAILED: TQL-BATCH-4212.*\n$`),
    );
  });
});

describeOn(['postgres', 'embedded'], 'daybook serve', (database) => {
  test('migrates, fires, logs JSON, answers health checks, and exits 0 on SIGTERM', async () => {
    const app = await createApp({
      database,
      config: { http: { basePath: '/batch/' } },
      files: {
        ...loggingJob('tick', EVERY_SECOND),
        'db/migration/V1__log.sql': 'create table log (job text, day date)',
      },
    });
    const node = await serve(app);
    expect(node.logs().find(({ url }) => url).url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/batch$/);
    expect(await said(node, /COMPLETED/)).toMatchObject({
      app: 'ledger',
      jobId: 'tick',
      status: 'COMPLETED',
      executionId: expect.any(String),
    });
    for (const path of ['', '/live', '/ready']) expect(await node.health(`/_tesseraql/health${path}`)).toBe('200 UP');
    expect((await app.cli('job history --json')).stdout).toContain('"triggerType": "schedule"');
    node.kill('SIGTERM');
    expect(await node.ended).toMatchObject({ code: 0, stderr: '' });
  });

  test('as engine.start() leaves no handle open once stopped', async () => {
    const app = await createScheduledApp({ tick: EVERY_SECOND }, { database });
    app.write({
      'host.mjs': `import { createEngine, nextFirings } from '${new URL('../../dist/engine/index.js', import.meta.url)}';
        const engine = await createEngine({ app: '.', logger: { info() {}, warn() {} } });
        await Promise.all([engine.start(), engine.start()]);
        await new Promise((resolve) => engine.transitions$.subscribe(({ to }) => to === 'COMPLETED' && resolve()));
        await engine.stop();
        console.log(await engine.start().catch(({ code }) => code), nextFirings('0 2 * * 1', { timezone: 'UTC', after: new Date(0), count: 1 }));`,
    });
    expect(await startNode(['host.mjs'], { cwd: app.folder }).ended).toMatchObject({
      code: 0,
      stdout: 'TQL-BATCH-7008 [ 1970-01-05T02:00:00.000Z ]\n',
      stderr: '',
    });
  });
});

describeOn('postgres', 'daybook serve', () => {
  test('serves several apps, which do not contend for a job of the same name', async () => {
    const app = await createScheduledApp({ tick: EVERY_SECOND });
    const other = await createApp({
      database: app,
      config: { app: { name: 'other' } },
      files: loggingJob('tick', EVERY_SECOND),
    });
    await serve(app, { args: ['--app', '.', '--app', other.folder] });
    await until(() =>
      app.value('select fire_time from tql_job_execution group by 1 having count(distinct app_name) = 2'),
    );
    expect(await app.cli('serve --port 0 --app . --app .')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("called 'ledger'"),
    });
  });

  test('logs a broken schedule, raises an alert, and runs the other jobs', async () => {
    const app = await createScheduledApp({
      tick: EVERY_SECOND,
      never: { trigger: { schedule: { cron: '0 0 2 30 2 ?' } } },
    });
    const node = await serve(app);
    await said(node, /^TQL-OPS-7001: TQL-YAML-1054: This cron can never fire.*batch\/never.yml/);
    await said(node, /tick COMPLETED/);
    expect(await node.health()).toBe('200 WARN');
  });

  test('drains on SIGTERM: not ready, stopped at a checkpoint, and an alert that says how to resume', async () => {
    const app = await createCreditApp({
      document: { trigger: { schedule: { cron: '0 0 2 * * ?', timezone: 'UTC' } } },
    });
    await setClock(app, '2031-03-04 01:00Z');
    const node = await serve(app);
    const account = await app.block(45);
    await setClock(app, '2031-03-04 02:00Z');
    await account.met();
    node.kill('SIGTERM');
    await said(node, /^Draining/);
    expect([await node.health(), await node.health('/_tesseraql/health/live')]).toEqual(['503 DOWN', '200 UP']);
    await account.release();
    expect((await node.ended).code).toBe(0);
    expect(await app.balances()).toEqual({ 0: 50, 1: 50 });

    const [, command] = /To resume: daybook (.*)/.exec(await app.value('select message from tql_alert'));
    expect((await app.cli(command)).code).toBe(0);
    expect(await app.balances()).toEqual({ 1: 100 });
  });

  test('tells caught-up runs apart by their business dates, in its log and in their alerts', async () => {
    const app = await createScheduledApp(
      { close: { trigger: { schedule: { cron: '0 0 2 * * ?', catchUp: 'all' } } } },
      { clock: '2031-03-03 20:00Z', sql: 'alter table log add check (day is null)' },
    );
    await (await app.node()).stop();
    await setClock(app, '2031-03-05 12:00Z');
    const node = await serve(app);
    await said(node, /close FAILED for 2031-03-05/);
    const records = node.logs().filter(({ executionId }) => executionId);
    expect(records.map(({ businessDate, status }) => `${businessDate} ${status}`)).toEqual([
      '2031-03-04 RUNNING',
      '2031-03-04 FAILED',
      '2031-03-05 RUNNING',
      '2031-03-05 FAILED',
    ]);
    const alerts = await app.query(
      "select message, payload from tql_alert where code = 'TQL-OPS-7003' order by raised_at",
    );
    expect(alerts.map(([message, payload]) => [message, JSON.parse(payload).businessDate])).toEqual(
      ['2031-03-04', '2031-03-05'].map((date) => [expect.stringContaining(`of close for ${date} failed`), date]),
    );
  });

  test('logs a run that it reaps once, as a record of that run', async () => {
    const { app, executionId } = await withDeadRun();
    const node = await serve(app);
    await said(node, /FAILED/);
    node.kill('SIGTERM');
    await node.ended;
    expect(failures(node)).toMatchObject([{ ...REAPED, executionId, businessDate: DATE }]);
  });

  test('logs a run that its shutdown cuts off once, as a record of that run', async () => {
    const app = await createCreditApp({
      config: { shutdown: { timeout: '100ms' } },
      document: { trigger: { schedule: { cron: '0 0 2 * * ?', timezone: 'UTC' } } },
    });
    await setClock(app, '2031-03-04 01:00Z');
    const node = await serve(app);
    const account = await app.block(45);
    await setClock(app, '2031-03-04 02:00Z');
    await account.met();
    node.kill('SIGTERM');
    await node.ended;
    const executionId = await app.value('select execution_id from tql_job_execution');
    expect(failures(node)).toMatchObject([{ ...REAPED, executionId, businessDate: '2031-03-04' }]);
  });

  test('rides out a crash of its database, and loses no firing', async () => {
    const server = await startPostgres();
    onTestFinished(server.remove);
    const database = { url: server.url, query: (text) => queryServer(server.url, text) };
    const app = await createScheduledApp({ tick: EVERY_SECOND }, { database });
    const node = await serve(app);
    await said(node, /COMPLETED/);
    await server.crash();
    await said(node, /database is away/);
    await until(async () => (await node.health()) === '503 DOWN');
    await server.start();
    await said(node, /database is back/);
    await until(async () => (await node.health()) === '200 UP');
    await until(() =>
      app.value(
        "select 1 from tql_job_execution where status = 'COMPLETED' and fire_time > pg_postmaster_start_time()",
      ),
    );

    const [[count, distinct, span]] = await app.query(`select count(*), count(distinct fire_time),
      extract(epoch from max(fire_time) - min(fire_time))::int + 1 from tql_job_execution`);
    expect([count, distinct]).toEqual([span, span]);
  });

  test('exits 2, having fired nothing, when its port is taken', async () => {
    const taken = createServer().listen(0, '127.0.0.1');
    await once(taken, 'listening');
    onTestFinished(() => taken.close());
    const app = await createScheduledApp(
      { tick: EVERY_SECOND },
      { rootConfig: { server: { port: taken.address().port } } },
    );
    expect(await app.cli('serve')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^TQL-APP-7004: .*EADDRINUSE.*\n$/),
    });
    expect(await app.ran()).toEqual([]);
  });
});
