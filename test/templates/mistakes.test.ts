import { describe, expect, test } from 'vitest';
import { compile, html, text } from './rendering.ts';

function expectRefused(file, source, code, words) {
  const compiling = () =>
    compile({ [file]: `one\ntwo\n${source}`, 'part.txt': '', 'part.html': '<b th:fragment="b(x)"></b>' });
  expect(compiling).toThrow(new RegExp(`^TQL-TPL-${code}: .*\\[${file}:3\\]$`, 's'));
  expect(compiling).toThrow(words);
}

test.each([
  ['<p th:text="#{hello}"></p>', '#{hello}'],
  ['<p th:text="|a #{hello}|"></p>', '#{hello}'],
  ['[[${#numbers.formatDecimal(payload.a, 1, 2)}]]', '#numbers'],
  ['[[${payload.a.size()}]]', 'size(). Write .size'],
  ['[[${T(java.lang.Math).PI}]]', 'T()'],
  ['[[${new Date()}]]', 'new'],
  ['[[${payload.a.?[b > 1]}]]', 'selection or projection'],
  ['[[${{payload.a}}]]', '${{'],
  ['[[*{name}]]', '*{name}'],
  ['[[${payload.__${payload.key}__}]]', 'preprocessing'],
  ['<a th:href="@{/orders}"></a>', '@{/orders}'],
  ['<p th:switch="1"></p>', 'th:switch'],
  ['<p th:attr="a=1"></p>', 'th:attr'],
  ['<p th:txt="1"></p>', 'Did you mean th:text'],
  ['<p th:inline="javascript"></p>', 'th:inline="javascript"'],
  ['<th:each></th:each>', '<th:each>'],
  ['<p th:replace="~{${payload.file}}"></p>', 'computed name'],
  ['<p th:replace="~{part :: #id}"></p>', '#id'],
  ['<p th:replace="~{part.txt}"></p>', 'mixing HTML and text'],
  ['[# th:if="1"]a[/]', '[# …] blocks'],
  ['<!--/*/ <p> /*/-->', 'prototype-only'],
  ['<!--[if mso]>[[${payload.a}]]<![endif]-->', 'conditional comment'],
])('%s is refused by name, with its file and line', (source, words) => expectRefused('a.html', source, 7002, words));

test.each([
  ['a.html', '<p th:text="${payload.a"></p>', "expected '}'"],
  ['a.html', '<p th:text="${payload.a}></p>', 'never ends'],
  ['a.html', '<p th:if="payload.a"></p>', 'write ${payload.a}'],
  ['a.html', '<p th:if="1" th:if="2"></p>', 'twice'],
  ['a.html', '<p th:text="1" th:replace="~{}"></p>', 'only one of'],
  ['a.html', '<p th:each="${payload.a}"></p>', 'expected a name'],
  ['a.html', '<p th:if="${payload.a}"><div>secret</div></p>', 'A <p> ends where'],
  ['a.html', '<div th:if="1">', 'not closed'],
  ['a.html', '<br th:text="1">', 'no content'],
  ['a.html', '<!-- open', 'never closed'],
  ['a.html', '<p th:text=“${payload.a}”></p>', "found '“'"],
  ['a.txt', '[(${payload.a})', "expected ')]'"],
  ['a.txt', "[('open)]", "expected '''"],
  ['a.txt', '[# th:if="1"]', 'never closed'],
  ['a.txt', '[# th:if=1][/]', 'A block starts as'],
  ['a.txt', '[/]', 'closes no block'],
])('in %s, %s is malformed', (file, source, words) => expectRefused(file, source, 7001, words));

test.each([
  ['~{gone :: b}', "no template 'gone'"],
  ['~{tql/email/hc-mail :: hcText(1)}', 'tql/email/hc-email.html'],
  ['~{part :: c}', "no fragment 'c'"],
  ['~{part :: b(1, 2)}', 'takes the arguments (x), and is given 2'],
  ['~{part :: b(y=1)}', 'is given y'],
])('%s is an error even in a branch that is never taken', (reference, words) =>
  expectRefused('a.html', `<p th:if="false" th:replace="${reference}"></p>`, 2002, words),
);

test.each([
  ['[[${payload.a / 0}]]', /7003.*divided by zero/],
  ["[[${payload.a * 'b'}]]", /7003.*needs a number/],
  ['[[${paylod.a}]]', /2003.*'paylod'/],
  ['<p\nth:replace="${payload.a}"></p>', /7003.*need a fragment.*a.html:3/],
  ['[[~{}]]', /7003.*fragment is used as a value/],
])('%s fails when it is rendered, at its line', (source, expected) => {
  expect(() => html(`\n${source}`, { a: 1 })).toThrow(expected);
  expect(() => html(`\n${source}`, { a: 1 })).toThrow(/\[a.html:[23]\]$/);
});

describe('limits', () => {
  const list = Array(1000).fill(1);
  const loops = (depth, body) => `${'[# th:each="x : ${payload.list}"]'.repeat(depth)}${body}${'[/]'.repeat(depth)}`;

  test('stop deep nesting', () => {
    expect(html('<b>'.repeat(100))).toHaveLength(700);
    expect(() => html('<b>'.repeat(300_000))).toThrow(/7004.*100 deep/);
    expect(() => text(loops(101, ''))).toThrow(/7004.*100 deep/);
    expect(() => text(`[(${'('.repeat(100_000)}`)).toThrow(/7004.*50 levels/);
    for (const chain of ['1+', '!', '-'])
      expect(() => text(`[(${chain.repeat(100_000)}1)]`)).toThrow(/7004.*500 terms/);
  });

  test('stop a fragment that includes itself', () => {
    expect(() => html('<b th:fragment="a"><i th:replace="~{:: a}"></i></b>')).toThrow(/7004.*include itself.*a.html:1/);
  });

  test('stop endless output, also in a variable that is never written', () => {
    expect(() => text(loops(3, 'x'.repeat(1000)), { list })).toThrow(/7004.*longer than 10000000/);
    const doubling = `[# th:with="a='xx'${', a=${a + a}'.repeat(60)}" /]`;
    expect(() => text(doubling)).toThrow(/7004.*longer than 10000000/);
  });

  test('stop loops that write nothing', () => {
    expect(() => text(loops(4, ''), { list }, { maxSteps: 10_000 })).toThrow(/7004.*10000 steps/);
    expect(() => text(loops(4, ''), { list }, { maxSteps: Infinity, maxMs: 50 })).toThrow(/7004.*50 ms/);
  });
});
