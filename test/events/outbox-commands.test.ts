import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { until } from '../support/processes.ts';
import { startHttpReceiver } from '../support/receivers.ts';
import { createOperatedApp } from './operators.ts';

/** Its consumer passes each event on to a webhook. */
async function notifyingApp(outbox) {
  const hook = await startHttpReceiver({ status: 400 });
  const app = await createOperatedApp(
    { billing: { notify: { tell: { channel: 'hook', payload: { n: 'params.n' } } } } },
    {
      config: {
        outbox,
        http: { outbound: { allowedHosts: [hook.host] } },
        notifications: { channels: { hook: { type: 'webhook', url: hook.url } } },
      },
    },
  );
  await app.node();
  const untilThere = (count, status) =>
    until(async () => (await app.count(`tql_outbox_event where queue = 'send' and status = '${status}'`)) === count);
  return { app, hook, untilThere };
}

describeOn('postgres', 'the outbox commands', () => {
  test('give a dead notification one more try, and send a sent one again only when told to', async () => {
    const { app, hook, untilThere } = await notifyingApp({ maxAttempts: 1 });
    await app.publish(['a', 1]);
    await untilThere(1, 'DEAD');
    const [dead, event] = await app.json('outbox list');
    expect(dead).toMatchObject({ type: 'NOTIFICATION', channel: 'hook', status: 'DEAD', attempts: 1, sentAt: null });
    expect(event).toMatchObject({ type: 'EVENT', topic: 'orders', status: 'SENT', source: 'tql_publish' });
    expect(await app.json('outbox list --status DEAD')).toEqual([dead]);
    expect(await app.json('outbox list --channel events --topic orders')).toEqual([event]);
    expect(await app.ok(`outbox show ${dead.id}`)).toMatch(/: DEAD\n.*400.*payload +\{"n":1\}/s);
    expect(await app.refusal(`events show ${dead.id}`)).toContain('daybook outbox show');
    expect(await app.refusal(`outbox replay ${event.id}`)).toContain('daybook events replay');

    expect(await app.ok('outbox replay --channel hook --dry-run')).toContain('would replay 1 message');
    expect(hook.requests).toHaveLength(1);
    await app.ok('outbox replay --channel hook');
    await untilThere(1, 'DEAD');
    expect(await app.json(`outbox show ${dead.id}`)).toMatchObject({ attempts: 2 });
    hook.status = 200;
    await app.ok(`outbox replay ${dead.id}`);
    await untilThere(1, 'DONE');
    expect(await app.json('outbox list --status SENT --channel hook')).toMatchObject([{ sentAt: expect.any(String) }]);

    expect(await app.refusal(`outbox replay ${dead.id}`)).toContain('--include-sent');
    await app.ok(`outbox replay ${dead.id} --include-sent`);
    await untilThere(1, 'DONE');
    expect(hook.requests).toHaveLength(4);
  });

  test('end the retries of the notifications that they discard, and of no others', async () => {
    const { app, hook, untilThere } = await notifyingApp({ backoff: '1h' });
    hook.status = 500;
    await app.publish(['a', 1], ['b', 2]);
    await untilThere(2, 'FAILED');
    expect(await app.json('outbox discard --channel hook --limit 1')).toMatchObject({ byStatus: { FAILED: 1 } });
    expect(await app.json('outbox list --channel hook')).toMatchObject([
      { status: 'FAILED', dueAt: expect.any(String) },
      { status: 'DISCARDED', dueAt: null },
    ]);
  });

  test('keep a discarded event from every consumer, until it is replayed', async () => {
    const app = await createOperatedApp({ billing: {} });
    const { id: due } = await app.json('events publish events orders {"n":1} --key a');
    const { id: delayed } = await app.json('events publish events orders {"n":2} --key a --delay 1h');
    expect(await app.json(`outbox show ${delayed}`)).toMatchObject({ status: 'PENDING', dueAt: expect.any(String) });
    expect(await app.refusal(`events discard ${delayed}`)).toContain('daybook outbox discard');
    for (const id of [due, delayed]) await app.ok(`outbox discard ${id}`);
    await app.node();
    await app.publish(['a', 3]);
    await app.untilApplied(1);
    expect(await app.applied()).toEqual(['a3']);

    expect(await app.ok('outbox replay --status DISCARDED')).toBe('Replayed 2 messages: 2 DISCARDED.\n');
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a3', 'a1', 'a2']);
    expect(await app.json(`outbox show ${delayed}`)).toMatchObject({ status: 'SENT' });
  });
});
