import { expect, test } from 'vitest';
import { createApp, describeOn } from '../support/app.ts';
import { filesIn } from '../support/docs.ts';
import { SECRET, startNode } from './support.ts';

describeOn('postgres', 'the manual', () => {
  test('shows a route that answers as it says, and settings that guard it', async () => {
    const files = filesIn('docs/routes.md');
    const app = await createApp({
      database: 'postgres',
      files,
      sql: 'create table hold (id serial, account int, amount numeric)',
    });
    const place = (node, headers) => node.call('POST /accounts/7/holds', '{"amount": 12.50}', headers);
    expect((await place(await startNode(app))).text).toBe('{"id":1,"amount":12.50,"state":"held"}');

    const file = 'web/accounts/{account}/holds/post.yml';
    app.write({ ...filesIn('docs/security.md'), [file]: files[file].replace(/^security:.*/m, '') });
    const env = { JWT_SECRET: SECRET };
    const node = await startNode(app, { env });
    const { stdout } = await app.cli('token --subject ann --role clerk', { env });
    expect((await place(node)).status).toBe(401);
    expect((await place(node, { authorization: `Bearer ${stdout.trim()}` })).status).toBe(201);
  });
});
