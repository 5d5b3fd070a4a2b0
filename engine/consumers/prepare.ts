import { hash } from 'node:crypto';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { type ConsumedKey, keyScope } from '../../adapters/store/messages/consumed-keys.ts';
import { namesOf } from '../../adapters/store/messages/event-log.ts';
import type { Message } from '../../adapters/store/messages/held-messages.ts';
import { textOf } from '../../adapters/values/structured.ts';
import { count, type Value } from '../../adapters/values/value.ts';
import { fromWireJson } from '../../adapters/values/wire-json.ts';
import { lookUp } from '../expressions/evaluate.ts';
import { bindRequest, type Context } from '../routes/bind-request.ts';
import { datasourceFor } from '../routes/home.ts';
import type { Pipeline, RenderedRun } from '../routes/pipeline.ts';
import type { Consumer } from '../routes/route.ts';
import type { Services } from '../runs/services.ts';

/** A message, as far as it can be taken without a database. It has either a `fault` or all the rest. */
export interface Prepared {
  readonly message: Message;
  fault?: unknown;
  datasource?: string;
  context?: Context;
  /** Absent where nothing is deduplicated. */
  consumedKey?: ConsumedKey | undefined;
  /** For a straight pipeline. */
  rendered?: RenderedRun;
}

function bodyOf({ payloadJson }: Message): Value {
  try {
    return fromWireJson(payloadJson);
  } catch (cause) {
    throw new DaybookError(codes.undeclaredInput, `The payload cannot be read: ${messageOf(cause)}.`, { cause });
  }
}

/** Returns what binds and renders a consumer's messages. It never throws. */
export function preparer(
  services: Services,
  route: Consumer,
  id: string,
  pipeline: Pipeline,
): (message: Message) => Prepared {
  const { app, log } = services;
  const { idempotencyKey, streams } = route.consume;
  const topics = new Map(streams.map((stream) => [stream, { ...namesOf(stream), scoped: keyScope(id, stream) }]));
  // The cursor alone lets each event through once.
  const needsKeys = idempotencyKey?.join('.') !== 'event.id';

  return (message) => {
    const prepared: Prepared = { message };
    const { number, key = null, tenant, payloadJson, held } = message;
    try {
      const known = topics.get(message.stream);
      if (!known)
        throw new DaybookError(
          codes.incompleteConsumer,
          `${route.id} no longer consumes '${namesOf(message.stream).topic}'.`,
        );
      const event = { id: message.id, key, topic: known.topic, attempt: count((held?.attempts ?? 0) + 1) };
      const context = bindRequest(route, { body: bodyOf(message), tenant, event }, log);
      const value = needsKeys ? (idempotencyKey ? lookUp(context, idempotencyKey) : key) : null;
      if (value !== null) {
        const payloadDigest = idempotencyKey ? undefined : hash('sha1', payloadJson, 'base64');
        // One tenant's order 1 is not another's.
        prepared.consumedKey = { key: known.scoped(textOf(value), tenant), number, payloadDigest };
      }
      prepared.datasource = datasourceFor(services, route, tenant);
      if (pipeline.isStraight) prepared.rendered = pipeline.render(context, { app, tenant });
      else prepared.context = context;
    } catch (error) {
      prepared.fault = error;
    }
    return prepared;
  };
}
