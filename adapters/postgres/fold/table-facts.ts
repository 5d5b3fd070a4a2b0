import { joined, type Statement, sql } from '../../sql/statement.ts';
import { arrayElement } from '../../values/structured.ts';
import { Flight } from '../flight.ts';
import { ownStatement } from '../statement-text.ts';
import type { Wire } from '../wire.ts';
import type { Candidate } from './read-candidate.ts';

export interface ColumnFacts {
  readonly typeId: number;
  /** Equal only when the bytes are: no case-insensitive collation. */
  readonly isDeterministic: boolean;
  /** Changing it may collide with, or cascade to, another row. */
  readonly isConstrained: boolean;
}

export interface TableFacts {
  /** Nothing can observe whether the rows arrive in one statement or many. */
  readonly isOblivious: boolean;
  readonly columns: ReadonlyMap<string, ColumnFacts>;
  /** For each bind: the array type that can carry it, or else its own type's name, to cast from text. */
  readonly carriers: readonly (number | string)[];
}

const arrayOf = (items: readonly (string | number)[]): string => `{${items.map((item) => arrayElement(String(item)))}}`;

function observers({ verb, functions }: Candidate): Statement[] {
  // Written in SQL or a procedural language and not immutable, so it may read the table.
  const mayRead = sql`select p.oid from pg_proc p join pg_language l on l.oid = p.prolang
    where p.oid >= 16384 and p.provolatile <> 'i' and l.lanname not in ('c', 'internal')`;
  return [
    sql`pg_class where oid in (table family) and (relkind not in ('r', 'p') or relhasrules or relrowsecurity)`,
    sql`pg_trigger where tgrelid in (table family) and (not tgisinternal or tgconstraint = 0)`,
    sql`pg_constraint where confrelid in (table family)
      and (conrelid in (table family) or (${verb === 'delete'} and confdeltype not in ('a', 'r')))`,
    sql`pg_depend where refclassid = 'pg_proc'::regclass and refobjid in (${mayRead})
      and (classid in ('pg_operator'::regclass, 'pg_cast'::regclass, 'pg_type'::regclass)
        or objid in (select oid from pg_attrdef where adrelid in (table family)
          union all select oid from pg_constraint where conrelid in (table family) or contypid <> 0))`,
    sql`pg_proc where proname = any (${arrayOf(functions)}::name[]) and proname <> 'gen_random_uuid'
      and (proretset or provolatile = 'v' or oid in (${mayRead}) or proname like '%\\_to\\_xml%')`,
  ];
}

export async function readTableFacts(
  wire: Wire,
  candidate: Candidate,
  typeIds: readonly number[],
): Promise<TableFacts> {
  const table = sql`${candidate.table}::regclass::oid`;
  const withFamily = sql`with recursive family (oid) as
    (select ${table} union select inhrelid from pg_inherits join family on inhparent = family.oid)`;
  const queries = [
    sql`${withFamily} select ${joined(
      observers(candidate).map((rows) => sql`not exists (select from ${rows})`),
      ' and ',
    )}`,
    sql`${withFamily}, constrained as (
        select a.attname, a.attgenerated from pg_index i join pg_attribute a on a.attrelid = i.indrelid
        where i.indrelid in (table family) and (i.indisunique or i.indisexclusion)
          and (a.attnum = any (i.indkey) or i.indexprs is not null or i.indpred is not null))
      select a.attname, a.atttypid, coalesce(c.collisdeterministic, true),
        exists (select from constrained k where k.attname = a.attname or k.attgenerated <> '')
      from pg_attribute a left join pg_collation c on c.oid = a.attcollation
      where a.attrelid = ${table} and a.attnum > 0 and not a.attisdropped`,
    sql`select case when typarray <> 0 and typdelim = ',' then typarray end, format_type(t.oid, -1)
      from unnest(${arrayOf(typeIds)}::oid[]) with ordinality as bind (oid, n) join pg_type t using (oid) order by n`,
  ];
  const [verdict, columns, carriers] = await wire.results(
    queries.reduce((flight, query) => flight.query(ownStatement(query), query.cells), new Flight()),
  );
  return {
    isOblivious: verdict?.rows[0]?.[0] === 't',
    columns: new Map(
      columns?.rows.map(([name, typeId, deterministic, constrained]) => [
        String(name),
        { typeId: Number(typeId), isDeterministic: deterministic === 't', isConstrained: constrained === 't' },
      ]),
    ),
    carriers: carriers?.rows.map(([arrayId, name]) => (arrayId ? Number(arrayId) : String(name))) ?? [],
  };
}
