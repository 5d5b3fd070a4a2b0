import * as z from 'zod';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { duration, expressionText, mapping, name, scalar, unsupported } from '../app/schema-parts.ts';
import type { KeyPath } from '../app/yaml-document.ts';
import { MAX_TIMEOUT_SECONDS } from '../config/settings.ts';
import { fieldSchema } from '../inputs/input-schema.ts';
import { codeOfPublishFault } from '../messages/load-messages.ts';
import { notifySchema, publishSchema } from '../messages/message-schema.ts';

const MAX_COMMIT_EVERY = 1_000_000;
const MAX_PARTITIONS = 64;
const MAX_ATTEMPTS = 100;

const sqlFile = {
  file: z.string().min(1),
  params: z
    .record(z.string(), z.string('must be a path such as params.region; a literal belongs in the SQL'))
    .nullish(),
  timeoutSeconds: z.int().min(0).max(MAX_TIMEOUT_SECONDS).optional(),
  datasource: name.optional(),
};

export const sqlArm = mapping({
  ...sqlFile,
  mode: z.enum(['query', 'update', 'query-spool']).optional(),
  materialize: mapping({ maxRows: z.int().optional(), onOverflow: z.enum(['fail', 'warn']).optional() }).nullish(),
  keys: z.array(z.string().min(1)).min(1).optional(),
  expect: mapping({ rowCount: z.int().min(0), onMismatch: z.enum(['conflict', 'error']).optional() }).optional(),
});

const chunk = mapping({
  reader: mapping({
    sql: mapping({ ...sqlFile, mode: z.literal('query').optional() }).optional(),
    spool: z.string().optional(),
    enrich: unsupported,
  }),
  writer: mapping({ sql: mapping({ ...sqlFile, mode: z.literal('update').optional() }) }),
  key: z.string().min(1).default('id'),
  commitEvery: z.int().min(1).max(MAX_COMMIT_EVERY).default(500),
  onError: z.enum(['fail', 'skip']).default('fail'),
  skipLimit: z.int().min(0).default(100),
  batch: z.boolean().default(false),
  partitions: z.int().min(1).max(MAX_PARTITIONS).default(1),
  idempotent: z.boolean().optional(),
  enrich: unsupported,
});

const step = mapping({
  id: name.regex(/^[^.]*$/, 'must not contain a dot'),
  description: z.string().optional(),
  when: expressionText.optional(),
  idempotent: z.boolean().optional(),
  retry: mapping({ attempts: z.int().min(1).max(MAX_ATTEMPTS), backoff: duration.optional() }).optional(),
  sql: sqlArm.optional(),
  sequence: name.optional(),
  chunk: chunk.optional(),
  http: unsupported,
  export: unsupported,
  push: unsupported,
  notify: notifySchema.optional(),
  publish: publishSchema.optional(),
  enrich: unsupported,
});

const schedule = mapping({
  cron: z.string().min(1).optional(),
  fixedDelay: duration.optional(),
  timezone: z.string().optional(),
  catchUp: z.enum(['latest', 'all']).optional(),
  external: z.boolean().optional(),
  calendar: z.union([name, z.array(name).min(1)], 'must be a name or a list of names').optional(),
  runOn: z.enum(['business-day', 'first-business-day-of-month', 'last-business-day-of-month']).optional(),
  businessDay: z
    .int()
    .min(-31)
    .max(31)
    .refine((n) => n !== 0, 'counts from 1, or back from -1')
    .optional(),
  dayOfMonth: z.int().min(1).max(31).optional(),
  shift: z.enum(['next-business-day', 'previous-business-day']).optional(),
});

const sla = mapping({
  completeBy: scalar
    .refine((time) => /^(?:[01]\d|2[0-3]):[0-5]\d$/.test(String(time)), 'must be a time like "06:00"')
    .optional(),
  dayOffset: z.int().min(0).max(366).optional(),
  runningLongerThan: duration.optional(),
})
  .refine(
    ({ completeBy, runningLongerThan }) => completeBy ?? runningLongerThan,
    'needs completeBy or runningLongerThan',
  )
  .refine(
    ({ completeBy, dayOffset }) => dayOffset === undefined || completeBy,
    'has a dayOffset, which needs completeBy',
  );

export const jobSchema = mapping({
  version: z.literal('tesseraql/v1'),
  id: name,
  kind: z.literal('job'),
  recipe: z.enum(['batch-pipeline', 'file-import']),
  description: z.string().optional(),
  datasource: name.optional(),
  input: z.record(z.string(), fieldSchema.nullable()).nullish(),
  trigger: mapping({ schedule: schedule.optional(), after: name.optional(), poll: unsupported }).nullish(),
  pipeline: z.array(step).nullish(),
  overlap: z.enum(['skip', 'concurrent', 'queue']).default('skip'),
  sla: sla.optional(),
  perTenant: z.boolean().optional(),
  import: unsupported,
});

export type JobDocument = z.infer<typeof jobSchema>;
export type ScheduleDocument = z.infer<typeof schedule>;
export type StepDocument = z.infer<typeof step>;
export type SqlArmDocument = z.infer<typeof sqlArm>;
export type ChunkDocument = z.infer<typeof chunk>;

export const DAY_RULE_KEYS = ['runOn', 'businessDay', 'dayOfMonth', 'shift'] as const;

export function codeOfJobFault(path: KeyPath, isMissing: boolean): Code {
  const [top] = path;
  if (top === 'recipe' && !isMissing) return codes.unknownRecipe;
  if (top === undefined || ['version', 'id', 'kind', 'recipe'].includes(String(top))) return codes.badDocument;
  if (top === 'overlap' || top === 'sla') return codes.badPolicy;
  if (top === 'trigger') return DAY_RULE_KEYS.some((key) => key === path[2]) ? codes.badDayRule : codes.badTrigger;
  if (path.at(-1) === 'timeoutSeconds') return codes.negativeTimeout;
  return path[2] === 'chunk' ? codes.badChunk : (codeOfPublishFault(path) ?? codes.badValue);
}
