import type { ClientRequest, IncomingMessage } from 'node:http';

export interface HttpResponse {
  readonly status: number;
  /** By lower-case name. Of a repeated header, the first value. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
}

export interface ExchangeLimits {
  readonly connectTimeoutMs: number;
  /** For the whole call, so that a server that drips its answer cannot hold it. */
  readonly requestTimeoutMs: number;
  readonly maxResponseBytes: number;
  wantsBody(status: number): boolean;
}

export class ResponseTooLarge extends Error {}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw new ResponseTooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Keeps the connection if the body has come with the headers, and does not wait for one that has not. */
async function dropBody(response: IncomingMessage): Promise<Buffer> {
  response.resume();
  await new Promise(setImmediate);
  if (!response.complete) response.destroy();
  return Buffer.alloc(0);
}

/** Sends one request and reads its response, within the limits. */
export function exchange(
  request: ClientRequest,
  body: string | Uint8Array | undefined,
  limits: ExchangeLimits,
): Promise<HttpResponse> {
  const giveUpAfter = (ms: number, problem: string): NodeJS.Timeout =>
    setTimeout(() => request.destroy(new Error(`${problem} within ${ms} ms`)), ms);
  const connecting = giveUpAfter(limits.connectTimeoutMs, 'no connection');
  const answering = giveUpAfter(limits.requestTimeoutMs, 'no complete answer');

  return new Promise<HttpResponse>((resolve, reject) => {
    let isAnswered = false;
    request.on('error', reject);
    request.once('close', () => isAnswered || reject(new Error('the connection was closed without an answer')));
    request.once('socket', (socket) => {
      if (!socket.connecting) clearTimeout(connecting);
      else socket.once(request.protocol === 'https:' ? 'secureConnect' : 'connect', () => clearTimeout(connecting));
    });
    request.once('response', (response) => {
      isAnswered = true;
      const status = response.statusCode ?? 0;
      const headers = Object.fromEntries(
        Object.entries(response.headersDistinct).map(([name, values]) => [name, values?.[0] ?? '']),
      );
      const reading = limits.wantsBody(status) ? readBody(response, limits.maxResponseBytes) : dropBody(response);
      reading.then((bytes) => resolve({ status, headers, body: bytes }), reject);
    });
    // As bytes: Node would write the headers in the encoding of a text body.
    request.end(typeof body === 'string' ? Buffer.from(body) : body);
  }).finally(() => {
    clearTimeout(connecting);
    clearTimeout(answering);
  });
}
