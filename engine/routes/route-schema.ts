import * as z from 'zod';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { expressionText, mapping, name, unsupported } from '../app/schema-parts.ts';
import type { KeyPath } from '../app/yaml-document.ts';
import { fieldSchema } from '../inputs/input-schema.ts';
import { sqlArm } from '../jobs/job-schema.ts';
import { codeOfPublishFault } from '../messages/load-messages.ts';
import { notifySchema, publishSchema } from '../messages/message-schema.ts';

export const RECIPES = ['command-json', 'webhook', 'queue-consume'] as const;

const statement = mapping({ ...sqlArm.shape, mode: z.enum(['update', 'query']).default('update') });

const step = mapping({
  id: name.regex(/^[^.]*$/, 'must not contain a dot'),
  description: z.string().optional(),
  when: expressionText.optional(),
  sql: statement.optional(),
  sequence: name.optional(),
  enrich: unsupported,
});

const fieldFault = { field: z.string().optional(), code: z.string().optional(), message: z.string().optional() };

const rule = mapping({
  rule: expressionText.optional(),
  file: sqlArm.shape.file.optional(),
  params: sqlArm.shape.params,
  when: expressionText.optional(),
  ...fieldFault,
});

const consume = mapping({
  channel: name,
  topic: z.union([name, z.array(name).min(1).max(100)], 'must be a name or a list of up to 100 names'),
  idempotencyKey: z.string().min(1).optional(),
  name: name.optional(),
  startAt: z.literal('earliest').optional(),
});

const status = z.int().min(200).max(599);

const jsonResponse = mapping({
  status: status.optional(),
  body: z.unknown().optional(),
  statusWhen: z.array(mapping({ when: expressionText, status })).nullish(),
});

export const routeSchema = mapping({
  version: z.literal('tesseraql/v1'),
  id: name,
  kind: z.literal('route'),
  recipe: z.enum(RECIPES),
  description: z.string().optional(),
  datasource: name.optional(),
  input: z.record(z.string(), fieldSchema.nullable()).nullish(),
  inputPolicy: mapping({
    unknownFields: z.enum(['reject', 'ignore']).optional(),
    readOnlyFieldBehavior: z.enum(['reject', 'ignore', 'warn']).optional(),
  }).nullish(),
  validate: z.record(z.string(), rule).nullish(),
  sql: statement.optional(),
  steps: z.array(step).nullish(),
  errors: mapping({ constraints: z.record(z.string(), mapping(fieldFault)).nullish() }).nullish(),
  notify: z.record(name, notifySchema).nullish(),
  publish: publishSchema.optional(),
  consume: consume.optional(),
  webhook: mapping({ provider: name.optional() }).nullish(),
  security: mapping({ auth: name.optional(), policy: name.optional() }).nullish(),
  response: mapping({ json: jsonResponse.nullish() }).nullish(),
  sources: unsupported,
  outbox: unsupported,
});

export type RouteDocument = z.infer<typeof routeSchema>;
export type RouteStepDocument = z.infer<typeof step>;
export type RuleDocument = z.infer<typeof rule>;

export function codeOfRouteFault(path: KeyPath, isMissing: boolean): Code {
  const [top] = path;
  if (top === 'recipe' && !isMissing) return codes.unknownRecipe;
  if (top === undefined || ['version', 'id', 'kind', 'recipe'].includes(String(top))) return codes.badDocument;
  if (top === 'consume') return codes.incompleteConsumer;
  if (path.at(-1) === 'timeoutSeconds') return codes.negativeTimeout;
  return codeOfPublishFault(path) ?? codes.badValue;
}
