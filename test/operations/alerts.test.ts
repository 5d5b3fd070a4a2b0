import { expect, test } from 'vitest';
import { describeOn } from '../support/app.ts';
import { update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { loggingJob } from '../support/serving.ts';
import { createOperatedApp, daily, HOLIDAYS } from './support.ts';

const failing = { pipeline: [update('divide', 'insert into log (n) values (1 / 0)')] };

describeOn('postgres', 'alerts', () => {
  test('a run that fails under the command stores ops.jobFailure', async () => {
    const app = await createOperatedApp({ close: failing });
    expect((await app.cli('alerts')).stdout).toBe('No alerts.\n');
    const { id, businessDate, exitMessage } = JSON.parse((await app.cli('job run close --json')).stdout);
    expect(JSON.parse((await app.cli('alerts --json')).stdout)).toEqual([
      {
        source: 'ops.jobFailure',
        code: 'TQL-OPS-7003',
        message: `Execution ${id} of close for ${businessDate} failed: ${exitMessage}`,
        payload: { jobId: 'close', executionId: id, app: 'ledger', businessDate, error: exitMessage },
        isStanding: false,
        raisedAt: expect.stringMatching(/Z$/),
      },
    ]);
  });

  test('a run that is reaped stores ops.jobFailure', async () => {
    const wait = 'do $$ begin while exists (select from trouble) loop perform pg_sleep(0.01); end loop; end $$';
    const app = await createOperatedApp(
      { close: { pipeline: [update('log', 'insert into log default values'), update('wait', wait)] } },
      { sql: 'insert into trouble default values' },
    );
    const owner = app.start('job run close');
    await until(async () => (await app.ran()).length > 0);
    owner.kill('SIGKILL');
    await owner.ended;
    await app.query('delete from trouble');
    await app.cli('job history');
    expect(await app.payloads('TQL-OPS-7003')).toMatchObject([{ error: expect.stringMatching(/^TQL-BATCH-4212/) }]);
  });

  test('a broken document stands once however many nodes start, until one starts with it fixed', async () => {
    const app = await createOperatedApp({ close: daily({ cron: 'nightly' }) });
    await Promise.all([app.node(), app.node()]);
    expect(await app.standing()).toEqual(['TQL-OPS-7001']);
    app.write(loggingJob('close', {}));
    await app.node();
    expect(await app.standing()).toEqual([]);
    expect(await app.alerts()).toEqual([expect.stringMatching(/^TQL-OPS-7001: TQL-YAML-1054: .*batch\/close.yml/)]);
  });

  test('an undeclared calendar stands from the start of a node, before any firing', async () => {
    const app = await createOperatedApp({ close: daily({ external: true, calendar: 'nowhere' }) });
    await app.node();
    expect(await app.standing()).toEqual(['TQL-OPS-9009']);
  });

  test('the command lists all that stand, and then the newest of the others', async () => {
    const app = await createOperatedApp({ close: daily({ calendar: 'listed' }), bad: failing });
    await app.cli('job run close');
    const engine = await app.engine();
    await engine.run('bad');
    const { id } = await engine.run('bad');
    expect((await app.cli('alerts --limit 1')).stdout.split('\n')).toEqual([
      expect.stringMatching(/^RAISED +CODE +ALERT$/),
      expect.stringMatching(/^\S+Z {2}TQL-OPS-9009 {2}\(stands\) Calendar 'listed'/),
      expect.stringContaining(`TQL-OPS-7003  Execution ${id}`),
      '',
    ]);
    await app.query(HOLIDAYS);
    expect((await app.cli('alerts')).stdout).not.toContain('(stands)');
  });
});
