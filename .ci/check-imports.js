// Runs the import rules. dependency-cruiser passes when it cannot read TypeScript at all, so count what it read.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';

const folders = ['adapters', 'engine', 'machines', 'ops', 'streams'].filter((folder) => existsSync(folder));
const sources = folders.flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => `${folder}/${file}`),
);

const cruise = spawnSync('depcruise', ['--output-type', 'json', ...folders], { encoding: 'utf8', maxBuffer: 2 ** 28 });
if (!cruise.stdout) throw new Error(`dependency-cruiser did not run: ${cruise.error ?? cruise.stderr}`);
const { modules, summary } = JSON.parse(cruise.stdout);

const read = new Set(modules.map((module) => module.source));
const problems = [
  ...sources.filter((file) => !read.has(file)).map((file) => `not read: ${file}`),
  ...summary.violations.map(({ rule, from, to }) => `${rule.name}: ${from} -> ${to}`),
  ...(summary.totalDependenciesCruised > 0 ? [] : ['no import was read']),
];
for (const problem of problems) console.error(problem);
console.log(
  `Import rules: ${sources.length} modules, ${summary.totalDependenciesCruised} imports, ${problems.length} problems`,
);
process.exitCode = problems.length > 0 ? 1 : 0;
