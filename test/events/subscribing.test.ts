import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { consumerFiles, createEventApp } from '../support/events.ts';
import { until } from '../support/processes.ts';
import { serve } from '../support/serving.ts';

/** `billing` has taken message 1, `stock` messages 1 and 2, and 3 waits. No node is serving. */
async function appWithHistory() {
  const app = await createEventApp({ billing: {}, stock: {} });
  const first = await app.node();
  await app.publish(['a', 1]);
  await app.untilDrained();
  await first.stop();
  // A broken document stops its consumer, and does not retire it.
  app.write({ 'consume/billing.yml': 'id: billing' });
  const second = await app.node();
  await app.publish(['a', 2]);
  await app.untilApplied(3);
  await second.stop();
  await app.publish(['a', 3]);
  rmSync(join(app.folder, 'consume/billing.yml'));
  return app;
}

async function appliedOnceServed(app, consumer) {
  await app.node();
  await until(async () => (await app.applied(consumer)).includes('a3'));
  return app.applied(consumer);
}

describeOn('postgres', 'where a consumer starts', () => {
  test('a message with no consumer waits for the first', async () => {
    const app = await createEventApp({});
    const engine = await app.node();
    await app.publish(['a', 1], ['a', 3]);
    await until(async () => (await app.count('tql_event')) === 2);
    await engine.stop();
    app.write({ ...consumerFiles('billing'), ...consumerFiles('stock') });
    expect(await appliedOnceServed(app, 'billing')).toEqual(['a1', 'a3']);
    await app.untilDrained();
    expect(await app.applied('stock')).toEqual(['a1', 'a3']);
  });

  test('a new one starts at the first message that no consumer has taken', async () => {
    const app = await appWithHistory();
    app.write({ ...consumerFiles('billing'), ...consumerFiles('audit') });
    expect(await appliedOnceServed(app, 'audit')).toEqual(['a3']);
  });

  test('a new one does not inherit the backlog of one that an earlier deployment dropped', async () => {
    const app = await appWithHistory();
    expect((await app.cli('migrate')).code).toBe(0);
    app.write(consumerFiles('audit'));
    expect(await appliedOnceServed(app, 'audit')).toEqual(['a3']);
    expect(app.logged).toContain('The consumer audit starts on orders where stock stands.');
  });

  test('one that says startAt: earliest gets all that the log still has', async () => {
    const app = await appWithHistory();
    app.write(consumerFiles('audit', { consume: { startAt: 'earliest' } }));
    expect(await appliedOnceServed(app, 'audit')).toEqual(['a1', 'a2', 'a3']);
  });

  test.for([{}, { name: 'billing' }])('a renamed one goes on where it was (%j)', async (consume) => {
    const app = await appWithHistory();
    app.write(consumerFiles('invoicing', { consume }));
    expect(await appliedOnceServed(app, 'invoicing')).toEqual(['a2', 'a3']);
  });

  test('a topic that is added to a consumer brings the messages that have waited for it', async () => {
    const app = await createEventApp({ billing: {} });
    const engine = await app.node();
    await app.publish(['b', 1, 'refunds'], ['a', 2]);
    await app.untilDrained();
    await engine.stop();
    app.write(consumerFiles('billing', { consume: { topic: ['orders', 'refunds'] } }));
    await app.publish(['a', 3]);
    expect(await appliedOnceServed(app, 'billing')).toEqual(['a2', 'b1', 'a3']);
  });

  test('apps that share a database each get every message, even with the same consumer id', async () => {
    const shop = await createEventApp({ billing: {} });
    const { url, query } = shop;
    const depot = await createEventApp(
      { billing: {} },
      { database: { url, query }, sql: 'select 1', config: { app: { name: 'depot' } } },
    );
    await shop.engine();
    await shop.publish(['a', 1], ['a', 2]);
    await serve(shop, { args: ['--app', shop.folder, '--app', depot.folder] });
    await shop.untilDrained();
    expect((await shop.applied()).toSorted()).toEqual(['a1', 'a1', 'a2', 'a2']);
  });
});
