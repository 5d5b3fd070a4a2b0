import { expect, test } from 'vitest';
import { createApp, DATE, describeOn, job } from '../support/app.ts';
import { appWithSql, completeJob, runJob } from './support.ts';

const PARCELS = `
  create type state as enum ('new', 'late');
  create table parcels (id int, unit varchar(5), state state, due date, tag uuid);
  insert into parcels values
    (1, 'a', 'new', '2027-01-30', '00000000-0000-0000-0000-000000000001'),
    (2, 'b', 'late', '2027-01-31', null),
    (3, null, null, null, null)`;
const INPUT = {
  unit: {},
  days: { type: 'integer' },
  since: { type: 'date' },
  ids: { type: 'array', items: { type: 'integer' } },
  units: { type: 'array' },
};
const OPTIONAL_UNIT = "(/* params.unit */ 'x' is null or unit = /* params.unit */ 'x')";
const OPTIONAL_DATE = "(/* params.since */ '2027-01-01' is null or due >= /* params.since */ '2027-01-01')";

describeOn('postgres', 'binds', (database) => {
  test.each([
    [OPTIONAL_UNIT, {}, '1,2,3'],
    [OPTIONAL_UNIT, { unit: 'b' }, '2'],
    [OPTIONAL_UNIT, { unit: "' or 1=1 --" }, null],
    [OPTIONAL_DATE, {}, '1,2,3'],
    ['(/* params.days */ 1 is null or due > current_date - /* params.days */ 1)', {}, '1,2,3'],
    [OPTIONAL_DATE, { since: DATE }, '2'],
    ["(/* params.unit */ 'x' is null or state = /* params.unit */ 'new')", { unit: 'late' }, '2'],
    ["tag = /* params.unit */ 'x'", { unit: '00000000-0000-0000-0000-000000000001' }, '1'],
    ["due = /* batch.businessDate */ '2027-01-01' - /* params.days */ 1", { days: 1 }, '1'],
    ["due = /* params.businessDate */ '2027-01-01'", {}, '2'],
    ["unit like /* params.unit + '%' */ 'x%'", { unit: 'a' }, '1'],
    ["concat(unit, /* params.unit */ 'x') = 'ab'", { unit: 'b' }, '1'],
    ['id in /* params.ids */ (1)', { ids: [1, 3] }, '1,3'],
    ['id in /* params.ids */ (1)', { ids: [] }, null],
    ["state in /* params.units */ ('new')", { units: ['late'] }, '2'],
    ['id not in /* params.ids */ (1)', { ids: [1] }, '2,3'],
    ["unit not in /* params.units */ ('x')", { units: [] }, '1,2,3'],
    ["state not in /* params.units */ ('new') and id > 1", {}, '2,3'],
    ['id = any(/* params.ids */ array[1])', { ids: [2, 3] }, '2,3'],
    ["unit = any(/* params.units */ '{x}')", { units: ['b', 'c,"d'] }, '2'],
    ["/*%for id : params.ids separator 'or' */ id = /* id + id_index */ 1 /*%end*/", { ids: [1, 2] }, '1,3'],
  ])('where %s with %j finds %s', async (condition, params, ids) => {
    const text = `create table found as select string_agg(id::text, ',' order by id) from parcels where ${condition}`;
    const app = await appWithSql(text, { database, sql: PARCELS, input: INPUT });
    await completeJob(app, params);
    expect(await app.value('table found')).toBe(ids);
  });

  test('a statement takes 65,535 binds, and one more is refused with the way out', async () => {
    const app = await appWithSql("select 1 where 'a' in /* params.units */ ('x')", { database, input: INPUT });
    expect((await runJob(app, { units: Array(65_535).fill('a') })).status).toBe('COMPLETED');
    expect((await runJob(app, { units: Array(65_536).fill('a') })).exitMessage).toMatch(/65536 binds.*= any/);
  });

  test('a params: key hides the ambient name', async () => {
    const arm = { params: { batch: 'params.unit' } };
    const app = await appWithSql("create table found as select /* batch */ 'x'::text", { database, arm });
    await completeJob(app, { unit: 'mine' });
    expect(await app.value('table found')).toBe('mine');
  });

  test("an earlier step's values reach SQL exactly, and its nulls keep their types", async () => {
    const first = (column) => `steps.read-terms.first.${column}`;
    const params = { id: first('id'), price: first('unitPrice'), at: first('at'), days: first('days') };
    const pipeline = [
      { id: 'read-terms', sql: { file: 'read.sql' } },
      { id: 'write', sql: { file: 'write.sql', mode: 'update', params } },
    ];
    const files = {
      'batch/q/job.yml': job('q', { pipeline }),
      'batch/q/read.sql': `select 0 as id, 9007199254740993 as ID, 1.10 as "unitPrice",
        timestamp '2027-01-31 00:00:00.000001' as at, null::int as days`,
      'batch/q/write.sql': `create table found as select /* id */ 1 a, /* price * 2 */ 1 b, /* at */ now() c,
        current_date < current_date - /* days */ 1 d`,
    };
    const app = await createApp({ database, files });
    await completeJob(app);
    expect(await app.query('table found')).toEqual([['9007199254740993', '2.20', '2027-01-31 00:00:00.000001', null]]);
  });
});
