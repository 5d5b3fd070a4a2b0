import { joined, raw, type Statement, sql } from './statement.ts';

const column = (name: string): Statement => raw(`"${name.replaceAll('"', '""')}"`);

// The line break ends a remark that the query may end with.
const rowsOf = (query: Statement): Statement => sql`(${query}\n) tql_rows`;

/** The keys that cut a query's rows into `count` equal ranges, in order, and any key that is null. */
export function rangeEnds(query: Statement, key: string, count: number): Statement {
  const tiles = sql`select ${column(key)} as row_key, ntile(${raw(String(count))}) over (order by ${column(key)}) as tile from ${rowsOf(query)}`;
  const neighbours = sql`select row_key, tile, lead(tile) over (order by row_key) as next_tile from (${tiles}) tiles`;
  return sql`select row_key from (${neighbours}) neighbours where tile <> next_tile or row_key is null order by row_key`;
}

/** A query's rows whose keys are greater than `after` and at most `upTo`, in key order. */
export function withinRange(
  query: Statement,
  key: string,
  after: string | undefined,
  upTo: string | undefined,
): Statement {
  const conditions = [
    raw('1 = 1'),
    ...(after === undefined ? [] : [sql`${column(key)} > ${after}`]),
    ...(upTo === undefined ? [] : [sql`${column(key)} <= ${upTo}`]),
  ];
  return sql`select * from ${rowsOf(query)} where ${joined(conditions, ' and ')} order by ${column(key)}`;
}
