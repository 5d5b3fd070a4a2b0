import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Exact, Row } from '../../adapters/values/value.ts';
import { compile, html, render, text } from './rendering.ts';

const PAYLOAD = `{"id": 9007199254740993, "sum": 1.10, "zero": 0.00, "name": "Ann", "key": "name", "gone": null,
  "list": ["a", "b", "c"], "map": {"x": 1, "y": 2}, "no": "no", "blank": ""}`;

test.each([
  ['${payload.id}', '9007199254740993'],
  ['${payload.id + 1}', '9007199254740994'],
  ['${payload.sum} + 1.20', '2.30'],
  ['1 + 2 * 3 - -1', '8'],
  ['(7 mod 4) div 2', '1.5'],
  ['${payload.gone}', ''],
  ['${payload.absent?.deeper.still}', ''],
  ['${payload.size}', ''],
  ['${payload.constructor}', ''],
  ['${unknown}', ''],
  ['${payload.list.size}', '3'],
  ['${payload.list[1]}', 'b'],
  ["${payload[payload.key]} + ${payload['sum']}", 'Ann1.10'],
  ['${payload.map}', '{"x":1,"y":2}'],
  ["'it\\'s )] ' + ${'''a''' + \"b\"}", "it's )] 'a'b"],
  ['|Dear ${payload.name}${payload.gone}, $5 |', 'Dear Ann, $5 '],
  ["${payload.gone} ?: 'none'", 'none'],
  ["${payload.zero ?: 'none'}", '0.00'],
  ["${payload.sum > 1} ? 'big' : small", 'big'],
  ["${payload.sum} lt 1 ? 'small'", ''],
  ['${payload.sum == 1.1 and payload.id != 9007199254740992}', 'true'],
  ["${payload.name} eq 'Ann' and not ${payload.gone}", 'true'],
  ['${payload.gone > 0 || payload.gone <= 0}', 'false'],
  ['${payload.gone == null && payload.sum >= 1.1}', 'true'],
  ['!${payload.zero} and !${payload.no} and ${payload.blank}', 'true'],
])('%s gives "%s"', (expression, expected) => {
  expect(text(`[(${expression})]`, PAYLOAD)).toBe(expected);
});

test('database rows are read by column, with their values exact', () => {
  const row = new Row([{ name: 'sum', type: 'decimal' }], ['12345678901234567890.50']);
  const template = compile({ 'a.html': '<td th:each="c : ${columns}" th:text="${row[c.name]}">x</td>[[${on}]]' });
  const on = new Exact('date', '2027-01-31');
  expect(template.render({ row, columns: [{ name: 'sum' }], on })).toBe('<td>12345678901234567890.50</td>2027-01-31');
  expect(() => template.render({ row, columns: [{ name: 'sun' }] })).toThrow(/7003.*no column 'sun'/);
});

describe('text mode', () => {
  test('escapes [[ ]] and not [( )], and never reads a value as a template', () => {
    expect(text('[[${payload.a}]] [(${payload.a})]', { a: '<[(${1})]>' })).toBe('&lt;[(${1})]&gt; <[(${1})]>');
  });

  test('leaves other brackets alone', () => {
    expect(text('[#12] [(sic)] [[a]] [/b] [#[(${payload.a})]] [[[${payload.a}]]]', { a: 7 })).toBe(
      '[#12] [(sic)] [[a]] [/b] [#7] [7]',
    );
  });

  test('nests blocks that repeat, choose and define', () => {
    const source =
      '[# th:each="x, at : ${payload.list}"][(${at.count})]/[(${at.size})]=[(${x})][# th:unless="${at.last}"], [/][/]' +
      '[#th:block th:with="a=2, b=${a * 2}"] [(${b})][/th:block][(${b})][# th:utext=\'${payload.name}\' /]';
    expect(text(source, PAYLOAD)).toBe('1/3=a, 2/3=b, 3/3=c 4Ann');
  });
});

describe('HTML mode', () => {
  test('keeps a page without expressions as it is written', () => {
    const page = `<!DOCTYPE html>\n<html lang=""><head><style>a > b { content: "<&" }</style><script>x = a<b</script></head>
      <body><!--[if mso]><table><![endif]--><p title='a "b"' hidden>&nbsp;&amp; &copy<br><br/></p><!-- [[\${a}]] -->
      <![if !mso]><svg><path d="M0 0"></path></svg><![endif]></body></html>`;
    expect(html(page)).toBe(page);
  });

  test.each([
    ['<p th:text="${payload.name}">old <b>text</b></p>', '<p>Ann</p>'],
    ['<p data-th-text="${payload.gone}"/>x', '<p></p>x'],
    ['<i th:if="${payload.sum &lt; 2 &amp;&amp; true}">a</i><b th:unless="${payload.sum}">b</b>', '<i>a</i>'],
    [
      '<i th:if="${x != \'b\'}" th:each="x : ${payload.list}">[[${xStat.index}]][[${xStat.odd}]]</i>',
      '<i>0true</i><i>2true</i>',
    ],
    ['<i th:each="e : ${payload.map}" th:text="|${e.key}=${e.value}|"></i>', '<i>x=1</i><i>y=2</i>'],
    ['<i th:each="e : ${payload.gone}">a</i><b th:each="e : ${payload.name}">[[${e}]]</b>', '<b>Ann</b>'],
    ['<ul><li th:each="x : ${payload.list}" th:text="${x}"></ul>', '<ul><li>a</li><li>b</li><li>c</li></ul>'],
    ['<table><th:block th:if="true"><tr><td>a</td></tr></th:block></table>', '<table><tr><td>a</td></tr></table>'],
    ['<img alt="x" id="y" th:alt="${payload.name}" th:id="${payload.gone}" th:width="5">', '<img alt="Ann" width="5">'],
    ['<input th:checked="${payload.sum}" th:disabled="${payload.zero}">', '<input checked="checked">'],
    ['<html xmlns:th="http://www.thymeleaf.org"><!--/* note */--></html>', '<html></html>'],
    ['<p th:inline="none"><b>[[${a}]]</b></p>', '<p><b>[[${a}]]</b></p>'],
    ['<p>[[${payload.sum < 2}]]</p  ><!-- a -->', '<p>true</p><!-- a -->'],
  ])('renders %s', (source, expected) => {
    expect(html(source, PAYLOAD)).toBe(expected);
  });
});

