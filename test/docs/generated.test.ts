// `npm run docs` rewrites what these tests compare.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { catalogue } from '../../adapters/errors/codes.ts';
import { mermaidChart } from '../../machines/chart.ts';
import { deliveryMachine } from '../../machines/delivery.ts';
import { executionMachine } from '../../machines/execution.ts';
import { nodeMachine } from '../../machines/node.ts';

async function expectGenerated(page, sections) {
  const text = readFileSync(`docs/${page}`, 'utf8');
  const section = /(<!-- generated: (\w+) -->\n).*?(<!-- end -->)/gs;
  expect([...text.matchAll(section)].map(([, , name]) => name)).toEqual(Object.keys(sections));
  const current = text.replace(section, (_, start, name, end) => `${start}${sections[name]}\n${end}`);
  await expect(current).toMatchFileSnapshot(`../../docs/${page}`);
}

test("the architecture page draws the machines' definitions", async () => {
  const charts = [executionMachine, nodeMachine, deliveryMachine].map((machine) => [
    machine.id,
    `\`\`\`mermaid\n${mermaidChart(machine)}\n\`\`\``,
  ]);
  await expectGenerated('architecture.md', Object.fromEntries(charts));
});

test('the error reference lists the catalogue', async () => {
  const rows = Object.values(catalogue)
    .map(([code, meaning]) => `| \`${code}\` | ${meaning} |`)
    .sort();
  await expectGenerated('errors.md', { codes: ['| Code | Meaning |', '|---|---|', ...rows].join('\n') });
});
