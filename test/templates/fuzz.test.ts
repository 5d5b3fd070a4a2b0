import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { render } from './rendering.ts';

const PAYLOAD = { a: '<x>', n: 1.5, list: [1, null, { a: [] }] };
const soup = (bits, maxLength) =>
  fc
    .array(fc.oneof({ weight: 20, arbitrary: fc.constantFrom(...bits) }, fc.string({ unit: 'binary', maxLength: 2 })), {
      maxLength,
    })
    .map((parts) => parts.join(''));

const { expression } = fc.letrec((tie) => ({
  expression: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(
      ...'${payload.a} ${payload.n} ${payload.list} ${payload} ${x} 0 null ~{::f} ~{} |<${x}|'.split(' '),
    ),
    soup("${ } ~{ :: ( ) [ ] | ' , . ? : = ! - # @ _ 1 payload f not".split(' '), 8),
    fc
      .tuple(tie('expression'), fc.constantFrom(...'+ - * / % < == and or ?: ?'.split(' ')), tie('expression'))
      .map((parts) => `(${parts.join(' ')})`),
  ),
}));
const directive = fc
  .tuple(
    fc.constantFrom('text="', 'utext="', 'if="', 'each="x : ', 'with="x=', 'replace="', 'href="', 'style="'),
    expression,
  )
  .map(([start, value]) => ` th:${start}${value}"`);
const MARKUP =
  '< > </ /> <p <p> </p> <b> </b> <form> <svg> <style> </style> <script> <title> <!-- --> <! <? <![CDATA[ </br> [[ ]] [( )] [# [/] " = &';
const template = fc
  .array(
    fc.oneof(
      soup([...MARKUP.split(' '), ' ', '\n', '<i th:fragment="f">f</i>', '[# th:fragment="f"]f[/]'], 6),
      expression.map((inner) => `[(${inner})]`),
      directive.map((attribute) => `<a${attribute}>[[\${x}]]</a>`),
      directive.map((attribute) => `[#${attribute}][[\${x}]][/]`),
    ),
    { maxLength: 4 },
  )
  .map((parts) => parts.join(''));

/** Whether it rendered. Throws on any failure but a coded one with a place. */
function renders(file, source) {
  try {
    return typeof render({ [file]: source }, PAYLOAD) === 'string';
  } catch (error) {
    if (error instanceof DaybookError && error.code.startsWith('TQL-TPL-') && error.place?.line) return false;
    throw error;
  }
}

test.each(['a.html', 'a.txt'])('any %s either renders or fails with a code and a line', (file) => {
  let rendered = 0;
  const property = fc.property(template, (source) => {
    rendered += Number(renders(file, source));
  });
  fc.assert(property, { seed: 20270105, numRuns: 20_000 });
  expect(rendered).toBeGreaterThan(2000);
});

// A parser that is quadratic in any of these would meet the test's timeout.
test.each(['[', '[[ ', '[#', '[#a ', '[/', '<', '<a ', '</a>', '<!--', '<!---->', '<br>', '\n', '[(1)]', '[(|', "[('"])(
  'a megabyte of %j does not hang the parser',
  (unit) => {
    const source = unit.repeat(2 ** 20 / unit.length);
    for (const file of ['a.html', 'a.txt']) expect(() => renders(file, source)).not.toThrow();
  },
);
