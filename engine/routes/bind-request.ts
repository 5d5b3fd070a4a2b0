import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { instantAt } from '../../adapters/store/records.ts';
import { isMap, type Value, type ValueMap } from '../../adapters/values/value.ts';
import { convertInputs, refusalOf } from '../inputs/bind-inputs.ts';
import type { Logger } from '../logger.ts';
import type { Route } from './route.ts';

/** An HTTP request or a message, once its sender has been checked. */
export interface Request {
  readonly body: Value;
  readonly path?: ValueMap;
  /** Looks for an input in the query string, and then among the headers. */
  elsewhere?(name: string): Value | undefined;
  readonly principal?: ValueMap | undefined;
  readonly tenant?: string | undefined;
  readonly event?: ValueMap;
}

/** A route's context, to which its steps add their results. */
export type Context = Record<string, Value>;

/** The mass-assignment guard. Returns the body without the fields that are not writable. */
function guardedBody(route: Route, body: Value, log: Logger): ValueMap {
  if (!isMap(body)) throw new DaybookError(codes.undeclaredInput, 'The body must be a JSON object.');
  let guarded = body;
  for (const name of Object.keys(body)) {
    const field = route.inputs.get(name);
    if (field ? field.isWritable : route.unknownFields === 'ignore') continue;
    if (!field || route.readOnlyFields === 'reject') throw refusalOf(route.inputs, name);
    if (route.readOnlyFields === 'warn')
      log.warn(`${route.id} was sent '${name}', which is not writable and was ignored.`);
    guarded = { ...guarded, [name]: null };
  }
  return guarded;
}

let lastNow = { ms: 0, instant: instantAt(0) };

function now(): Value {
  const ms = Date.now();
  if (ms !== lastNow.ms) lastNow = { ms, instant: instantAt(ms) };
  return lastNow.instant;
}

export function bindRequest(route: Route, request: Request, log: Logger): Context {
  const { path = {}, principal, tenant, event = null } = request;
  const body = guardedBody(route, request.body, log);
  const params = convertInputs(route.inputs, (name) => {
    if (Object.hasOwn(path, name)) return path[name];
    if (!route.inputs.get(name)?.isWritable) return undefined;
    return Object.hasOwn(body, name) ? body[name] : request.elsewhere?.(name);
  });
  return {
    body,
    params,
    query: params,
    path,
    principal: principal ?? null,
    tenant: { id: tenant ?? null },
    audit: { user: principal?.loginId ?? principal?.subject ?? null, now: now() },
    event,
  };
}
