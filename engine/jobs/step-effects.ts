import { changesRows, tablesEmptied, tablesFilled } from '../../adapters/sql/classify.ts';
import { pathsOf } from '../expressions/syntax.ts';
import type { ChunkWork, Step } from './job.ts';

/** Whether a step is declared or written to change its job's datasource. */
export function writes({ work }: Step): boolean {
  if (work.kind === 'sql') return work.mode === 'update' || work.template.statements.some(changesRows);
  return work.kind === 'chunk';
}

/** A table that `chunk` fills and `step` would empty again in a run that resumes the chunk. */
export function tableEmptiedUnder(step: Step, chunk: Step<ChunkWork>): string | undefined {
  const { work, when } = step;
  if (work.kind !== 'sql' || step.number >= chunk.number) return undefined;
  const paths = [...work.template.references.map(({ path }) => path), ...(when ? pathsOf(when) : [])];
  if (paths.some((path) => path.join('.') === 'batch.resuming')) return undefined;
  const filled = chunk.work.writer.template.statements.flatMap(tablesFilled);
  return work.template.statements.flatMap(tablesEmptied).find((table) => filled.includes(table));
}
