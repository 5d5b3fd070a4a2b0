import { expect, test } from 'vitest';
import { openChannel, outcome } from './open-channels.ts';

const ECHO = { type: 'inbox', title: '[(${payload.text})]', body: '[(${payload.text})]' };

test("an inbox message is rendered from the channel's templates, which take no placeholders", async () => {
  const settings = { type: 'inbox', title: '[(${payload.n})] bins, ${HOME}', body: 'From [(${event.source})]' };
  const { send } = await openChannel(settings, { variables: { HOME: 'x' } });
  expect(await send('{"n": 12.50}')).toEqual({
    kind: 'inbox',
    message: { title: '12.50 bins, ${HOME}', body: 'From stock.recount.tell' },
  });
});

test('an inbox message without a title has its source', async () => {
  const bare = await openChannel({ type: 'inbox' });
  expect((await bare.send()).message).toEqual({ title: 'stock.recount.tell', body: undefined });
  expect((await (await openChannel(ECHO)).send()).message).toEqual({ title: 'stock.recount.tell', body: '' });
});

test('title and body are cut between characters, and hold nothing that a database refuses', async () => {
  const { send } = await openChannel(ECHO);
  expect((await send({ text: `a${'😀'.repeat(3000)}` })).message).toEqual({
    title: `a${'😀'.repeat(499)}`,
    body: `a${'😀'.repeat(1999)}`,
  });
  expect((await send({ text: 'a\0b\ud800' })).message.title).toBe('a\uFFFDb\uFFFD');
});

test('a payload that is nested beyond reading fails for good, and a broken template does not', async () => {
  const { send } = await openChannel({ type: 'inbox', title: '[(${payload.a.trim()})]' });
  expect(outcome(await send(`{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`))).toMatch(/^dead TQL-BATCH-5302/);
  expect(outcome(await send())).toMatch(/^failed TQL-TPL-7002.*trim\(\).*\[config\/tesseraql.yml:\d+/);
});

test('a payload key called __proto__ hides no other', async () => {
  const { send } = await openChannel(ECHO);
  expect((await send('{"__proto__": 1, "text": "Hello"}')).message.title).toBe('Hello');
});
