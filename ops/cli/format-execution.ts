import type { ExecutionReport, StepReport } from '../../engine/index.ts';
import type { ExecutionDetail, ExecutionSummary } from '../../engine/operations.ts';
import { table } from './table.ts';

function stepLine({ stepId, status, affectedRows, skippedRows }: StepReport): string {
  return `  ${stepId.padEnd(24)} ${status.padEnd(10)} rows=${affectedRows ?? '-'}${skippedRows ? ` skipped=${skippedRows}` : ''}`;
}

function headline({ id, jobId, tenant, status, businessDate, exitMessage }: ExecutionSummary): string {
  const tail = exitMessage ? ` — ${exitMessage.replace(/\s*\n\s*/g, ' ')}` : '';
  return `Execution ${id}: ${jobId} ${status} (business date ${businessDate}${tenant === null ? '' : `, tenant ${tenant}`})${tail}`;
}

export function formatExecution(report: ExecutionReport): string {
  return [headline(report), ...report.steps.map(stepLine)].join('\n');
}

function formatDuration(ms: number | null): string {
  if (ms === null) return '-';
  if (ms < 1000) return `${ms}ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)}s` : `${Math.floor(ms / 60_000)}m${Math.floor(ms / 1000) % 60}s`;
}

export function formatHistory(executions: readonly ExecutionSummary[]): string {
  const rows = executions.map((execution) => [
    execution.id,
    execution.jobId + (execution.tenant === null ? '' : ` [${execution.tenant}]`),
    execution.businessDate,
    execution.status,
    execution.triggerType,
    execution.startTime.replace(/\.\d+Z$/, 'Z'),
    formatDuration(execution.durationMs),
  ]);
  return table([['EXECUTION', 'JOB', 'DATE', 'STATUS', 'TRIGGER', 'STARTED', 'TOOK'], ...rows]).join('\n');
}

function describeOrigin({ triggerType, fireTime, purpose, sourceId }: ExecutionSummary): string {
  const purposes = { catchUp: 'catching up', skippedOnly: 'skipped rows only' };
  const parts = [
    triggerType,
    fireTime && `due ${fireTime}`,
    purpose && purposes[purpose],
    sourceId && `from execution ${sourceId}`,
  ];
  return parts.filter(Boolean).join(', ');
}

export function formatDetail(detail: ExecutionDetail): string {
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ['', title, ...lines] : [];
  const skipCount = detail.steps.reduce((sum, { skippedRows }) => sum + (skippedRows ?? 0), 0);
  const facts = [
    ['Trigger', describeOrigin(detail)],
    ['Node', detail.node],
    ['Started', detail.startTime],
    ['Took', formatDuration(detail.durationMs)],
  ];
  const steps = detail.steps.map((step) => [stepLine(step), formatDuration(step.durationMs), step.note ?? '']);
  const params = Object.entries(detail.params).map(([name, value]) => [
    name,
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
  const skips = detail.skips.map(({ stepId, rowKey, message, writtenBy }) => [
    stepId,
    rowKey,
    writtenBy ? `written since, by execution ${writtenBy}` : message,
  ]);
  const transitions = detail.transitions.map(({ at, event, from, to, stepId, node, message }) => [
    at,
    event,
    `${from} → ${to}`,
    stepId ?? '',
    node,
    event === 'retryStep' ? (message ?? '') : '',
  ]);
  return [
    headline(detail),
    ...table(facts, '  '),
    ...section('Parameters', table(params, '  ')),
    ...section('Steps', table(steps)),
    ...section(
      skips.length < skipCount ? `Skipped rows (the first ${skips.length} of ${skipCount})` : 'Skipped rows',
      table(skips, '  '),
    ),
    ...section('Transitions', table(transitions, '  ')),
  ].join('\n');
}
