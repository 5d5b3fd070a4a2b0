import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { Checkpoints } from '../../adapters/store/checkpoints.ts';
import type { Executions } from '../../adapters/store/executions.ts';
import type { Skip } from '../../adapters/store/skips.ts';
import { type ChunkWork, isChunk, type Step } from '../jobs/job.ts';
import type { PassedOver } from './plan-resumption.ts';
import type { RunRequest } from './run-request.ts';
import type { Services } from './services.ts';

/** Whether a run that wrote some of these rows did not complete, so that the steps after it may not have seen them. */
async function wasCutShort(executions: Executions, skips: readonly Skip[]): Promise<boolean> {
  for (const id of new Set(skips.flatMap(({ writtenBy }) => writtenBy ?? [])))
    if ((await executions.byId(id))?.status !== 'COMPLETED') return true;
  return false;
}

/** Skipped rows are found again by their keys. The same values in another column are other rows. */
function refuseChangedKey({ id, work: { key }, place }: Step<ChunkWork>, skips: readonly Skip[]): void {
  const former = skips.find(({ writtenBy, keyColumn }) => writtenBy === undefined && keyColumn !== key)?.keyColumn;
  if (former === undefined) return;
  throw new DaybookError(
    codes.badRequest,
    `Step '${id}' recorded its skipped rows by the key '${former}', and its key is now '${key}', so it could write the wrong rows. Set key: ${former} until they are written.`,
    { place },
  );
}

/**
 * Picks the steps of a run that writes only skipped rows: the chunks that still have some, the spools that those read,
 * since the data has been fixed, and later SQL that says it is idempotent. The others keep their results.
 */
export async function planSkippedOnly(
  { store: { executions } }: Services,
  { job, key, businessDate, sourceLineageId }: RunRequest,
  progress: Checkpoints,
): Promise<{ lineageId: string; passedOver: PassedOver[]; notices: string[] }> {
  const lineageId = sourceLineageId as string;
  const completed = await executions.latest(key, businessDate, { lineageId });
  const recorded = completed ? await executions.steps(completed.id, { withResults: true }) : [];

  const taken = new Set<string>();
  let firstMended = Infinity;
  for (const step of job.steps.filter(isChunk)) {
    const { id, number, work } = step;
    const skips = await progress.skips.ofStep(lineageId, id, { unwritten: false });
    refuseChangedKey(step, skips);
    const hasUnwritten = skips.some(({ writtenBy }) => writtenBy === undefined);
    if (hasUnwritten || (await wasCutShort(executions, skips))) firstMended = Math.min(firstMended, number);
    if (!hasUnwritten) continue;
    taken.add(id);
    if ('spoolStep' in work.reader) taken.add(work.reader.spoolStep);
  }
  const hasRowsLeft = taken.size > 0;
  const later = job.steps.filter(({ id, number }) => number > firstMended && !taken.has(id));
  for (const { id, work, isIdempotent } of later) if (work.kind === 'sql' && isIdempotent) taken.add(id);

  const stale = later.filter(({ id }) => !taken.has(id)).map(({ id }) => id);
  return {
    lineageId,
    passedOver: job.steps
      .filter(({ id }) => !taken.has(id))
      .map(({ id }) => recorded.find(({ stepId }) => stepId === id) ?? { stepId: id, status: 'SKIPPED' }),
    notices: [
      ...(hasRowsLeft ? [] : ['No skipped row is left to write.']),
      ...(stale.length > 0
        ? [
            `These later steps are not repeated, so they will not see the rows: ${stale.join(', ')}. A sql step that says idempotent: true is.`,
          ]
        : []),
    ],
  };
}
