// `npm run docs` rewrites what these tests compare.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { catalogue } from '../../adapters/errors/codes.ts';
import { mermaidChart } from '../../machines/chart.ts';
import { executionMachine } from '../../machines/execution.ts';

async function expectGenerated(page, name, content) {
  const section = new RegExp(`(<!-- generated: ${name} -->\\n).*?(<!-- end -->)`, 's');
  const text = readFileSync(`docs/${page}`, 'utf8');
  expect(text).toMatch(section);
  const current = text.replace(section, (_, start, end) => `${start}${content}\n${end}`);
  await expect(current).toMatchFileSnapshot(`../../docs/${page}`);
}

test("the architecture page draws the execution machine's definition", async () => {
  await expectGenerated('architecture.md', 'execution', `\`\`\`mermaid\n${mermaidChart(executionMachine)}\n\`\`\``);
});

test('the error reference lists the catalogue', async () => {
  const rows = Object.values(catalogue)
    .map(([code, meaning]) => `| \`${code}\` | ${meaning} |`)
    .sort();
  await expectGenerated('errors.md', 'codes', ['| Code | Meaning |', '|---|---|', ...rows].join('\n'));
});
