import fc from 'fast-check';
import { parseDocument } from 'htmlparser2';
import { expect, test } from 'vitest';
import { compile, html } from './rendering.ts';

const link = (url, expression = '${payload.url}') => html(`<a th:href="${expression}"></a>`, { url }).slice(9, -6);

test("unescaped output keeps the template's markup and escapes data, through variables and fragments", () => {
  const source =
    '<p th:with="x=|<b class=\'a\'>${payload.a}</b>|" th:insert="~{:: raw(${x} + \'<br>\')}"></p>' +
    '<th:block th:if="false"><i th:fragment="raw(y)" th:utext="${y}"></i></th:block>';
  expect(html(source, { a: '<u>' })).toBe("<p><i><b class='a'>&lt;u&gt;</b><br></i></p>");
});

test.each([
  "|<a href='${payload.a}'>|",
  "'<' + ${payload.a}",
  "'<a title='",
  '|<script>${payload.a}</script>|',
  "'<!--'",
])('unescaped output cannot put data inside a tag or script with %s', (expression) =>
  expect(() => html(`<p th:utext="${expression}"></p>`, { a: 'x' })).toThrow(/7002.*whole tags/),
);

test.each([
  'javascript:alert(1)',
  ' JaVa\tScRiPt:alert(1)',
  '\u0001javascript:alert(1)',
  'vbscript:x',
  'data:text/html,x',
  'data:image/png;base64,AA',
  'file:///a',
  '\\\\corp.test\\share',
  '//corp.test',
])('the link %j from data leads nowhere', (url) => expect(link(url)).toBe('about:invalid'));

test('a link keeps ordinary URLs, and schemes that the template itself writes', () => {
  const urls = ['https://corp.test/a?b=1', 'mailto:a@corp.test', 'tel:+81', '/orders/1', '#top'];
  expect(urls.map((url) => link(url))).toEqual(urls);
  expect(link('7', '|depot://bin/${payload.url}|')).toBe('depot://bin/7');
  expect(link('script:x', '|java${payload.url}|')).toBe('about:invalid');
  expect(link('x', '|javascript:${payload.url}|')).toBe('about:invalid');
  expect(link('javascript&colon;x')).toBe('javascript&amp;colon;x');
  const url = 'data:image/png;base64,AA==';
  expect(html('<img th:src="${payload.url}">', { url })).toBe(`<img src="${url}">`);
});

test('data in CSS may be a colour or a list of fonts, and no more', () => {
  const source = '<style>p { font-family: [(${payload.a})] }</style><p th:style="|color: ${payload.b}|"></p>';
  const page = (a, b) => `<style>p { font-family: ${a} }</style><p style="color: ${b}"></p>`;
  expect(html(source, { a: `'Noto Sans', "明朝"`, b: '#c00' })).toBe(page(`'Noto Sans', "明朝"`, '#c00'));
  for (const a of ['"</style><b>"', 'x; position: fixed', 'url(x)', "'open", 'a } b {', '\\3b '])
    expect(html(source, { a, b: a })).toBe(page('unset', 'unset'));
});

test.each([
  '<a th:onclick="${payload.a}"></a>',
  '<iframe th:srcdoc="${payload.a}"></iframe>',
  '<meta http-equiv="refresh" th:content="${payload.a}">',
  '<base th:href="${payload.a}">',
  '<script>x = [[${payload.a}]]</script>',
  '<script th:text="${payload.a}"></script>',
  '<svg><script><a>[[${payload.a}]]</a></script></svg>',
  '<style th:insert="~{}"></style>',
])('%s does not compile, since no escaping would make it safe', (source) => {
  expect(() => compile({ 'a.html': source })).toThrow(/^TQL-TPL-7002/);
});

test('no payload text changes the elements or attributes of a page', () => {
  const template = compile({
    'a.html': `<title>[(\${a})]</title><style>p { color: [(\${a})] }</style><textarea th:utext="\${a}"></textarea>
      <p th:title="\${a}" th:style="\${a}">[[\${a}]] <[(\${a})]> [(|\${a}\${a}|)]</p><p th:utext="|<b>\${a}</b>|"></p>
      <div th:replace="~{tql/email/hc-email :: hcButton(\${a}, \${a})}"></div>`,
  });
  const outline = ({ type, name, attribs = {}, children = [] }) =>
    type === 'text' ? '' : `${type} ${name} ${Object.keys(attribs)} (${children.map(outline).join('')})`;
  const outlineWith = (a) => outline(parseDocument(template.render({ a })));
  const bits = ['<', '>', '"', "'", ' ', '/', '=', '&', 'img', 'x', '</style>', '</title>', '<!--', '-->', '\n', '\0'];
  const expected = outlineWith('x');
  const hostile = fc.array(fc.constantFrom(...bits), { maxLength: 12 }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(hostile, (a) => outlineWith(a) === expected),
    { seed: 20270105, numRuns: 3000 },
  );
});
