import { loadApp } from '../../engine/app/app.ts';
import { lintApp } from '../../engine/app/lint.ts';

// Neither function sees the environment of the tests.

export const load = (app, options) => loadApp({ app: app.folder, variables: {}, ...options });

/** The findings, each as `<severity> <code>: <text> [<file>:<line>:<column>]`. */
export function lint(app, options) {
  const { findings } = lintApp({ app: app.folder, variables: {}, ...options });
  return findings.map(({ severity, problem }) => `${severity} ${problem.message}`);
}

export const runnableIds = (app) => load(app).jobs.runnable.map(({ id }) => id);

/** The text of a job document in which `body` starts on line 5. */
export const jobText = (body, id = 'close') =>
  `version: tesseraql/v1\nid: ${id}\nkind: job\nrecipe: batch-pipeline\n${body}\n`;

export const ONE_STEP = 'pipeline:\n  - { id: number, sequence: invoices }';

/** Matches a finding or an error by its start, a part of its text and its place. */
export function finding(start, text, place) {
  const [a, b, c] = [start, text, place ? `[${place}]` : ''].map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'));
  return new RegExp(`^${a}: .*${b}.*${c}$`, 's');
}
