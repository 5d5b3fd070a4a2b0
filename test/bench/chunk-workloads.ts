const bind = (column) => `/* row.${column} */ null`;
export const BIND = /\/\* row\.(\w+) \*\/ null/g;

const NARROW = {
  name: "'customer ' || id",
  amount: '(id % 9973 / 7.0)::numeric(12, 2)',
  day: "date '2026-01-01' + (id % 365)::int",
};

const KINDS = [
  (i) => `'text ' || id * ${i}`,
  (i) => `(id * ${i} % 99991 / 13.0)::numeric(14, 4)`,
  (i) => `(id * ${i} % 1000003)::int`,
  (i) => `date '2026-01-01' + (id * ${i} % 365)::int`,
  (i) => `timestamp '2026-01-01' + id * ${i} * interval '1.000001 s'`,
  (i) => `id % ${i} = 0`,
];
const WIDE = Object.fromEntries(Array.from({ length: 29 }, (_, i) => [`c${i + 1}`, KINDS[i % KINDS.length](i + 1)]));

function upsert(columns) {
  const names = Object.keys(columns);
  return `insert into target (id, ${names}) values (${['id', ...names].map(bind).join(', ')})
    on conflict (id) do update set ${names.map((name) => `${name} = excluded.${name}`)}`;
}

/** `columns` are those beside `id`. With two `writers`, the second is for the rows whose `is_reversal` is true. */
export const WORKLOADS = {
  upsert: { columns: NARROW, writers: [upsert(NARROW)] },
  'update by key': {
    columns: NARROW,
    isTargetFilled: true,
    writers: [`update target set amount = amount + ${bind('amount')}, day = ${bind('day')} where id = ${bind('id')}`],
  },
  '30 columns': { columns: WIDE, writers: [upsert(WIDE)] },
  'writer with if': {
    columns: { ...NARROW, is_reversal: 'hashint8(id) % 20 = 0' },
    writers: [upsert(NARROW), `insert into target (id, amount) values (${bind('id')}, 0 - ${bind('amount')})`],
  },
};

export function createTables({ columns }, rows) {
  return `drop table if exists source, target, peer_checkpoint, peer_skip;
    create table source as select id, ${Object.entries(columns).map(([name, value]) => `${value} as ${name}`)}
      from generate_series(1::bigint, ${rows}) id;
    alter table source add primary key (id);
    create table target (like source including all);
    create table peer_checkpoint as select ''::text as last_key;
    create table peer_skip (row_key text, message text)`;
}

export function sqlFiles({ writers: [usual, other] }) {
  return {
    'batch/read.sql':
      'select * from source /*%if chunk.after != null */ where id > /* chunk.after */ 0 /*%end*/ order by id',
    'batch/write.sql': other ? `/*%if row.is_reversal */ ${other} /*%else*/ ${usual} /*%end*/` : usual,
  };
}

export const chunkStep = (options) => ({
  id: 'write',
  chunk: { reader: { sql: { file: 'read.sql' } }, writer: { sql: { file: 'write.sql' } }, ...options },
});
