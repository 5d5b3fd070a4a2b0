import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { consumerFiles } from '../support/events.ts';
import { CLI, until } from '../support/processes.ts';
import { BREAKABLE, createOperatedApp } from './operators.ts';

const DYING = { outbox: { maxAttempts: 1 } };

describeOn('postgres', 'events list and show', () => {
  test('give each event as it stands for each consumer, narrowed by any filter', async () => {
    const app = await createOperatedApp({ audit: {}, billing: BREAKABLE('billing') }, { config: DYING });
    const node = await app.node();
    await app.breakOn(1);
    await app.deliver(['a', 1], ['b', 2], ['c', 3, 'refunds']);
    await node.stop();
    await app.ok('events publish events orders {"n":4} --key d --tenant acme');

    const all = await app.listed();
    expect(all).toEqual([
      ...['d audit PENDING', 'd billing PENDING', 'c null PENDING'],
      ...['b audit CONSUMED', 'b billing CONSUMED', 'a audit CONSUMED', 'a billing DEAD'],
    ]);
    expect(await app.listed('--consumer billing --status DEAD,PENDING')).toEqual([
      'd billing PENDING',
      'a billing DEAD',
    ]);
    expect(await app.listed('--key a --status consumed')).toEqual(['a audit CONSUMED']);
    expect(await app.listed('--channel events --topic refunds')).toEqual(['c null PENDING']);
    expect(await app.listed('--tenant acme --limit 1')).toEqual(['d audit PENDING']);
    expect(await app.listed('--since 2020-01-01T09:00+09')).toEqual(all);
    expect(await app.ok('events list --until 1h')).toBe('No events.\n');

    const id = await app.idOf(1);
    expect(await app.ok('events list --status DEAD')).toMatch(new RegExp(`${id} .* orders +a +billing +DEAD +1 +TQL-`));
    expect(await app.ok(`events show ${id}`)).toMatch(
      /payload +\{"n": 1\}\naudit: CONSUMED\nbilling: DEAD\n.*message 1 fails/s,
    );
  });

  test("show nothing of another app's consumers and topics, and change none of it", async () => {
    const app = await createOperatedApp({ billing: {} });
    const other = await createOperatedApp(
      { billing: { ...BREAKABLE('theirs'), consume: { topic: ['orders', 'refunds'] } } },
      { database: { url: app.url, query: app.query }, config: { ...DYING, app: { name: 'other' } } },
    );
    await Promise.all([app.ok('migrate'), other.ok('migrate')]);
    await Promise.all([app.node(), other.node()]);
    await app.breakOn(1, 2);
    await app.deliver(['a', 1]);
    const { id } = await other.json('events publish events refunds {"n":2}');
    await app.untilDrained();

    expect(await app.listed()).toEqual(['a billing CONSUMED']);
    expect((await app.json('outbox list')).map(({ key }) => key)).toEqual(['a']);
    expect(await app.json('events discard --status DEAD')).toMatchObject({ count: 0 });
    for (const verb of ['events show', 'events discard', 'outbox show', 'outbox discard'])
      expect(await app.refusal(`${verb} ${id}`)).toContain('TQL-OPS-7020');
    expect(await app.held()).toEqual(['a1 DEAD 1', '2 DEAD 1']);
  });

  test('find an old dead letter behind a million events, without reading them', async ({ annotate }) => {
    const app = await createOperatedApp({ billing: BREAKABLE('billing') }, { config: DYING });
    const node = await app.node();
    await app.breakOn(1);
    await app.deliver(['old', 1]);
    await node.stop();
    await app.fill(1_000_000);
    await app.passAll();

    const rowsRead = async () =>
      Number(
        await app.value(
          "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relid = 'tql_event'::regclass",
        ),
      );
    const before = await rowsRead();
    expect(await app.listed('--status DEAD')).toEqual(['old billing DEAD']);
    expect(await app.listed()).toHaveLength(50);
    expect(await app.json('outbox list --limit 3')).toHaveLength(3);
    expect(await app.json('events consumers')).toMatchObject({ consumers: [{ backlog: 0, dead: 1 }] });
    expect((await rowsRead()) - before).toBeLessThan(10_000);
    await app.query('analyze tql_event');
    expect(await app.listed('--until 3d')).toEqual([]);
    expect((await rowsRead()) - before).toBeLessThan(10_000);

    for (const args of [
      'events list',
      'events list --status DEAD',
      'events list --key old',
      'events replay --status DEAD --dry-run',
    ]) {
      const startedAt = performance.now();
      await app.ok(args);
      await annotate(`${args}: ${Math.round(performance.now() - startedAt)} ms`);
    }
  });
});

