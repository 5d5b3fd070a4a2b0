import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { until } from '../support/processes.ts';
import { startSmtpReceiver } from '../support/receivers.ts';
import { setClock } from '../support/serving.ts';
import { createNotifyingApp, mailChannel, POLLING, telling } from './notifying-app.ts';

const input = { n: { type: 'integer' }, fails: { type: 'integer' }, user: { type: 'string' }, at: { type: 'string' } };
const INBOX = { type: 'inbox', title: 'Order [(${payload.n})]', body: 'From [(${event.source})]' };
const { notify: toHook } = telling();
const consuming = (notify, options) => createNotifyingApp({ consumers: { orders: { input, notify } }, ...options });

describeOn('postgres', "a consumer's notify:", () => {
  test('sends each entry whose when: holds, and nothing for an attempt that rolled back', async () => {
    const smtp = await startSmtpReceiver();
    const app = await consuming(
      { all: toHook, large: { ...toHook, channel: 'mail', when: 'params.n > 10' } },
      { channels: { mail: mailChannel(smtp) } },
    );
    await app.node();
    await app.publish(['a', 1], ['b', { n: 11, fails: 2 }]);
    await app.untilDrained();
    await app.untilOutbox('DONE 0', 'DONE 0', 'DONE 0');
    expect(
      app
        .received()
        .map(({ source, payload }) => `${source} ${payload.n}`)
        .sort(),
    ).toEqual(['orders.all 1', 'orders.all 11']);
    expect(smtp.mails.map(({ subject }) => subject)).toEqual(['Order 11']);
  });

  test("fills its recipient's inbox, unless they have opted out of that channel", async () => {
    const app = await consuming(
      { tell: { ...toHook, channel: 'inbox', recipient: 'params.user' } },
      { channels: { inbox: INBOX } },
    );
    await app.node();
    await app.query(`insert into tql_user_preference values ('ledger', '*', 'bob', 'notify.inbox.optOut', 'true'),
      ('ledger', '*', 'ann', 'notify.inbox.optOut', 'false'), ('ledger', '*', 'ann', 'notify.hook.optOut', 'true'),
      ('billing', '*', 'ann', 'notify.inbox.optOut', 'true'), ('ledger', 'acme', 'ann', 'notify.inbox.optOut', 'true')`);
    await app.publish(['a', { n: 1, user: 'bob' }], ['a', { n: 2, user: 'ann' }]);
    await app.untilApplied(2);
    await app.untilOutbox('DONE 0');
    const inbox = () =>
      app.query(
        'select app_name, tenant_id, subject, channel, source, title, body, read_at from tql_user_notification',
      );
    const rows = [['ledger', '*', 'ann', 'inbox', 'orders.tell', 'Order 2', 'From orders.tell', null]];
    expect(await inbox()).toEqual(rows);

    await app.query("update tql_outbox_event set status = 'PENDING', due_at = clock_timestamp(), ended_at = null");
    await app.node();
    await app.untilOutbox('DONE 0');
    expect(await inbox()).toEqual(rows);
  });

  test('is not acknowledged without its inbox row', async () => {
    const app = await consuming(
      { tell: { ...toHook, channel: 'inbox', recipient: 'params.user' } },
      { channels: { inbox: INBOX } },
    );
    await app.node();
    await app.query('alter table tql_user_notification add constraint closed check (false)');
    await app.publish(['a', { n: 1, user: 'ann' }]);
    await until(() => app.logged.some((line) => line.startsWith('Recording a notification failed')));
    expect(await app.outbox()).toEqual(['CLAIMED 0']);
  });

  test('holds one with a delay, and sends it on time with nothing to wake it', async () => {
    const app = await consuming({ tell: { ...toHook, delay: '1500ms' } });
    await app.node();
    await app.publish(['a', 1]);
    await app.untilOutbox('DONE 0');
    expect(await app.count("tql_outbox_event where ended_at >= created_at + interval '1499 ms'")).toBe(1);
  });

  test('holds one until deliverAt, where null is now and a date is in the default zone', async () => {
    const app = await consuming(
      { tell: { ...toHook, deliverAt: 'params.at' } },
      { config: { ...POLLING, batch: { timezone: 'Asia/Tokyo' } } },
    );
    await app.node();
    await app.publish(['a', { n: 1, at: '2100-03-02' }], ['a', { n: 2, at: '2100-03-01T15:01:00Z' }], ['a', 3]);
    await app.untilOutbox('PENDING 0', 'PENDING 0', 'DONE 0');
    await setClock(app, '2100-03-01T15:00:00Z');
    await app.untilOutbox('DONE 0', 'PENDING 0', 'DONE 0');
    expect(app.received().map(({ payload }) => payload.n)).toEqual([3, 1]);
  });

  test('withdraws the unsent ones under a key, and no others', async () => {
    const app = await consuming(
      {
        remind: { ...toHook, when: 'params.n > 0', delay: '1d', cancelKey: 'event.key' },
        paid: { when: 'params.n == 0', cancel: 'event.key' },
      },
      { config: POLLING },
    );
    await app.node();
    await app.publish(['a', 1], ['b', 2], ['a', 3], ['a', 0]);
    await app.untilApplied(4);
    await setClock(app, '2100-01-01');
    await until(() => app.received().length === 1);
    await until(async () => String((await app.outbox()).sort()) === 'CANCELLED 0,CANCELLED 0,DONE 0');
    expect(app.received()).toMatchObject([{ payload: { n: 2 } }]);
  });
});
