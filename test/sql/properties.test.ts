import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { postgresSyntax } from '../../adapters/postgres/syntax.ts';
import { lex } from '../../adapters/sql/lexer.ts';
import { Renderer } from '../../engine/sql/renderer.ts';
import { parse, render, sqlOf } from './support.ts';

const settings = { seed: 20270131, numRuns: 1000 };

const FRAGMENTS = [
  ...`' '' " $$ $a$ $1 E' \\ -- /* */ /*% /*# /*+ /*! { } ( ) [ ] ; , . - = 1 1.5 v xs x row. select not in date 😀`.split(
    ' ',
  ),
  ...[' ', '\n', '\r', '/* v */', '/* xs */', '/* x */', '/*# {v} */', '/*%if v */', '/*%else */', '/*%end*/'],
  ...['/*%elseif ', '/*%for x : xs', " separator '", '/*%for x : xs */'],
];
const fragment = fc.oneof(
  { arbitrary: fc.constantFrom(...FRAGMENTS), weight: 20 },
  { arbitrary: fc.string({ unit: 'binary', maxLength: 2 }), weight: 1 },
);
const soup = fc.array(fragment, { maxLength: 14, size: 'max' }).map((pieces) => pieces.join(''));

/** Runs `check`, which may fail only with a coded error that points into the text. */
function unlessRefused(text, check) {
  try {
    check();
  } catch (error) {
    if (!(error instanceof DaybookError)) throw error;
    expect(error.code).toMatch(/^TQL-SQL-/);
    expect(error.place.file).toBe('q.sql');
    expect(error.place.line).toBeLessThanOrEqual(text.split('\n').length);
  }
}

test('tokens rejoin to their source, and each is where it says it is', () => {
  const property = fc.property(soup, (text) =>
    unlessRefused(text, () => {
      let before = '';
      for (const token of lex(text, postgresSyntax, 'q.sql')) {
        const lines = before.split('\n');
        expect([token.line, token.column]).toEqual([lines.length, lines.at(-1).length + 1]);
        before += token.text;
      }
      expect(before).toBe(text);
    }),
  );
  fc.assert(property, settings);
});

test('any text renders with a value for each bind, or is refused with a code and a place', () => {
  const property = fc.property(soup, (text) =>
    unlessRefused(text, () => {
      const { binds, types } = render(`select ${text}`, { v: 'a', xs: [1, 2] });
      expect(types).toHaveLength(binds.length);
    }),
  );
  fc.assert(property, { ...settings, numRuns: 5000 });
});

// A model of templates. A piece has its source, and `emit` gives the SQL and binds that it should render.
const plain = (source, sql = source) => ({ source, emit: () => [{ sql, binds: [] }] });
const sequence = (pieces) => ({
  source: pieces.map(({ source }) => source).join(' '),
  emit: (values) => pieces.flatMap(({ emit }) => emit(values)),
});

const quoted = fc.oneof(
  soup.map((text) => `'${text.replaceAll("'", "''")}'`),
  soup.map((text) => `E'${text.replace(/['\\]/g, '\\$&')}'`),
  soup.map((text) => `$q$${text}$q$`),
);
const leaf = fc.oneof(
  quoted.map((text) => plain(`, ${text}`)),
  soup.map((text) => plain(`, "${text.replaceAll('"', '""')}"`)),
  soup.map((text) => plain(`--${text.replace(/[\r\n]/g, '')}\n`)),
  soup.map((text) => plain(`, a /* some words ${text.replace(/\*\/|\./g, ' ')} */ , b`, ', a , b')),
  fc.oneof(quoted, fc.constantFrom('1', '-2.5', 'null', 'now()', "date '2027-01-01'")).map((dummy) => ({
    source: `, /* v */ ${dummy}`,
    emit: ({ v }) => [{ sql: ', ?', binds: [v] }],
  })),
  quoted.map((dummy) => ({
    source: `, a in /* xs */ (${dummy})`,
    emit: ({ xs }) => [{ sql: `, a in (${xs.map(() => '?').join(', ') || 'null'})`, binds: xs }],
  })),
);
const { body } = fc.letrec((tie) => ({
  body: fc.array(tie('piece'), { maxLength: 4 }).map(sequence),
  piece: fc.oneof({ maxDepth: 3 }, leaf, leaf, tie('choice'), tie('loop')),
  choice: fc.tuple(tie('body'), tie('body')).map(([yes, no]) => ({
    source: `/*%if v != null */${yes.source}/*%else */${no.source}/*%end*/`,
    emit: (values) => (values.v === null ? no : yes).emit(values),
  })),
  loop: tie('body').map((inner) => ({
    source: `/*%for v : xs */${inner.source}/*%end*/`,
    emit: (values) => values.xs.flatMap((v) => inner.emit({ ...values, v })),
  })),
}));

const userText = soup.map((text) => text.toWellFormed());
const values = fc.record({ v: fc.option(userText, { freq: 3 }), xs: fc.array(userText, { maxLength: 3 }) });
const withoutSpace = (text) => text.replace(/\s/g, '');

test('a template renders the SQL and the binds that its model predicts', () => {
  const property = fc.property(body, values, ({ source, emit }, params) => {
    const expected = emit(params);
    const { sql, binds } = render(`select 0 ${source}`, params);
    expect(binds).toEqual(expected.flatMap((piece) => piece.binds));
    expect(withoutSpace(sql)).toBe(withoutSpace(`select 0 ${expected.map((piece) => piece.sql).join('')}`));
  });
  fc.assert(property, { ...settings, numRuns: 400 });
});

test("a user's values have no effect on the SQL text", () => {
  const property = fc.property(body, values, ({ source }, { v, xs }) => {
    const harmless = { v: v === null ? null : 'a', xs: xs.map(() => 'a') };
    expect(render(`select 0 ${source}`, { v, xs }).sql).toBe(render(`select 0 ${source}`, harmless).sql);
  });
  fc.assert(property, { ...settings, numRuns: 200 });
});

test('a row renders the same whichever rows came before it', () => {
  const columns = [{ name: 'doc', type: 'jsonb' }];
  const names = /(?<=\/\* |%if |%for v : )(?:v|xs)\b/g;
  const property = fc.property(body, fc.array(values, { maxLength: 5 }), ({ source }, rows) => {
    const template = parse(`select 0 ${source.replace(names, 'row.doc.$&')}`);
    const create = () => new Renderer(template, { context: {}, columns });
    const reused = create();
    for (const row of rows.map((doc) => [JSON.stringify(doc)])) {
      const [again, fresh] = [reused.render(row), create().render(row)];
      expect([sqlOf(again), again.cells]).toEqual([sqlOf(fresh), fresh.cells]);
    }
  });
  fc.assert(property, { ...settings, numRuns: 200 });
});

test('embedded text that is accepted holds only names, numbers, dots, commas and signs', () => {
  const property = fc.property(userText, (v) =>
    unlessRefused('', () => {
      const { sql } = render('select /*# {v} */', { v });
      expect(sql).toMatch(/^(?:[\p{L}\p{N}_., ]|-(?!-))*$/u);
    }),
  );
  fc.assert(property, settings);
});