describeOn('postgres', 'a consumer', () => {
  test('shows its backlog, failures and kept duplicates, beside the topics that nobody reads', async () => {
    const app = await createOperatedApp(
      { billing: { ...BREAKABLE('billing'), consume: { idempotencyKey: undefined } } },
      { config: { outbox: { backoff: '1h' } } },
    );
    expect(await app.ok('events consumers')).toContain('billing has not been served yet.');
    const node = await app.node();
    await app.breakOn(3);
    await app.publish(['a', 1], ['a', 2], ['b', 3], ['b', 4], ['c', 5, 'refunds']);
    await until(async () => (await app.held()).length === 3);
    await node.stop();
    await app.query("update tql_event set published_at = published_at - interval '3 hours'");
    await app.publish(['d', 6], ['e', 7, 'refunds']);

    const { consumers, unconsumed } = await app.json('events consumers');
    expect(consumers).toMatchObject([
      { name: 'billing', isDeclared: true, backlog: 3, retrying: 1, dead: 0, duplicates: 1, paused: null },
    ]);
    expect(unconsumed).toMatchObject([{ channel: 'events', topic: 'refunds', backlog: 2 }]);
    expect(await app.ok('events consumers')).toMatch(
      /billing +orders +3 +3h +1 +0 +1\nrefunds on events has no consumer: 2 waiting/,
    );
  });

  test('stays paused through a start, says who and why, and holds up no other', async () => {
    const app = await createOperatedApp({ billing: {}, audit: {} });
    await app.ok(['events', 'pause', 'billing', '--by', 'ada', '--reason', 'wrong rates']);
    await app.node();
    await app.publish(['a', 1], ['a', 2]);
    await app.untilApplied(2);
    expect(await app.ok('events consumers')).toMatch(/billing is paused by ada since \S+: wrong rates/);
    expect(await app.applied('billing')).toEqual([]);

    expect(await app.ok('events resume billing')).toContain('which was paused by ada');
    await app.untilDrained();
    expect(await app.applied('billing')).toEqual(['a1', 'a2']);
    expect(await app.ok('events resume billing')).toBe('billing is not paused.\n');
    expect(await app.refusal('events pause nobody')).toContain("no consumer 'nobody'");
  });

  test("loses a retired topic only, and that topic's failing head holds its key back no longer", async () => {
    const both = { ...BREAKABLE('billing'), consume: { topic: ['orders', 'refunds'] } };
    const app = await createOperatedApp({ billing: both }, { config: { outbox: { backoff: '1h' } } });
    const node = await app.node();
    await app.breakOn(1);
    await app.publish(['a', 1, 'refunds'], ['a', 2]);
    await until(async () => (await app.held()).length === 2);
    await node.stop();
    expect(await app.refusal('events forget billing --topic refunds')).toContain('still declares refunds');

    app.write(consumerFiles('billing'));
    await app.node();
    expect(await app.ok('events consumers')).toContain('daybook events forget billing --topic refunds');
    expect(await app.json('events forget billing --topic refunds')).toEqual({
      consumer: 'billing',
      topics: ['refunds'],
      dropped: 1,
    });
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a2']);
  });

  test('is forgotten only once it is gone, and what it consumed is not applied by a later one', async () => {
    const app = await createOperatedApp({ billing: { consume: { idempotencyKey: 'body.n' } } });
    const node = await app.node();
    await app.deliver(['a', 1]);
    await node.stop();
    expect(await app.refusal('events forget billing')).toContain('still declares billing');
    app.write({ 'consume/billing.sql': 'select /* params.missing */ 1' });
    expect(await app.refusal('events forget billing')).toContain('still declares billing');

    rmSync(join(app.folder, 'consume'), { recursive: true });
    expect(await app.json('events consumers')).toMatchObject({ consumers: [{ name: 'billing', isDeclared: false }] });
    expect(await app.ok('events forget billing')).toBe('Forgot billing.\n');
    expect(await app.count('tql_queue_consumed')).toBe(0);
    await app.publish(['a', 2]);
    expect(await app.json('events consumers')).toMatchObject({ consumers: [], unconsumed: [{ backlog: 1 }] });

    app.write(consumerFiles('later'));
    await app.node();
    await app.untilApplied(2);
    expect(await app.applied('later')).toEqual(['a2']);
  });
});

describeOn('postgres', 'events publish', () => {
  test('keeps the digits of a payload, from an argument or from standard input', async () => {
    const app = await createOperatedApp({ billing: {} });
    await app.node();
    const payload = '{"n":9007199254740993}';
    const id = (await app.ok(`events publish events orders ${payload} --key a`)).trim();
    const piped = spawnSync(process.execPath, [CLI, ...'events publish events prices -'.split(' ')], {
      cwd: app.folder,
      input: '{"price": 1.10}\n',
      encoding: 'utf8',
    });
    await app.untilDrained();
    expect(await app.applied()).toEqual(['a9007199254740993']);
    expect(await app.json(`events show ${id}`)).toMatchObject({ payloadJson: payload, source: 'cli', app: 'ledger' });
    expect(await app.json(`events show ${piped.stdout.trim()}`)).toMatchObject({ payloadJson: '{"price":1.10}' });
  });

  test('refuses what is not an event, and stores nothing', async () => {
    const app = await createOperatedApp({ billing: {} });
    const refusals = {
      'events orders {n:1}': 'is not JSON',
      'events orders 12': 'must be a JSON object',
      'event orders': 'TQL-SEC-4091',
      'events orders --delay 1m --deliver-at 2030-01-01': "excludes 'deliverAt'",
    };
    for (const [args, words] of Object.entries(refusals))
      expect(await app.refusal(`events publish ${args}`)).toContain(words);
    expect(await app.json('outbox list')).toEqual([]);
  });
});
