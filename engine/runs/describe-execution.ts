import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Execution } from '../../adapters/store/executions.ts';
import { type ExecutionReport, instant, reportOf, type Transition } from './reports.ts';
import type { Services } from './services.ts';

const MAX_SKIPS_SHOWN = 1000;

export interface SkipReport {
  readonly stepId: string;
  readonly rowKey: string;
  readonly message: string;
  readonly at: string;
  /** The rerun that has written the row since. */
  readonly writtenBy: string | null;
}

export interface ExecutionDetail extends ExecutionReport {
  /** The first of the rows that the steps count as skipped, also where an execution that this one resumed met them. */
  readonly skips: readonly SkipReport[];
  readonly transitions: readonly Transition[];
}

async function skipsOf(
  { datasources, log }: Services,
  execution: Execution,
  report: ExecutionReport,
): Promise<SkipReport[]> {
  const skipping = report.steps.filter(({ skippedRows }) => skippedRows);
  if (skipping.length === 0) return [];
  try {
    const homes = await datasources.checkpointHomes(execution.datasource);
    const ofSteps = skipping.map(async ({ stepId, skippedRows }) => {
      const limit = Math.min(skippedRows ?? 0, MAX_SKIPS_SHOWN);
      const found = await Promise.all(
        homes.map((home) =>
          home.skips.ofStep(execution.lineageId, stepId, { limit, unwritten: execution.purpose === 'skippedOnly' }),
        ),
      );
      return found.find(({ length }) => length > 0) ?? [];
    });
    return (await Promise.all(ofSteps)).flat().map(({ stepId, rowKey, message, atMs, writtenBy }) => ({
      stepId,
      rowKey,
      message,
      at: instant(atMs),
      writtenBy: writtenBy ?? null,
    }));
  } catch (error) {
    log.warn(`The skipped rows cannot be shown: ${messageOf(error)}`);
    return [];
  }
}

export async function describeExecution(services: Services, execution: Execution): Promise<ExecutionDetail> {
  const { executions } = services.store;
  const report = reportOf(execution, await executions.steps(execution.id));
  const transitions = (await executions.transitions(execution.id)).map(({ atMs, stepId, message, ...change }) => ({
    executionId: execution.id,
    jobId: execution.key.jobId,
    tenant: report.tenant,
    businessDate: execution.businessDate,
    at: instant(atMs),
    ...change,
    stepId: stepId ?? null,
    message: message ?? null,
  }));
  return { ...report, skips: await skipsOf(services, execution, report), transitions };
}
