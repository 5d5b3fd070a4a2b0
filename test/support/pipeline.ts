import { createApp, DATE, job } from './app.ts';

/** Moves each `text` of a pipeline into a file of its own, so that a test can show its SQL beside its step. */
export function withFiles(id, document) {
  const files = {};
  const extract = (value) => {
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(extract);
    const { text, ...rest } = value;
    if (text === undefined)
      return Object.fromEntries(Object.entries(rest).map(([key, inner]) => [key, extract(inner)]));
    const file = `${id}-${Object.keys(files).length + 1}.sql`;
    files[`batch/${file}`] = text;
    return { file, ...rest };
  };
  const extracted = job(id, extract(document));
  return { ...files, [`batch/${id}.yml`]: extracted };
}

export const update = (id, text, rest) => ({ id, sql: { text, mode: 'update', ...rest } });
export const query = (id, text, rest) => ({ id, sql: { text, mode: 'query', ...rest } });
export const spool = (id, text, rest) => ({ id, sql: { text, mode: 'query-spool', ...rest } });

/** `reader` is SQL, or the id of a spool step in a list. */
export const chunk = (id, reader, writer, rest) => ({
  id,
  chunk: {
    reader: Array.isArray(reader) ? { spool: `steps.${reader[0]}.spool` } : { sql: { text: reader } },
    writer: { sql: typeof writer === 'string' ? { text: writer } : writer },
    ...rest,
  },
});

/** An app with the one job `close`, and an engine to run it. */
export async function createPipeline(pipeline, { document, files, ...options } = {}) {
  const app = await createApp({
    database: 'postgres',
    ...options,
    files: { ...withFiles('close', { pipeline, ...document }), ...files },
  });
  const engine = await app.engine();
  return { app, engine, run: (runOptions) => engine.run('close', { businessDate: DATE, ...runOptions }) };
}

/** A run's steps as `id STATUS rows`. */
export const stepLines = ({ steps }) =>
  steps.map(({ stepId, status, affectedRows }) => `${stepId} ${status} ${affectedRows ?? '-'}`);
