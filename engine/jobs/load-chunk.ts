import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import {
  changesRows,
  controlsTransaction,
  hasTopLevel,
  locksRows,
  nameAt,
  rowLimitOf,
} from '../../adapters/sql/classify.ts';
import { isSignificant, keywordOf, type Token, topLevel } from '../../adapters/sql/lexer.ts';
import type { Site } from '../app/site.ts';
import { type Shape, shapeOf } from '../expressions/context-shape.ts';
import { placeOf, type Template } from '../sql/template.ts';
import type { ChunkWork, SqlSource } from './job.ts';
import type { ChunkDocument } from './job-schema.ts';
import { loadSql, type StepScope } from './load-sql.ts';

/** A statement that commits would separate the rows from their checkpoint. */
export function refuseTransactionControl(
  file: string,
  statements: readonly (readonly Token[])[],
  subject = 'chunk',
): void {
  const first = statements.find(controlsTransaction)?.find(isSignificant);
  if (!first) return;
  throw new DaybookError(
    codes.escapesTransaction,
    `A ${subject} manages its own transactions. Remove the '${first.text}' statement.`,
    {
      place: placeOf(file, first),
    },
  );
}

/** The first key of the `order by`, if it is a plain column. */
function firstSortColumn(query: readonly Token[]): string | undefined {
  const tokens = topLevel(query);
  const by = tokens.findLastIndex((token, i) => keywordOf(token) === 'by' && keywordOf(tokens[i - 1]) === 'order');
  return by < 0 ? undefined : nameAt(tokens, by + 1).name;
}

function lintReader(
  { file, statements }: Template,
  key: string,
  isResumable: boolean,
  isIdempotent: boolean,
  site: Site,
): void {
  const query = statements.at(-1) ?? [];
  const place = placeOf(file, query.find(isSignificant));
  const { findings } = site;
  site.attempt(() => refuseTransactionControl(file, statements));
  if (changesRows(query)) {
    findings.error(codes.badChunk, "A chunk's reader must be a query.", place);
  } else if (locksRows(query)) {
    findings.error(
      codes.escapesTransaction,
      "The reader locks its rows, so the writer would wait for it forever. Remove 'for update'.",
      place,
    );
  } else if (!hasTopLevel(query, 'order', 'by')) {
    findings.error(
      codes.readerUnordered,
      `The reader needs 'order by ${key}', or there is no point to resume from.`,
      place,
    );
  }
  const sortColumn = firstSortColumn(query);
  const isKey = (name: string | undefined): boolean => name?.toLowerCase() === key.toLowerCase();
  const isRenamed = query
    .filter(isSignificant)
    .some((token, i, all) => keywordOf(token) === 'as' && isKey(nameAt(all, i + 1).name));
  if (isResumable && sortColumn !== undefined && !isKey(sortColumn) && !isRenamed) {
    findings.warning(
      codes.doubtfulSql,
      `The reader is ordered by '${sortColumn}' and the chunk's key is '${key}'. A resumption needs them to agree.`,
      place,
    );
  }
  if (!isResumable && !isIdempotent) {
    const advice = `Add /*%if chunk.after != null */ and ${key} > /* chunk.after */ '0' /*%end*/, or say idempotent: true.`;
    findings.warning(
      codes.readerCannotResume,
      `The reader never binds chunk.after, so an interrupted run cannot be resumed. ${advice}`,
      place,
    );
  }
}

/** Each range runs the reader anew, when rows that others have written may have left it and moved its window. */
function refuseRowLimit({ file, statements }: Template, { findings }: Site): void {
  const clause = rowLimitOf(statements.at(-1) ?? []);
  if (!clause) return;
  findings.error(
    codes.badChunk,
    `Each partition runs the reader again, so its '${clause.text}' could select other rows each time. Remove it, or read the query through a query-spool step.`,
    placeOf(file, clause),
  );
}

function loadSpoolReader(path: string, scope: StepScope, site: Site): ChunkWork['reader'] | undefined {
  const [, spoolStep = ''] = /^steps\.([^.]+)\.spool$/.exec(path.trim()) ?? [];
  const steps = scope.context.get('steps');
  const result = typeof steps === 'object' ? steps.get(spoolStep) : undefined;
  if (result === 'open' || (typeof result === 'object' && result.has('spool'))) return { spoolStep };
  return site.error(
    codes.badChunk,
    `'${path}' must be steps.<id>.spool, naming an earlier step with mode: query-spool.`,
  );
}

function bindsCheckpoint({ template }: SqlSource): boolean {
  return template.references.some(({ path }) => path[0] === 'chunk');
}

export function loadChunk(
  chunk: ChunkDocument,
  isIdempotent: boolean,
  scope: StepScope,
  site: Site,
): ChunkWork | undefined {
  const {
    reader: { sql, spool },
    key,
    onError,
  } = chunk;
  site.refuseUnsupported(chunk, ['enrich']);
  site.at('reader').refuseUnsupported(chunk.reader, ['enrich']);
  if (chunk.batch && onError === 'skip')
    site.at('batch').error(codes.badChunk, 'batch: true cannot be combined with onError: skip. Remove one.');
  if ((chunk.writer.sql.datasource ?? scope.datasource) !== scope.datasource) {
    site
      .at('writer', 'sql', 'datasource')
      .error(codes.writeOnOtherDatasource, "A writer uses its job's datasource. Name it on the job instead.");
  }

  const seeing = (root: string, shape: Shape): StepScope => ({
    ...scope,
    context: new Map([...scope.context, [root, shape]]),
  });
  let reader: ChunkWork['reader'] | undefined;
  if (sql && spool === undefined)
    reader = loadSql(sql, seeing('chunk', shapeOf({ after: 'leaf' })), site.at('reader', 'sql'));
  else if (spool !== undefined && !sql) reader = loadSpoolReader(spool, scope, site.at('reader', 'spool'));
  else site.at('reader').error(codes.badChunk, 'A reader needs either sql: or spool:.');
  const writer = loadSql(chunk.writer.sql, seeing('row', 'open'), site.at('writer', 'sql'));

  const isResumable = reader !== undefined && ('spoolStep' in reader || bindsCheckpoint(reader));
  if (reader && 'template' in reader) lintReader(reader.template, key, isResumable, isIdempotent, site);
  if (reader && 'template' in reader && chunk.partitions > 1) refuseRowLimit(reader.template, site);
  if (writer) site.attempt(() => refuseTransactionControl(writer.template.file, writer.template.statements));
  if (!reader || !writer) return undefined;
  const skipLimit = onError === 'skip' ? chunk.skipLimit : undefined;
  return {
    kind: 'chunk',
    reader,
    writer,
    key,
    commitEvery: chunk.commitEvery,
    skipLimit,
    mayFold: chunk.batch,
    partitions: chunk.partitions,
    isResumable,
  };
}
