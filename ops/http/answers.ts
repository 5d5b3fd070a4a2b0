import type { FastifyError, FastifyReply } from 'fastify';
import { DaybookError } from '../../engine/index.ts';
import { type Answer, codes, errorAnswer } from '../../engine/operations.ts';

export function send(reply: FastifyReply, { status, json, headers }: Answer): void {
  if (headers) reply.headers(headers);
  reply.code(status).header('content-type', 'application/json; charset=utf-8').send(json);
}

export function sendNotFound(reply: FastifyReply): void {
  send(reply, errorAnswer(new DaybookError(codes.noSuchRoute, 'No route has this method and path.')));
}

/** The answer to an error that Fastify has met or caught. */
export function answerOfFault(error: FastifyError): Answer {
  const { statusCode = 500, message } = error;
  if (statusCode >= 500) return errorAnswer(error);
  const code = { 413: codes.bodyTooLarge, 415: codes.notJson }[statusCode] ?? codes.malformedRequest;
  return errorAnswer(new DaybookError(code, message));
}
