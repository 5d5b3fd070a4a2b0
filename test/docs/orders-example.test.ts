import { cpSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createApp, createSchema, describeOn } from '../support/app.ts';
import { startSmtpReceiver } from '../support/receivers.ts';
import { serve } from '../support/serving.ts';

const EXAMPLE = 'docs/examples/orders';
const README = readFileSync(`${EXAMPLE}/README.md`, 'utf8');
const [TEA, POTS] = [...README.matchAll(/^curl .* -d '(.*)'$/gm)].map(([, body]) => body);
const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 100 });

describeOn(['embedded', 'postgres'], 'the orders example', (database) => {
  test('does what its README says', async () => {
    const app = await createApp({ database });
    cpSync(EXAMPLE, app.folder, { recursive: true, filter: (path) => path !== `${EXAMPLE}/work` });
    const smtp = await startSmtpReceiver({ refuse: () => 451 });
    const reporting = database === 'postgres' && (await createSchema());
    const env = {
      SMTP_HOST: smtp.host,
      SMTP_PORT: String(smtp.port),
      ...(reporting && { DATABASE_URL: app.url, REPORTING_URL: reporting.url, TESSERAQL_ENV: 'postgres' }),
    };
    async function daybook(args) {
      expect(README).toContain(`daybook ${args}\n`);
      const { code, stdout, stderr } = await app.cli(args, { env });
      expect(code, stderr).toBe(0);
      return stdout;
    }
    for (const folder of reporting ? ['.', 'reporting'] : ['.'])
      expect((await app.cli(`lint --app ${folder}`, { env })).stdout).toContain('0 errors, 0 warnings');

    const node = await serve(app, { env, args: reporting ? ['--app', '.', '--app', 'reporting'] : [] });
    const { url } = node.logs().find((record) => record.url);
    async function order(body) {
      const response = await fetch(`${url}/orders`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body,
      });
      return `${response.status} ${await response.text()}`;
    }
    const stock = async () => (await app.query('select stock from product order by sku')).flat();

    expect(await order(TEA)).toBe('201 {"id":1,"total":17.80}');
    await eventually(() => daybook('events list')).toMatch(/loyalty.award +CONSUMED.*stock.reserve +CONSUMED/s);

    expect(await order(POTS)).toMatch(/^201/);
    expect(await order(TEA.replace('tea', 'cake'))).toMatch(/^4\d\d .*no such product/);
    await eventually(() => daybook('events consumers')).toMatch(
      /loyalty.award +\S+ +0 .*stock.reserve +\S+ +1 +\d+s +1/s,
    );
    expect(await daybook('events list --status FAILED,DEAD')).toContain('stock.reserve');
    await daybook('job run stock.add --param sku=pot --param quantity=5');
    await daybook('events replay --consumer stock.reserve');
    await eventually(stock).toEqual(['3', '98']);
    expect(await app.query('select * from loyalty')).toEqual([['ada@example.com', '143']]);

    await eventually(() => daybook('outbox list --channel customer-mail')).toMatch(/FAILED.*FAILED/s);
    smtp.refuse = undefined;
    await daybook('outbox replay --channel customer-mail');
    await eventually(() => smtp.mails.map(({ subject }) => subject).sort()).toEqual(['Your order 1', 'Your order 2']);
    expect(smtp.mails.find(({ subject }) => subject === 'Your order 1')).toMatchObject({
      recipients: ['ada@example.com'],
      html: expect.stringContaining('2 of tea, for 17.80'),
    });
    if (reporting)
      await eventually(() => reporting.query('select * from sale order by 1')).toEqual([
        ['1', 'tea', '17.80'],
        ['2', 'pot', '126.00'],
      ]);
  });
});
