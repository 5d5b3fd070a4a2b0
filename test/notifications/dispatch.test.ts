import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { createEventApp } from '../support/events.ts';
import { holdLock } from '../support/locks.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { startHttpReceiver, startSmtpReceiver } from '../support/receivers.ts';
import { serve, setClock } from '../support/serving.ts';
import { createNotifyingApp, mailChannel, POLLING, stall, telling } from './notifying-app.ts';

const lastError = (app) => app.value('select last_error from tql_outbox_event order by outbox_number');

async function advanceClock(app, interval) {
  await setClock(app, await app.value(`select clock_timestamp() + interval '${interval}'`));
}

describeOn(['postgres', 'pooler', 'embedded'], 'the dispatcher', (database) => {
  test("sends what its own process commits without waiting for the backstop, and marks the row's end", async () => {
    const app = await createNotifyingApp({ database, transport: 'db-poll', config: { messaging: { backstop: '1h' } } });
    const engine = await app.node();
    await engine.run('tell');
    await app.untilOutbox('DONE 0');
    const [[eventId, ...marks]] = await app.query(
      'select event_id, due_at, claim_id, ended_at is not null from tql_outbox_event',
    );
    expect(marks).toEqual([null, null, 't']);
    expect(app.received()).toEqual([{ source: 'tell.tell', eventId, app: 'ledger', payload: { n: null } }]);
  });
});

