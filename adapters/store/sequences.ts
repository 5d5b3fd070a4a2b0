import type { Dialect, Transaction } from '../database/port.ts';
import { insertInto, sql } from '../sql/statement.ts';
import { Exact } from '../values/value.ts';
import { type JobKey, NO_TENANT } from './records.ts';

/** The next number of a gapless counter. Its row stays locked until `tx` ends, and a rollback gives the number back. */
export async function takeNumber(
  tx: Transaction,
  dialect: Dialect,
  { app, tenant = NO_TENANT }: JobKey,
  name: string,
): Promise<Exact> {
  const counter = sql`app_name = ${app} and tenant_id = ${tenant} and name = ${name}`;
  const results = await tx.run([
    dialect.unlessPresent(insertInto('tql_doc_sequence', { app_name: app, tenant_id: tenant, name, last_value: 0 })),
    sql`update tql_doc_sequence set last_value = last_value + 1 where ${counter}`,
    sql`select last_value from tql_doc_sequence where ${counter}`,
  ]);
  return new Exact('bigint', String(results.at(-1)?.rows[0]?.[0]));
}
