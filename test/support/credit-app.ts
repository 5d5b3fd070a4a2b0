import { createApp, DATE, job } from './app.ts';
import { holdLock } from './locks.ts';

export const RUN = `job run credit --business-date ${DATE}`;

/** A frozen account refuses its credit. */
export const accountTable = (count) => `
  create table account (
    id bigint primary key,
    balance integer not null default 0,
    frozen boolean not null default false,
    constraint frozen_is_untouched check (not frozen or balance = 0));
  insert into account (id) select generate_series(1, ${count});`;

export const CREDIT_FILES = {
  'batch/accounts.sql': `select id from account
    /*%if chunk.after != null */ where id > cast(/* chunk.after */ '0' as bigint) /*%end*/ order by id`,
  'batch/all-accounts.sql': 'select id from account order by id',
  'batch/credit.sql': 'update account set balance = balance + 1 where id = /* row.id */ 1',
};

export const creditStep = (chunk) => ({
  id: 'credit',
  chunk: {
    reader: { sql: { file: 'accounts.sql' } },
    writer: { sql: { file: 'credit.sql' } },
    commitEvery: 10,
    ...chunk,
  },
});

export const spooledCredit = (chunk) => [
  { id: 'extract', sql: { file: 'all-accounts.sql', mode: 'query-spool' } },
  creditStep({ reader: { spool: 'steps.extract.spool' }, ...chunk }),
];

/** An app whose job `credit` adds 1 to every account's balance. `ledger` is where the accounts are, if not on main. */
export async function createCreditApp({ accounts = 100, chunk, document, files, sql = '', ledger, ...options }) {
  const app = await createApp({
    database: 'postgres',
    ...options,
    files: {
      ...CREDIT_FILES,
      'batch/credit.yml': job('credit', { pipeline: [creditStep(chunk)], ...document }),
      ...files,
    },
  });
  const { query, url } = ledger ?? app;
  await query(accountTable(accounts) + sql);
  return Object.assign(app, {
    /** How many accounts have each balance. */
    balances: async () =>
      Object.fromEntries(
        (await query('select balance, count(*) from account group by 1')).map(([balance, n]) => [balance, Number(n)]),
      ),
    freeze: (...ids) =>
      query(`update account set frozen = id = any ('{${ids}}') where frozen or id = any ('{${ids}}')`),
    /** Makes the writer wait when it comes to an account. */
    block: (id) => holdLock(url, `select from account where id = ${id} for update`),
    history: async () => JSON.parse((await app.cli('job history --json --limit 1000')).stdout),
  });
}
