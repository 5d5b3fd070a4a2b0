import { update } from '../support/pipeline.ts';
import { until } from '../support/processes.ts';
import { createScheduledApp, setClock } from '../support/serving.ts';

// In March 2100 the 1st is a Monday. `bank` is closed on Friday the 5th, and `listed` reads the table `holiday`.
const CALENDARS = {
  version: 'tesseraql/v1',
  calendars: {
    bank: { holidays: { dates: ['2100-03-05'] } },
    listed: { holidays: { source: { table: 'holiday', date: 'day', calendar: 'calendar' } } },
  },
};
export const HOLIDAYS = `create table holiday (day date, calendar text);
  insert into holiday values ('2100-03-02', 'listed'), ('2100-03-03', 'another')`;

export const daily = (rest) => ({ trigger: { schedule: { cron: '0 0 2 * * ?', ...rest } } });
export const after = (jobId) => ({ trigger: { after: jobId } });

/** A pipeline that logs its run, and then fails for the dates in the table `trouble`. */
export const fragile = (id) => ({
  pipeline: [
    update('log', `insert into log (job, day) values ('${id}', /* batch.businessDate */ '2000-01-01')`),
    update('check', "update trouble set n = 1 / n where day = /* batch.businessDate */ '2000-01-01'"),
  ],
});

export async function createOperatedApp(jobs, { files, sql = '', config, ...options } = {}) {
  const app = await createScheduledApp(jobs, {
    ...options,
    config: { ...config, batch: { slaSweepInterval: '50ms', ...config?.batch } },
    files: { 'calendars/all.yml': CALENDARS, ...files },
    sql: `create table trouble (day date, n int default 0); ${sql}`,
  });
  const swept = (instant) =>
    until(() => app.value(`select count(*) > 0 or null from tql_app where deadlines_checked_until >= '${instant}'`));
  return Object.assign(app, {
    /** Waits until a node has checked the deadlines up to an instant. */
    swept,
    /** Moves the clock under a serving node, and waits for its SLA sweep. */
    async sweepAt(instant) {
      await setClock(app, instant);
      await swept(instant);
    },
    /** The payloads of the stored alerts with a code. */
    payloads: async (code) =>
      (await app.query(`select payload from tql_alert where code = '${code}' order by payload`)).map(([text]) =>
        JSON.parse(text),
      ),
    standing: async () => (await app.query('select code from tql_alert where ended_at is null')).flat(),
  });
}
