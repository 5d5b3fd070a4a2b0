import { expect, test } from 'vitest';
import { createSchema, describeOn } from '../support/app.ts';
import { APPLIED, createEventApp, STYLES } from '../support/events.ts';
import { until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';

async function projectingApp(arm) {
  const reporting = await createSchema();
  await reporting.query(APPLIED);
  const proxy = await startProxy(reporting.url);
  const app = await createEventApp(
    { project: { datasource: 'reporting', arm, consume: { idempotencyKey: 'body.n' } } },
    { config: { datasources: { reporting: { url: proxy.url } }, outbox: { maxAttempts: 2 } } },
  );
  await app.node();
  const projected = async () => (await reporting.query('select concat(key, n) from applied order by seq')).flat();
  return { app, proxy, reporting, projected };
}

describeOn('postgres', 'a projection', () => {
  test.for(Object.keys(STYLES))(
    'applies in order on its own datasource, and needs no table of ours there (%s)',
    async (style) => {
      const { app, reporting, projected } = await projectingApp(STYLES[style]);
      await app.publish(['a', { n: 1, fails: 1 }], ['a', 2], ['b', 3], ['c', 3]);
      await app.untilDrained();
      expect(await projected()).toEqual(['b3', 'a1', 'a2']);
      expect(await reporting.query(`select tablename from pg_tables where schemaname = '${reporting.schema}'`)).toEqual(
        [['applied']],
      );
    },
  );

  test('spends no attempt on an outage there, and says that there is one', async () => {
    const { app, proxy, projected } = await projectingApp();
    await app.publish(['a', 1]);
    await app.untilDrained();
    let refusals = 0;
    proxy.decide = () => ++refusals && 'lose';
    await app.publish(['a', 2]);
    await until(() => refusals > 4);
    expect(await app.held()).toEqual([]);
    expect(app.logged).toContainEqual(expect.stringMatching(/Consuming for project failed.*datasource 'reporting'/));
    proxy.decide = () => undefined;
    await app.untilDrained();
    expect(await projected()).toEqual(['a1', 'a2']);
  });
});