describe('fragments', () => {
  const PARTS =
    '<b th:fragment="pair(a, b)">[[${a}]]-[[${b}]]</b><i th:fragment="name">[[${payload.name}]]</i><u>u</u>';

  test.each([
    ['<p th:replace="~{parts :: pair(1, |x${payload.sum}|)}">old</p>', '<b>1-x1.10</b>'],
    ['<p th:insert="~{parts::pair(b=1, a=2)}">old</p>', '<p><b>2-1</b></p>'],
    ['<p th:replace="parts.html :: name"></p>', '<i>Ann</i>'],
    ['<p th:replace="~{parts :: u}"></p><p th:replace="~{}"></p>', '<u>u</u>'],
    ['<p th:replace="~{this :: own}"></p><s th:fragment="own">s</s>', '<s>s</s><s>s</s>'],
    ['<p th:replace="${payload.gone} ? ~{parts :: u} : ~{parts :: name}"></p>', '<i>Ann</i>'],
    ['<p th:each="x : ${payload.list}" th:if="${x} > \'b\'" th:replace="~{parts :: pair(${x}, 0)}"></p>', '<b>c-0</b>'],
  ])('render %s', (source, expected) => {
    expect(render({ 'mail/a.html': source, 'mail/parts.html': PARTS }, PAYLOAD)).toBe(expected);
  });

  test('are found from the app and from templates/, as whole files too, and in text mode', () => {
    const source = '[# th:replace="~{shared/one}" /][# th:insert="~{two :: b(2)}" /]';
    const files = { 'shared/one.txt': '1', 'templates/two.txt': 'x[# th:fragment="b(n)"][(${n})][/]' };
    expect(render({ 'mail/a.txt': source, ...files })).toBe('12');
  });

  test('that are built in all render their arguments inside the layout', () => {
    const tones = ['Info', 'Success', 'Warning', 'Error'];
    const calls = [
      ...['Heading', 'Subheading', 'Text', 'TextMuted', 'Footer', 'Badge'].map((name) => `hc${name}('=${name}')`),
      ...['Button', 'ButtonSecondary', 'Link'].map((name) => `hc${name}('https://corp.test/=Url${name}', '=${name}')`),
      ...tones.flatMap((tone) => [`hcBadge${tone}('=B${tone}')`, `hcAlert${tone}('=T${tone}', '=A${tone}')`]),
      'hcPanel(~{:: em})',
      'hcKvTable(${payload.rows})',
      'hcSeparator',
    ];
    const source = `<div th:replace="~{tql/email/hc-email-layout :: hcLayout('=Title', '=Preheader', ~{:: content})}">
      <em>Inside</em><div th:fragment="content">
      ${calls.map((call) => `<div th:replace="~{tql/email/hc-email :: ${call}}"></div>`).join('')}</div></div>`;
    const page = html(source, { rows: [{ key: 'Bins', value: 12 }] });
    expect(page.match(/=[A-Z]\w+/g).filter((word) => word !== '=Title')).toEqual(
      source.match(/=[A-Z]\w+/g).filter((word) => word !== '=Title'),
    );
    expect(page).toMatch(/^<!DOCTYPE html>.*<title>=Title<.*width="600".*<em>Inside<.*>Bins<.*>12<.*<hr .*<\/html>$/s);
    expect(page).not.toMatch(/\sth:|<th:/);
  });

  test('that are built in are found from a file whose extension is in capitals', () => {
    expect(render({ 'A.HTML': '<p th:replace="~{tql/email/hc-email :: hcSeparator}"></p>' })).toMatch(/^<hr /);
  });

  test("that are built in give way to the app's own file", () => {
    const own = { 'templates/tql/email/hc-email.html': '<u th:fragment="hcText(text)" th:text="${text}"></u>' };
    expect(render({ 'a.html': '<p th:replace="~{tql/email/hc-email :: hcText(1)}"></p>', ...own })).toBe('<u>1</u>');
  });
});

test("the manual's examples render", () => {
  const [plain, page] = Array.from(
    readFileSync('docs/templates.md', 'utf8').matchAll(/```\w+\n(.*?)```/gs),
    ([, code]) => code,
  );
  const payload = { bins: 12, lines: [{ key: 'B7', value: 3 }] };
  expect(text(plain, payload)).toBe('12 bins were recounted.\n- B7: 3\n\n');
  expect(html(page, payload)).toMatch(/>12 bins<.*>Recount finished<.*That is 12 bins.*>B7<.*>3</s);
});
