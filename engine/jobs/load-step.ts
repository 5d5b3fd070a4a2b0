import { codes } from '../../adapters/errors/codes.ts';
import { changesRows, hasTopLevel, verbOf } from '../../adapters/sql/classify.ts';
import type { Site } from '../app/site.ts';
import { parseDuration } from '../config/duration.ts';
import { type Shape, shapeOf } from '../expressions/context-shape.ts';
import { loadExpression } from '../expressions/load-expression.ts';
import { type Path, pathsOf } from '../expressions/syntax.ts';
import type { SqlWork, Step, Work } from './job.ts';
import type { SqlArmDocument, StepDocument } from './job-schema.ts';
import { loadChunk } from './load-chunk.ts';
import { loadSql, type StepScope } from './load-sql.ts';
import { loadStepMessages } from './load-step-messages.ts';

export function loadSqlWork(arm: SqlArmDocument, scope: StepScope, site: Site): SqlWork | undefined {
  const { mode = 'query', keys, expect, materialize } = arm;
  for (const key of ['keys', 'expect'] as const) {
    if (arm[key] && mode !== 'update') site.at(key).error(codes.badValue, `'${key}' needs mode: update.`);
  }
  const source = loadSql(arm, scope, site);
  if (!source) return undefined;

  const { statements, file } = source.template;
  const last = statements.at(-1) ?? [];
  if (source.datasource !== scope.datasource && (mode === 'update' || statements.some(changesRows))) {
    site
      .at('datasource')
      .error(
        codes.writeOnOtherDatasource,
        'Only a step that reads may name its own datasource. Name it on the job instead.',
      );
  } else if (mode === 'query-spool' && statements.some(changesRows)) {
    site.at('mode').error(codes.badValue, `${file} changes rows, and a query-spool step may only read.`);
  } else if (mode === 'query' && changesRows(last) && !hasTopLevel(last, 'returning')) {
    site.findings.warning(
      codes.doubtfulSql,
      `${file} changes rows and returns none, but the mode is query. Say mode: update.`,
      site.place(),
    );
  }
  if (keys && !statements.some((statement) => ['insert', 'update', 'merge'].includes(verbOf(statement)))) {
    site.at('keys').error(codes.badValue, `'keys' needs an insert in ${file}.`);
  }
  const maxRows = materialize?.maxRows ?? scope.settings.maxRows;
  return {
    ...source,
    kind: 'sql',
    mode,
    keys,
    expect,
    maxRows,
    onOverflow: materialize?.onOverflow ?? scope.settings.onOverflow,
  };
}

function loadWork(step: StepDocument, isIdempotent: boolean, scope: StepScope, site: Site): Work | undefined {
  const isUnsupported = site.refuseUnsupported(step, ['http', 'export', 'push', 'enrich']);
  const declared = (['sql', 'sequence', 'chunk'] as const).filter((key) => step[key] !== undefined);
  if (declared.length > 1)
    return site.error(codes.noWork, `Step '${step.id}' declares ${declared.join(' and ')}. Make them separate steps.`);
  if (step.sql) return loadSqlWork(step.sql, scope, site.at('sql'));
  if (step.chunk) return loadChunk(step.chunk, isIdempotent, scope, site.at('chunk'));
  if (step.sequence !== undefined) return { kind: 'sequence', name: step.sequence };
  if (isUnsupported) return undefined;
  if (step.notify || step.publish) return { kind: 'none' };
  return site.error(
    codes.noWork,
    `Step '${step.id}' declares no work. Give it sql:, chunk:, sequence:, notify: or publish:.`,
  );
}

export function pathsUsedBy(work: Work): Path[] {
  const sources = work.kind === 'chunk' ? [work.reader, work.writer] : [work];
  return sources.flatMap((source) => {
    if ('template' in source) return source.template.references.map(({ path }) => path);
    return 'spoolStep' in source ? [['steps', source.spoolStep]] : [];
  });
}

export function loadStep(
  step: StepDocument,
  jobId: string,
  number: number,
  scope: StepScope,
  site: Site,
): Step | undefined {
  const isIdempotent = step.idempotent ?? step.chunk?.idempotent ?? false;
  const when = step.when === undefined ? undefined : loadExpression(step.when, scope.context, site.at('when'));
  const work = loadWork(step, isIdempotent, scope, site);
  // Alone, the messages are all the work, and have no result of it to see.
  const ofWork = work?.kind === 'none' ? shapeOf({}) : resultShape(work);
  const { notify, publish } = loadStepMessages(step, jobId, ofWork, scope, site);
  if (!work) return undefined;
  const paths = [
    ...pathsUsedBy(work),
    ...(when ? pathsOf(when) : []),
    ...(notify?.paths ?? []),
    ...(publish?.paths ?? []),
  ];
  const uses = new Set(
    paths.flatMap(([root, id]) => (root === 'steps' && id !== undefined && id !== step.id ? id : [])),
  );
  const usesTenant = paths.some(([root]) => root === 'tenant');
  const retry = step.retry && {
    attempts: step.retry.attempts,
    backoffMs: parseDuration(step.retry.backoff ?? '1s') as number,
  };
  if (retry && work.kind === 'chunk' && !work.isResumable && !isIdempotent)
    site
      .at('retry')
      .error(
        codes.badChunk,
        'A retry would write rows twice. Bind chunk.after in the reader, or say idempotent: true.',
      );
  const { file, line } = site.place();
  return {
    id: step.id,
    number,
    work,
    notify,
    publish,
    when,
    isIdempotent,
    retry,
    uses,
    usesTenant,
    place: { file, line },
  };
}

/** What a step publishes under `steps.<id>`. Of one that did not load, nothing is known. */
export function resultShape(work: Work | undefined): Shape {
  if (!work) return 'open';
  if (work.kind === 'sequence') return shapeOf({ value: 'leaf', skipped: 'leaf' });
  if (work.kind === 'chunk' || work.kind === 'none') return shapeOf({ affectedRows: 'leaf', skipped: 'leaf' });
  if (work.mode === 'query-spool') return shapeOf({ spool: 'leaf', rowCount: 'leaf', skipped: 'leaf' });
  if (work.mode === 'query')
    return shapeOf({ rows: 'leaf', rowCount: 'leaf', first: 'open', truncated: 'leaf', skipped: 'leaf' });
  const keys: Record<string, Shape> = work.keys ? { keys: new Map(work.keys.map((key) => [key, 'open'])) } : {};
  return shapeOf({ affectedRows: 'leaf', ...keys, skipped: 'leaf' });
}
