import { expect, test } from 'vitest';
import { DATE, describeOn } from '../support/app.ts';
import { createPipeline, spool, stepLines } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';

// At a millisecond a row, it would outlast any test.
const SLOW_ROWS = `select id, repeat('x', 5000) as padding, pg_sleep(0.001)
  from (select generate_series(1, (select n from size)) as id) ids`;

/** An app whose command is in the middle of a spool, and has stored some of it. */
async function whileSpooling(database) {
  const { app, engine } = await createPipeline([spool('extract', SLOW_ROWS)], {
    database,
    sql: 'create table size as select 10000000 as n',
  });
  const command = app.start(`job run close --business-date ${DATE}`);
  await until(() => app.value('select 1 from tql_spool_page'));
  return { app, engine, command, id: await app.value('select execution_id from tql_job_execution') };
}

describeOn(['postgres', 'pooler'], 'a query-spool step', (database) => {
  test.each([
    ['Ctrl-C', ({ command }) => command.kill('SIGINT')],
    ['SIGTERM', ({ command }) => command.kill('SIGTERM')],
    ['a cancel from another process', ({ engine, id }) => engine.cancel(id)],
  ])('stops on %s, leaves no partial spool, and is extracted afresh on resuming', async (_, stop) => {
    const spooling = await whileSpooling(database);
    const { app, engine, command, id } = spooling;
    await stop(spooling);
    expect(await command.ended).toMatchObject({ code: 1, stdout: expect.stringMatching(/close STOPPED/) });
    expect(await app.query('select spool_id from tql_spool union select spool_id from tql_spool_page')).toEqual([]);

    await app.query('update size set n = 30');
    expect(stepLines(await engine.rerun(id, { fromFailedStep: true }))).toEqual(['extract COMPLETED 30']);
  });
});