describeOn('postgres', 'the dispatcher', () => {
  test('the command only enqueues, and `serve` sends mail and signed calls', async () => {
    const [smtp, signed] = [await startSmtpReceiver(), await startHttpReceiver()];
    const app = await createNotifyingApp({
      channels: { mail: mailChannel(smtp), hook: { type: 'webhook', url: signed.url, secret: 'hush' } },
      jobs: { tell: { pipeline: [telling(), { ...telling({ channel: 'mail' }), id: 'mail' }] } },
    });
    expect((await app.cli('job run tell --param n=7')).code).toBe(0);
    expect([await app.outbox(), smtp.connections(), signed.connections()]).toEqual([['PENDING 0', 'PENDING 0'], 0, 0]);

    const node = await serve(app);
    await app.untilOutbox('DONE 0', 'DONE 0');
    expect(smtp.mails).toMatchObject([
      { subject: 'Order 7', text: expect.stringContaining('Order 7 has been placed') },
    ]);
    expect(signed.requests[0].headers['x-tesseraql-signature']).toMatch(/^sha256=[0-9a-f]{64}$/);
    // The backstop is an hour, so it is the other process's commit that wakes the node.
    await app.cli('job run tell --param n=8');
    await app.untilOutbox(...Array(4).fill('DONE 0'));
    node.kill('SIGTERM');
    expect(await node.ended).toMatchObject({ code: 0, stderr: '' });
  });

  test('two nodes share a backlog, and send each notification once', async () => {
    const app = await createNotifyingApp();
    await Promise.all([app.node(), app.node()]);
    const release = stall(app.hook);
    await app.enqueue(500);
    // Each has claimed what it can start, and no more.
    await until(() => app.hook.requests.length === 32);
    expect(await app.count("tql_outbox_event where status = 'CLAIMED'")).toBe(32);
    release();
    await app.untilOutbox(...Array(500).fill('DONE 0'));
    expect([app.received().length, new Set(app.received().map(({ eventId }) => eventId)).size]).toEqual([500, 500]);
  });

  test('a stalled channel and a locked row hold up no other notification', async () => {
    const slow = await startHttpReceiver({ respond: () => {} });
    const app = await createNotifyingApp({
      channels: { slow: { type: 'webhook', url: slow.url } },
      config: { shutdown: { timeout: '200ms' } },
    });
    const engine = await app.engine();
    await app.enqueue(100, 'slow');
    await app.enqueue(40);
    const lock = await holdLock(app.url, 'select from tql_outbox_event where outbox_number = 101 for update');
    await engine.start();
    await until(() => app.received().length === 39 && slow.requests.length === 16);
    await lock.release();
    await until(() => app.received().length === 40);
    expect(app.received().at(-1).payload).toEqual({ n: 1 });
  });

  test("another app's notifications are left alone", async () => {
    const app = await createNotifyingApp();
    await app.node();
    await app.enqueue(1, 'hook', 'billing');
    await app.enqueue(1);
    await app.untilOutbox('PENDING 0', 'DONE 0');
    expect(app.received()).toMatchObject([{ app: 'ledger' }]);
  });

  test('a failure is retried on time under the same id, and is dead at the ceiling until it is replayed', async () => {
    const app = await createNotifyingApp({ config: { outbox: { maxAttempts: 3 } } });
    app.hook.status = 404;
    await (await app.node()).run('tell');
    await app.untilOutbox('DEAD 3');
    expect(await lastError(app)).toMatch(/^TQL-BATCH-5303: .*404/);
    expect(await app.query('select due_at, ended_at is not null from tql_outbox_event')).toEqual([[null, 't']]);
    await until(() => app.logged.some((line) => line.includes('is dead after attempt 3')));

    app.hook.status = 200;
    await app.query("update tql_outbox_event set status = 'PENDING', due_at = clock_timestamp(), ended_at = null");
    await app.node();
    await app.untilOutbox('DONE 3');
    expect([app.received().length, new Set(app.received().map(({ eventId }) => eventId)).size]).toEqual([4, 1]);
  });

  test('a provider that is down for ten minutes dead-letters nothing under the default policy', async () => {
    const smtp = await startSmtpReceiver({ refuse: () => 451 });
    const app = await createNotifyingApp({
      channels: { mail: mailChannel(smtp) },
      config: { outbox: { ...POLLING.outbox, backoff: null } },
    });
    await app.node();
    await app.enqueue(4, 'mail');
    const isSettled = "status = 'FAILED' and due_at > clock_timestamp()";
    const isOver = "clock_timestamp() > created_at + interval '10 minutes'";
    // From each retry straight to the next, so that none is passed over.
    for (;;) {
      await until(async () => (await app.count(`tql_outbox_event where ${isSettled} or status = 'DEAD'`)) === 4);
      expect(await app.count("tql_outbox_event where status = 'DEAD'")).toBe(0);
      if ((await app.count(`tql_outbox_event where ${isOver}`)) === 4) break;
      await setClock(
        app,
        await app.value("select min(least(due_at, created_at + interval '601 s')) from tql_outbox_event"),
      );
    }
    smtp.refuse = undefined;
    await advanceClock(app, '1 hour');
    await until(async () => (await app.count("tql_outbox_event where status = 'DONE' and attempts >= 8")) === 4);
    expect(smtp.mails).toHaveLength(4);
  });

  test('an open breaker spends no attempts, and its channel goes on when it closes', async () => {
    const app = await createNotifyingApp({
      config: {
        outbox: { maxAttempts: 2 },
        http: { outbound: { circuitBreaker: { failureThreshold: 1, openDuration: '1500ms' } } },
      },
    });
    app.hook.status = 503;
    await (await app.node()).run('tell');
    // Handed back, by a retry that met the breaker.
    await app.untilOutbox('PENDING 1');
    app.hook.status = 200;
    await app.enqueue(20);
    await app.untilOutbox('DONE 1', ...Array(20).fill('DONE 0'));
    expect(app.hook.requests).toHaveLength(22);
  });

  test('a notification that nothing could mend is dead at once', async () => {
    const app = await createNotifyingApp({
      channels: { mail: mailChannel(await startSmtpReceiver()) },
      jobs: { tell: { pipeline: [telling({ channel: 'mail', payload: { to: 'params.to' } })] } },
    });
    await (await app.node()).run('tell', { params: { to: 'nobody at all' } });
    await app.untilOutbox('DEAD 1');
    expect(await lastError(app)).toMatch(/^TQL-BATCH-5302/);
  });

  test('a channel that the node does not know is left to other nodes for ten minutes at each attempt', async () => {
    const app = await createNotifyingApp({ config: { outbox: { ...POLLING.outbox, maxAttempts: 2 } } });
    await app.node();
    await app.enqueue(1, 'newer');
    await advanceClock(app, '9 minutes');
    await app.enqueue(1);
    await app.untilOutbox('PENDING 0', 'DONE 0');
    await advanceClock(app, '61 seconds');
    await app.untilOutbox('FAILED 1', 'DONE 0');
    await advanceClock(app, '601 seconds');
    await app.untilOutbox('DEAD 2', 'DONE 0');
    expect(await lastError(app)).toMatch(/^TQL-BATCH-5301/);
  });

  test('the claim of a node that is killed mid-send is taken over once it lapses, and counts an attempt', async () => {
    const app = await createNotifyingApp({ config: POLLING });
    const release = stall(app.hook);
    const doomed = await serve(app);
    await app.enqueue(1);
    await until(() => app.hook.requests.length === 1);
    doomed.kill('SIGKILL');
    await doomed.ended;
    release();

    await app.node();
    // No send lasts longer than this.
    await advanceClock(app, '2 minutes');
    await app.enqueue(1);
    await app.untilOutbox('CLAIMED 0', 'DONE 0');
    await advanceClock(app, '1 minute');
    await app.untilOutbox('DONE 1', 'DONE 0');
    expect(await lastError(app)).toMatch(/^TQL-BATCH-7031/);
    expect(app.received()[2]).toEqual(app.received()[0]);
  });

  test('a node that has lost its claim does not overwrite the verdict of the one that took over', async () => {
    const app = await createNotifyingApp({ config: POLLING });
    const release = stall(app.hook);
    const engine = await app.node();
    await app.enqueue(1);
    await until(() => app.hook.requests.length === 1);
    app.hook.respond = undefined;
    await advanceClock(app, '3 minutes');
    await app.untilOutbox('DONE 1');
    release(500);
    await engine.stop();
    expect(await app.outbox()).toEqual(['DONE 1']);
  });

  test.each([
    ['lets a send finish', 'DONE 0', '45s'],
    ['hands back a send that outlasts it, with no attempt spent', 'PENDING 0', '400ms'],
  ])('a shutdown %s', async (_, row, timeout) => {
    const app = await createNotifyingApp({ config: { shutdown: { timeout } } });
    const release = stall(app.hook);
    const engine = await app.node();
    await engine.run('tell');
    await until(() => app.hook.requests.length === 1);
    const stopped = engine.stop();
    if (row === 'DONE 0') release();
    await stopped;
    expect(await app.outbox()).toEqual([row]);
  });

  test.each([200, 500])('a withdrawal during a send that is answered with %i stands', async (status) => {
    const app = await createNotifyingApp({
      jobs: {
        tell: { pipeline: [telling({ cancelKey: 'params.n' })] },
        withdraw: { pipeline: [{ id: 'withdraw', notify: { cancel: 'params.n' } }] },
      },
    });
    const release = stall(app.hook);
    const engine = await app.node();
    await engine.run('tell', { params: { n: 1 } });
    await until(() => app.hook.requests.length === 1);
    await engine.run('withdraw', { params: { n: 1 } });
    release(status);
    await engine.stop();
    expect(await app.query('select status, attempts, due_at from tql_outbox_event')).toEqual([
      ['CANCELLED', '0', null],
    ]);
  });

  test('an app that does not notify looks for notifications once, and never again', async () => {
    const schema = await createSchema();
    const proxy = await startProxy(schema.url);
    const seen = { looks: 0, relays: 0 };
    proxy.decide = (bytes) => {
      if (bytes.includes('min(channel)')) seen.looks += 1;
      if (bytes.includes('events orders')) seen.relays += 1;
    };
    const app = await createEventApp(
      { billing: {} },
      { database: { ...schema, url: proxy.url }, transport: 'db-poll', config: POLLING },
    );
    await app.node();
    await until(() => seen.relays > 15);
    expect(seen.looks).toBe(1);
  });
});
