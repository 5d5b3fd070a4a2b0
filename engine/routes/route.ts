import type { ValueMap } from '../../adapters/values/value.ts';
import type { Expression, Path } from '../expressions/syntax.ts';
import type { Inputs } from '../inputs/bind-inputs.ts';
import type { SequenceWork, SqlSource, SqlWork } from '../jobs/job.ts';
import type { Notify, Publish, Withdraw } from '../messages/load-messages.ts';
import type { Policy } from '../security/policies.ts';
import type { TokenVerifier } from '../security/token-verifier.ts';
import type { WebhookProvider } from '../security/webhook-signature.ts';
import type { Address } from './route-address.ts';
import type { RECIPES } from './route-schema.ts';

/** What a caller is told of a broken rule or constraint. */
export interface FieldFault {
  readonly field?: string | undefined;
  readonly code?: string | undefined;
  readonly message?: string | undefined;
}

export interface Rule extends FieldFault {
  readonly id: string;
  readonly when: Expression | undefined;
  /** An expression that must hold, or a query that must find nothing. */
  readonly test: Expression | SqlSource;
}

export interface RouteStep {
  readonly id: string;
  readonly when: Expression | undefined;
  readonly work: SqlWork | SequenceWork;
}

export interface Subscription {
  /** What its position and its history are kept under. */
  readonly name: string;
  readonly streams: readonly string[];
  readonly idempotencyKey: Path | undefined;
  readonly startsAtEarliest: boolean;
}

/** What an HTTP caller is told. */
export interface Answer {
  readonly status: number;
  readonly json: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Respond = (context: ValueMap) => Answer;

/** What a request must get past. A public route has neither. */
export interface Guard {
  readonly bearer?: { readonly tokens: TokenVerifier; readonly allows: Policy } | undefined;
  readonly provider?: WebhookProvider | undefined;
}

export interface Http extends Address, Guard {
  readonly respond: Respond;
  /** All that the response reads from its context. */
  readonly responsePaths: readonly Path[];
}

/** A command, webhook or consumer: one transaction for each request or message. */
export interface Route {
  readonly id: string;
  readonly file: string;
  readonly recipe: (typeof RECIPES)[number];
  readonly datasource: string;
  readonly inputs: Inputs;
  readonly unknownFields: 'reject' | 'ignore';
  readonly readOnlyFields: 'reject' | 'ignore' | 'warn';
  readonly rules: readonly Rule[];
  readonly steps: readonly RouteStep[];
  /** It has one `sql:`, whose result is at the root `sql` as well. */
  readonly hasBareSql: boolean;
  readonly constraints: ReadonlyMap<string, FieldFault>;
  readonly notifications: ReadonlyMap<string, Notify | Withdraw>;
  readonly publish: Publish | undefined;
  /** All that it reads from its context, inside its transaction. */
  readonly paths: readonly Path[];
  readonly consume?: Subscription | undefined;
  readonly http?: Http | undefined;
}

export type Consumer = Route & { readonly consume: Subscription };
export type Endpoint = Route & { readonly http: Http };

export function sqlSourcesOf({ rules, steps }: Pick<Route, 'rules' | 'steps'>): SqlSource[] {
  return [...rules.map(({ test }) => test), ...steps.map(({ work }) => work)].filter((part) => 'template' in part);
}
