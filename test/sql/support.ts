import { postgres } from '../../adapters/postgres/dialect.ts';
import { fromHost } from '../../adapters/values/host-values.ts';
import { lintApp } from '../../engine/app/lint.ts';
import { parseTemplate } from '../../engine/sql/parse-template.ts';
import { Renderer } from '../../engine/sql/renderer.ts';
import { createApp, DATE, job } from '../support/app.ts';

/** Parses `text` with the usual ambient names, and each of `aliases` wired to the parameter of that name. */
export function parse(text, aliases = []) {
  const ambient = ['params', 'batch', 'row'].map((name) => [name, [name]]);
  const names = new Map([...ambient, ...aliases.map((name) => [name, ['params', name]])]);
  return parseTemplate(text, 'q.sql', postgres, names);
}

/** Rendered SQL with `?` for each bind, `;` between statements, and spaces and tabs evened out. */
export function sqlOf({ shape }) {
  return shape.statements
    .map(({ parts }) =>
      parts
        .join('?')
        .replace(/[ \t]+/g, ' ')
        .trim(),
    )
    .join('; ');
}

export function render(text, params = {}, scope = {}) {
  const template = parse(text, Object.keys(params));
  const rendered = new Renderer(template, { context: { params: fromHost(params) }, ...scope }).render();
  return {
    sql: sqlOf(rendered),
    binds: rendered.cells,
    types: rendered.shape.statements.flatMap(({ types }) => types),
  };
}

/** What `work` throws. */
export function errorOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('Nothing was thrown.');
}

/** An app whose job `q` runs batch/q/q.sql. `arm` goes under the step's `sql:`. */
export function appWithSql(text, { database, sql, files, input, arm } = {}) {
  const pipeline = [{ id: 'q', sql: { file: 'q.sql', mode: 'update', ...arm } }];
  const document = job('q', { ...(input && { input }), pipeline });
  return createApp({ database, sql, files: { 'batch/q/job.yml': document, 'batch/q/q.sql': text, ...files } });
}

export async function runJob(app, params) {
  const engine = await app.engine();
  const run = await engine.run('q', { businessDate: DATE, params });
  await engine.stop();
  return run;
}

/** Runs the job, which has to complete. */
export async function completeJob(app, params) {
  const run = await runJob(app, params);
  if (run.status !== 'COMPLETED') throw new Error(run.exitMessage);
  return run;
}

/** Each finding as `severity code file:line`. */
export function findingsOf({ folder }) {
  return lintApp({ app: folder }).findings.map(
    ({ severity, problem: { code, place } }) => `${severity} ${code} ${place.file}:${place.line}`,
  );
}
