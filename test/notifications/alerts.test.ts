import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { once } from '../support/faults.ts';
import { holdLock } from '../support/locks.ts';
import { update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { startHttpReceiver } from '../support/receivers.ts';
import { serve, setClock } from '../support/serving.ts';
import { createNotifyingApp } from './notifying-app.ts';

const dividing = {
  pipeline: [update('divide', 'insert into applied (n) values (1 / cast(/* params.by */ 1 as int))')],
};
const BY_ZERO = { params: { by: 0 } };

async function createAlertingApp(options) {
  const app = await createNotifyingApp({ alerts: { channel: 'hook', checkInterval: '40ms' }, ...options });
  const standing = async () => (await app.query('select code from tql_alert where ended_at is null order by 1')).flat();
  return Object.assign(app, {
    standing,
    untilStanding: (...codes) => until(async () => String(await standing()) === String(codes), { timeoutMs: 30_000 }),
    /** Waits for a whole check, by giving it an alert to clear. */
    async checked() {
      for (const _ of [1, 2]) {
        await app.query(
          `insert into tql_alert values (gen_random_uuid(), 'stale', 'ledger', 'ops.alert', 'TQL-OPS-9008', '', '{}', now())`,
        );
        await until(async () => (await app.count("tql_alert where alert_key = 'stale'")) === 0);
      }
    },
  });
}

describeOn('postgres', 'the alerts channel', () => {
  test('hears of a run that fails under the command, once a node serves', async () => {
    const app = await createAlertingApp({ jobs: { close: dividing } });
    const { id, businessDate, exitMessage } = JSON.parse((await app.cli('job run close --param by=0 --json')).stdout);
    expect(await app.outbox()).toEqual(['PENDING 0']);
    await serve(app);
    await app.untilOutbox('DONE 0');
    expect(app.received()).toMatchObject([{ source: 'ops.jobFailure', app: 'ledger' }]);
    expect(app.received()[0].payload).toEqual({
      jobId: 'close',
      executionId: id,
      app: 'ledger',
      error: exitMessage,
      businessDate,
      code: 'TQL-OPS-7003',
      severity: 'warning',
      message: expect.stringContaining(id),
    });
  });

  test('hears once of a run that takes too long, and once of its being reaped, however many nodes see it', async () => {
    const app = await createAlertingApp({
      jobs: { close: { ...dividing, sla: { runningLongerThan: '100ms' } } },
      config: { batch: { slaSweepInterval: '20ms', reaperInterval: '50ms' } },
    });
    await Promise.all([app.node(), app.node()]);
    const lock = await holdLock(app.url, 'lock applied');
    const owner = app.start('job run close --param by=1');
    await lock.met();
    await app.untilOutbox('DONE 0');
    owner.kill('SIGKILL');
    await app.untilOutbox('DONE 0', 'DONE 0');
    await lock.release();
    const executionId = await app.value('select execution_id from tql_job_execution');
    const overrun = { kind: 'runningLongerThan', threshold: '100ms', startedAt: expect.stringMatching(/Z$/) };
    expect(app.received()).toMatchObject([
      { source: 'ops.jobSla', payload: { jobId: 'close', executionId, ...overrun } },
      { source: 'ops.jobFailure', payload: { executionId, error: expect.stringMatching(/^TQL-BATCH-4212/) } },
    ]);
  });

  test('hears once of a missed deadline, also when the answer to its commit is lost', async () => {
    const schema = await createSchema();
    const proxy = await startProxy(schema.url);
    const app = await createAlertingApp({
      database: { ...schema, url: proxy.url },
      jobs: { close: { pipeline: [{ id: 'number', sequence: 'a' }], sla: { completeBy: '06:00' } } },
      config: { batch: { timezone: 'UTC' } },
    });
    await setClock(app, '2100-03-01T07:00:00Z');
    once(proxy, 'loseAnswer', 'TQL-OPS-7004');
    await app.node();
    await until(() => app.value('select deadlines_checked_until from tql_app'));
    await app.node();
    await app.untilOutbox('DONE 0');
    const payload = { jobId: 'close', kind: 'completeBy', deadline: '06:00', businessDate: '2100-03-01' };
    expect(app.received()).toMatchObject([{ source: 'ops.jobSla', payload }]);
  });

  test('is not written to unless it is set', async () => {
    const app = await createNotifyingApp({ jobs: { close: dividing } });
    await (await app.engine()).run('close', BY_ZERO);
    expect([await app.count('tql_alert'), await app.outbox()]).toEqual([1, []]);
  });
});

describeOn('postgres', 'a standing alert', () => {
  test('for dead notifications is sent once, makes health WARN, and is sent again only after it has cleared', async () => {
    const broken = await startHttpReceiver({ status: 404 });
    const app = await createAlertingApp({
      channels: { broken: { type: 'webhook', url: broken.url } },
      config: { outbox: { maxAttempts: 1 }, diagnostics: { readinessTtl: '1ms' } },
    });
    const [node] = await Promise.all([serve(app), app.node()]);
    await app.enqueue(2, 'broken');
    await app.untilOutbox('DEAD 1', 'DEAD 1', 'DONE 0');
    await app.checked();
    const payload = { code: 'TQL-OPS-9006', severity: 'warning', message: expect.stringContaining("'broken'") };
    expect(app.received()).toMatchObject([{ source: 'ops.alert', payload }]);
    expect(await node.health()).toBe('200 WARN');

    await app.query("delete from tql_outbox_event where status = 'DEAD'");
    await app.untilStanding();
    await until(async () => (await node.health()) === '200 UP');
    await app.enqueue(1, 'broken');
    await app.untilOutbox('DONE 0', 'DEAD 1', 'DONE 0');
  });

  test('for dead notifications is not kept up by its own', async () => {
    const app = await createAlertingApp({ config: { outbox: { maxAttempts: 1 } } });
    app.hook.status = 404;
    await (await app.node()).run('tell');
    await app.untilOutbox('DEAD 1', 'DEAD 1');
    await app.query("delete from tql_outbox_event where source = 'tell.tell'");
    await app.checked();
    expect([await app.standing(), await app.outbox()]).toEqual([[], ['DEAD 1']]);
  });

  test('names a consumer that has dead letters or kept duplicates, until they are gone', async () => {
    const app = await createAlertingApp({
      consumers: { billing: { consume: { idempotencyKey: undefined } } },
      config: { outbox: { maxAttempts: 1 } },
    });
    await app.node();
    await app.publish(['a', { n: 1, fails: 1 }], ['b', 2], ['b', 3]);
    await app.untilOutbox('DONE 0', 'DONE 0');
    expect(
      app
        .received()
        .map(({ payload }) => `${payload.code} ${payload.consumer}`)
        .sort(),
    ).toEqual(['TQL-OPS-7030 billing', 'TQL-OPS-9008 billing']);
    await app.query("update tql_event_delivery set status = 'DISCARDED' where status = 'DEAD'");
    await app.untilStanding('TQL-OPS-7030');
    await app.query("update tql_event_delivery set status = 'DISCARDED'");
    await app.untilStanding();
  });

  test('for the failure rate needs twenty executions, and clears when the rate falls below the setting', async () => {
    const app = await createAlertingApp({
      jobs: { close: dividing },
      alerts: { checkInterval: '40ms' },
      config: { diagnostics: { batchFailureWarnPercent: 14.5 } },
    });
    const engine = await app.node();
    for (let i = 0; i < 19; i++) await engine.run('close', i < 3 ? BY_ZERO : { params: { by: 1 } });
    await app.checked();
    expect(await app.standing()).toEqual([]);
    await engine.run('tell');
    await app.untilStanding('TQL-OPS-9004');
    await engine.run('tell');
    await app.untilStanding();
  });
});
