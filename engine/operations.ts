// What operators' tools need beyond the public API. Not exported from the package.
export { codes } from '../adapters/errors/codes.ts';
export { formatPlace } from '../adapters/errors/daybook-error.ts';
export { lintApp } from './app/lint.ts';
export type { Health } from './cluster/health.ts';
export type { AlertReport } from './cluster/list-alerts.ts';
export { readBasePath, readServerSettings, type ServerSettings } from './config/server-settings.ts';
export { describeTrigger } from './jobs/job.ts';
export type { ConsumerReport, ConsumersReport } from './messages/operations/consumer-overview.ts';
export type { EventChange, EventQuery, OutboxChange, OutboxQuery } from './messages/operations/queries.ts';
export type {
  ChangeReport,
  EventDetail,
  EventReport,
  OutboxDetail,
  OutboxReport,
} from './messages/operations/reports.ts';
export { describeApplied } from './migrations/migrate-app.ts';
export { errorAnswer } from './routes/error-answer.ts';
export { MAX_BODY_BYTES } from './routes/read-request.ts';
export type { Answer } from './routes/route.ts';
export { RouteCatalogue } from './routes/route-catalogue.ts';
export type { ExecutionDetail } from './runs/describe-execution.ts';
export type { ExecutionSummary, Progress } from './runs/reports.ts';
export { isComplete } from './runs/reports.ts';
export { Runtime } from './runtime.ts';
export { mintToken } from './security/mint-token.ts';
