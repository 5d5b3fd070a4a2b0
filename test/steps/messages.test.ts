import { expect, test } from 'vitest';
import { createNotifyingApp, telling } from '../notifications/notifying-app.ts';
import { createSchema, DATE, describeOn } from '../support/app.ts';
import { holdLock } from '../support/locks.ts';
import { chunk, query, spool, stepLines, update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';

const ACCOUNTS = `create table account (id int primary key, balance int not null default 0);
  insert into account (id) values (1), (2), (3)`;
const RUN = `job run close --business-date ${DATE} --param n=1`;
const READER = "select id from account where id > cast(coalesce(/* chunk.after */ '0', '0') as int) order by id";
const WRITER = 'update account set balance = balance + 1 where id = /* row.id */ 1';

const WORK = {
  sql: update('work', 'update account set balance = balance + 1'),
  chunk: chunk('work', READER, WRITER, { commitEvery: 2 }),
};

const speaking = (path, notify) => ({
  notify: { channel: 'hook', payload: { n: path }, ...notify },
  publish: { channel: 'events', topic: 'orders', key: 'batch.businessDate', payload: { n: path } },
});

/** An app whose job `close` works on accounts that are on `main`, or on the datasource `books`. */
async function createClosingApp(pipeline, { datasource = 'main', jobs, ...options } = {}) {
  const books = datasource === 'books' ? await createSchema() : undefined;
  const app = await createNotifyingApp({
    jobs: { close: { datasource, pipeline }, ...jobs },
    config: books && { datasources: { books: { url: books.url } } },
    ...options,
  });
  const home = books ?? app;
  await home.query(ACCOUNTS);
  const engine = await app.engine();
  return Object.assign(app, {
    home,
    run: (params, id = 'close') => engine.run(id, { businessDate: DATE, params }),
    rerun: (...args) => engine.rerun(...args),
    balances: async () => (await home.query('select distinct balance from account')).flat(),
    /** The outbox, as `<source> <topic or channel> <payload>`. */
    said: async () =>
      (
        await app.query(
          "select concat_ws(' ', source, coalesce(topic, channel), payload_json) from tql_outbox_event order by outbox_number",
        )
      ).flat(),
  });
}

const both = (n, id = 'work') => [`close.${id} hook {"n":${n}}`, `close.${id} orders {"n":${n}}`];

/** The payload of the last message, which a test uses to look into the context. */
const lastPayload = async (app) =>
  JSON.parse(await app.value('select payload_json from tql_outbox_event order by outbox_number desc'));
const showing = (...paths) => ({
  ...telling({ payload: Object.fromEntries(paths.map((path) => [path, `steps.${path}`])) }),
  id: 'show',
});

describeOn(['postgres', 'embedded'], "a step's messages", (database) => {
  test('follow each kind of work, and see its result', async () => {
    const kinds = [
      [update('update', 'update account set balance = 5'), 'affectedRows', 3],
      [query('query', 'select 1.50 as total'), 'first.total', '1.50'],
      [spool('spool', 'select id from account'), 'rowCount', 3],
      [{ id: 'sequence', sequence: 'invoice' }, 'value', 1],
      [WORK.chunk, 'affectedRows', 3],
      [update('outside', 'vacuum account'), 'affectedRows', 0],
    ];
    // With a recipient, composing asks the database.
    const pipeline = kinds.map(([work, name]) => ({
      ...work,
      ...speaking(`steps.${work.id}.${name}`, { recipient: "'ann'" }),
    }));
    const app = await createClosingApp(pipeline, { database });
    expect(await app.run()).toMatchObject({ status: 'COMPLETED' });
    expect(await app.said()).toEqual(kinds.flatMap(([{ id }, , value]) => both(value, id)));
  });
});

describeOn('postgres', "a step's messages", () => {
  test('leave their results for later steps', async () => {
    const app = await createClosingApp([
      { ...telling(), id: 'sent' },
      { ...telling({ when: 'false' }), id: 'guarded' },
      { ...telling({ recipient: "'bob'" }), id: 'unwanted' },
      { id: 'event', publish: speaking('params.n').publish },
      { ...WORK.sql, ...speaking('params.n') },
      showing(
        ...['sent.eventId', 'event.eventId', 'work.eventId', 'work.notify.eventId', 'work.publish.eventId'],
        ...['sent.affectedRows', 'guarded.eventId', 'guarded.affectedRows', 'unwanted.optedOut', 'work.affectedRows'],
      ),
    ]);
    await app.query("insert into tql_user_preference values ('ledger', '*', 'bob', 'notify.hook.optOut', 'true')");
    const rows = [
      'sent COMPLETED 1',
      'guarded COMPLETED 0',
      'unwanted COMPLETED 0',
      'event COMPLETED 1',
      'work COMPLETED 3',
    ];
    expect(stepLines(await app.run())).toEqual([...rows, 'show COMPLETED 1']);
    const [sent, event, notified, published] = (
      await app.query('select event_id from tql_outbox_event order by outbox_number')
    ).flat();
    expect(Object.values(await lastPayload(app))).toEqual([
      sent,
      event,
      notified,
      notified,
      published,
      1,
      null,
      0,
      true,
      3,
    ]);
  });

  test("reach a consumer, with the run's tenant", async () => {
    const app = await createNotifyingApp({
      consumers: { billing: {} },
      jobs: { close: { perTenant: true, pipeline: [{ id: 'work', ...speaking('params.n') }] } },
      rootConfig: { tenancy: { enabled: true, tenants: ['acme'] } },
    });
    await (await app.node()).run('close', { businessDate: DATE, params: { n: 5 }, tenant: 'acme' });
    await app.untilApplied(1);
    expect(await app.applied()).toEqual([`${DATE}5`]);
    expect(await app.query('select tenant_id from tql_event union all select tenant_id from tql_outbox_event')).toEqual(
      [['acme'], ['acme']],
    );
  });

  test('are not repeated by a run that writes only skipped rows', async () => {
    const work = chunk('work', READER, WRITER, { onError: 'skip' });
    const app = await createClosingApp([{ ...work, ...speaking('steps.work.skipped') }]);
    await app.query('alter table account add constraint frozen check (id <> 2 or balance = 0)');
    const { id, exitMessage } = await app.run();
    expect(exitMessage).toBeNull();
    await app.query('alter table account drop constraint frozen');
    expect((await app.rerun(id, { skippedOnly: true })).status).toBe('COMPLETED');
    expect([await app.balances(), await app.said()]).toEqual([['1'], both(1)]);
  });

  test('are written once when the answer to their commit is lost', async () => {
    const schema = await createSchema();
    const proxy = await startProxy(schema.url);
    const app = await createClosingApp([{ ...WORK.chunk, ...speaking('params.n') }], {
      database: { ...schema, url: proxy.url },
    });
    let losses = 0;
    proxy.decide = (bytes) => (bytes.includes('close.work') && losses++ === 0 ? 'loseAnswer' : undefined);
    expect((await app.run({ n: 1 })).status).toBe('COMPLETED');
    expect([losses > 0, await app.said()]).toEqual([true, both(1)]);
  });

  for (const datasource of ['main', 'books']) {
    test(`are dropped with work that rolls back, even as it commits (${datasource})`, async () => {
      const app = await createClosingApp([{ ...WORK.sql, ...speaking('params.n') }], { datasource });
      await app.home.query(`create table allowed (balance int primary key); insert into allowed values (0);
        alter table account add foreign key (balance) references allowed deferrable initially deferred`);
      expect((await app.run()).status).toBe('FAILED');
      expect([await app.balances(), await app.said()]).toEqual([['0'], []]);
    });

    test(`roll their SQL back if they cannot be composed (${datasource})`, async () => {
      const app = await createClosingApp([{ ...WORK.sql, ...speaking('params.n', { deliverAt: 'params.at' }) }], {
        datasource,
      });
      expect((await app.run({ at: 'soon' })).exitMessage).toMatch(/^TQL-BATCH-5317: .*batch\/close.yml/);
      expect([await app.balances(), await app.said()]).toEqual([['0'], []]);
    });

    test(`leave a chunk finished if they cannot be composed, and follow it on resumption (${datasource})`, async () => {
      const step = { ...WORK.chunk, ...speaking('steps.work.affectedRows', { recipient: "'ann'" }) };
      const app = await createClosingApp([step], { datasource });
      await app.query('alter table tql_user_preference rename to away');
      const failed = await app.run();
      expect([stepLines(failed), await app.said()]).toEqual([['work FAILED 3'], []]);
      await app.query('alter table away rename to tql_user_preference');
      expect((await app.rerun(failed.id)).status).toBe('COMPLETED');
      expect([await app.balances(), await app.said()]).toEqual([['1'], both(3)]);
    });

    test(`withdraw earlier notifications, and count them (${datasource})`, async () => {
      const app = await createClosingApp([{ ...WORK.sql, notify: { cancel: 'params.n' } }, showing('work.withdrawn')], {
        datasource,
        jobs: { tell: { pipeline: [telling({ cancelKey: 'params.n' })] } },
      });
      for (const n of [1, 2, 1]) await app.run({ n }, 'tell');
      await app.run({ n: 1 });
      expect(await app.outbox()).toEqual(['CANCELLED 0', 'PENDING 0', 'CANCELLED 0', 'PENDING 0']);
      expect(await lastPayload(app)).toEqual({ 'work.withdrawn': 2 });
    });
  }
});

/** Kills the job after its step has committed, while it waits to record that. `gate` holds the step up until then. */
async function killBeforeRecord(app, gate) {
  const running = app.start(RUN);
  await gate.met();
  const record = await holdLock(app.url, 'select from tql_job_execution for update');
  await gate.release();
  const backend = await record.met();
  running.kill('SIGKILL');
  await running.ended;
  await app.query(`select pg_terminate_backend(${backend}, 10000)`);
  await record.release();
  expect(await app.value('select status from tql_step_execution')).toBe('RUNNING');
}

describeOn('postgres', 'a kill between a step and its record', () => {
  test.each([
    ['sql', 'main'],
    ['sql', 'books'],
    ['chunk', 'main'],
    ['chunk', 'books'],
  ])('neither loses nor repeats the messages of a %s step on %s', async (kind, datasource) => {
    const app = await createClosingApp([{ ...WORK[kind], ...speaking('steps.work.affectedRows') }], { datasource });
    const last = kind === 'sql' ? 3 : 1;
    // In one slice, so that the chunk does not report its progress on the way.
    if (kind === 'chunk') app.write({ 'batch/close-1.sql': READER.replace('order by', 'and id = 1 order by') });
    await killBeforeRecord(app, await holdLock(app.home.url, 'select from account where id = 1 for update'));
    expect((await app.cli(`${RUN} --resume`)).code).toBe(0);
    expect(await app.said()).toEqual(both(last));
    expect(await app.home.query('select sum(balance) from account')).toEqual([[String(last)]]);
  });

  test('writes the messages once when two processes find the mark together', async () => {
    const app = await createClosingApp([{ ...WORK.sql, ...speaking('steps.work.affectedRows') }], {
      datasource: 'books',
    });
    await killBeforeRecord(app, await holdLock(app.home.url, 'select from account for update'));
    // As a reaper leaves it when it cannot reach the datasource.
    await app.query("update tql_job_execution set status = 'FAILED', end_time = now()");
    const step = await holdLock(app.url, 'select from tql_step_execution for update');
    const resuming = [app.cli(`${RUN} --resume`), app.cli(`${RUN} --resume`)];
    const first = await step.met();
    await until(async () => (await app.count(`pg_stat_activity where ${first} = any (pg_blocking_pids(pid))`)) === 1);
    await step.release();
    await Promise.all(resuming);
    expect([await app.balances(), await app.said()]).toEqual([['1'], both(3)]);
  });

  test('does not repeat a step that has only messages', async () => {
    const app = await createClosingApp([{ id: 'work', ...speaking('batch.resuming') }]);
    await killBeforeRecord(app, await holdLock(app.url, 'lock tql_outbox_event'));
    expect((await app.cli(`${RUN} --resume`)).code).toBe(0);
    expect(await app.said()).toEqual(both(false));
  });
});
