import type { Checkpoints } from '../../adapters/store/checkpoints.ts';
import { isChunk } from '../jobs/job.ts';
import type { PassedOver } from './plan-resumption.ts';
import type { RunRequest } from './run-request.ts';
import type { Services } from './services.ts';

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
  for (const { id, work } of job.steps.filter(isChunk)) {
    if ((await progress.skips.ofStep(lineageId, id, { limit: 1, unwritten: true })).length === 0) continue;
    taken.add(id);
    if ('spoolStep' in work.reader) taken.add(work.reader.spoolStep);
  }
  const firstChunk = job.steps.findIndex((step) => isChunk(step) && taken.has(step.id));
  const later = firstChunk < 0 ? [] : job.steps.slice(firstChunk).filter(({ id }) => !taken.has(id));
  for (const { id, work, isIdempotent } of later) if (work.kind === 'sql' && isIdempotent) taken.add(id);

  const stale = later.filter(({ id }) => !taken.has(id)).map(({ id }) => id);
  return {
    lineageId,
    passedOver: job.steps
      .filter(({ id }) => !taken.has(id))
      .map(({ id }) => recorded.find(({ stepId }) => stepId === id) ?? { stepId: id, status: 'SKIPPED' }),
    notices: [
      ...(firstChunk < 0 ? ['No skipped row is left to write.'] : []),
      ...(stale.length > 0
        ? [
            `These later steps are not repeated, so they will not see the rows: ${stale.join(', ')}. A sql step that says idempotent: true is.`,
          ]
        : []),
    ],
  };
}
