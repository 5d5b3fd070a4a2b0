import { STATUS_CODES } from 'node:http';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type ErrorDetails } from '../../adapters/errors/daybook-error.ts';
import { isOutage } from '../../adapters/store/records.ts';
import type { Answer } from './route.ts';

const TOKEN_CODES: readonly Code[] = [codes.badToken, codes.wrongAudience, codes.noExpiration];

const CODES_BY_STATUS: Readonly<Record<number, readonly Code[]>> = {
  400: [
    codes.malformedRequest,
    codes.badInput,
    codes.undeclaredInput,
    codes.badMessage,
    codes.badSchedule,
    codes.notNullViolated,
    codes.checkViolated,
    codes.tenantNeeded,
    codes.badBusinessDate,
  ],
  401: [...TOKEN_CODES, codes.badSignature, codes.staleWebhook],
  403: [codes.forbidden, codes.unknownTenant, codes.tenantWithoutPool, codes.otherTenant],
  404: [codes.noSuchRoute, codes.unknownTarget],
  409: [
    codes.uniqueViolated,
    codes.foreignKeyViolated,
    codes.expectConflict,
    codes.lostRace,
    codes.replayedWebhook,
    codes.notRunning,
  ],
  413: [codes.bodyTooLarge],
  415: [codes.notJson],
  422: [codes.invalidRequest],
  503: [codes.unreachable, codes.keysUnreachable, codes.notServing, codes.tooBusy, codes.engineStopped],
};

const STATUSES: ReadonlyMap<Code, number> = new Map(
  Object.entries(CODES_BY_STATUS).flatMap(([status, listed]) => listed.map((code) => [code, Number(status)] as const)),
);

const CONFLICT_HINT = {
  hintKey: 'tql.conflict.stale',
  hint: 'The data has changed or is gone. Read it again, and repeat the request.',
};

function codeOf(error: unknown): Code {
  if (isOutage(error)) return codes.unreachable;
  return error instanceof DaybookError ? error.code : codes.unclassified;
}

function disclosed({ fields, conflict }: ErrorDetails): object {
  return {
    fields: fields?.map(({ field, code, message }) => ({ field, code, messageKey: `tql.input.${code}`, message })),
    conflict: conflict && { ...conflict, ...CONFLICT_HINT },
  };
}

/** What an HTTP caller is told of any failure: its code, and never its cause. */
export function errorAnswer(error: unknown): Answer {
  const code = codeOf(error);
  const status = STATUSES.get(code) ?? 500;
  const details = error instanceof DaybookError && error.details ? disclosed(error.details) : undefined;
  const json = JSON.stringify({ error: { code, message: STATUS_CODES[status], details } });
  if (status === 503) return { status, json, headers: { 'retry-after': '5' } };
  return TOKEN_CODES.includes(code) ? { status, json, headers: { 'www-authenticate': 'Bearer' } } : { status, json };
}
