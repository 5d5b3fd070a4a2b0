import type { Agent } from 'node:http';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';
import { Breaker, type BreakerPolicy } from './breaker.ts';
import { exchange, type HttpResponse, ResponseTooLarge } from './exchange.ts';
import { type HttpRequest, headersOf, methodOf, parseUrl, requireAllowedHost, requireSafePassage } from './request.ts';

// Shorter than servers keep an idle connection, so that no call is sent down one that is being closed.
const IDLE_MS = 1000;

export interface OutboundPolicy {
  readonly allowedHosts: readonly string[];
  readonly connectTimeoutMs: number;
  readonly requestTimeoutMs: number;
  readonly maxResponseBytes: number;
  readonly breaker: BreakerPolicy;
}

/** A call that was made and failed. `isHostFault` is true for a transport error, a timeout or a 5xx. */
export class HttpFailure extends DaybookError {
  readonly isHostFault: boolean;

  constructor(text: string, isHostFault: boolean) {
    super(codes.httpFailed, text);
    this.isHostFault = isHostFault;
  }
}

export class BreakerOpen extends DaybookError {
  readonly retryAfterMs: number;

  constructor(host: string, retryAfterMs: number) {
    super(codes.breakerOpen, `Calls to ${host} keep failing, and are paused for another ${retryAfterMs} ms.`);
    this.retryAfterMs = retryAfterMs;
  }
}

function rejection(host: string, status: number, expected: number | undefined): HttpFailure {
  const advice = status >= 300 && status < 400 ? ' Redirects are not followed: give the final URL.' : '';
  // Nothing of the answer is quoted, since servers repeat the credentials that they refuse.
  return new HttpFailure(`${host} answered ${status}, not ${expected ?? '2xx'}.${advice}`, status >= 500);
}

/** The one way out for HTTP calls. */
export class HttpGateway {
  readonly #breaker = new Breaker();
  readonly #agents = new Map<string, Agent>();

  /** Rejects with a coded error, or with the signal's reason. */
  async call(request: HttpRequest, policy: OutboundPolicy, signal: AbortSignal): Promise<HttpResponse> {
    const url = parseUrl(request.url);
    requireAllowedHost(url, policy.allowedHosts);
    if (request.credential) requireSafePassage(url, request.credential);
    const waitMs = this.#breaker.waitMs(url.hostname, performance.now());
    if (waitMs > 0) throw new BreakerOpen(url.hostname, waitMs);
    try {
      const response = await this.#send(url, request, policy, signal);
      this.#breaker.succeeded(url.hostname);
      return response;
    } catch (error) {
      if (error instanceof HttpFailure && error.isHostFault)
        this.#breaker.failed(url.hostname, performance.now(), policy.breaker);
      throw error;
    }
  }

  /** Ends every connection, in use or idle. */
  close(): void {
    for (const agent of this.#agents.values()) agent.destroy();
    this.#agents.clear();
  }

  async #send(url: URL, request: HttpRequest, policy: OutboundPolicy, signal: AbortSignal): Promise<HttpResponse> {
    const options = { method: methodOf(request), headers: headersOf(request), signal };
    const { default: client } = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
    signal.throwIfAborted();
    const agent = this.#agents.get(url.protocol) ?? new client.Agent({ keepAlive: true, timeout: IDLE_MS });
    this.#agents.set(url.protocol, agent);

    const { expectStatus } = request;
    const isExpected = (status: number): boolean =>
      expectStatus === undefined ? status >= 200 && status < 300 : status === expectStatus;
    const response = await exchange(client.request(url, { ...options, agent }), request.body, {
      connectTimeoutMs: request.connectTimeoutMs ?? policy.connectTimeoutMs,
      requestTimeoutMs: request.requestTimeoutMs ?? policy.requestTimeoutMs,
      maxResponseBytes: policy.maxResponseBytes,
      wantsBody: (status) => isExpected(status) && !request.ignoresResponseBody,
    }).catch((error: unknown) => {
      signal.throwIfAborted();
      if (!(error instanceof ResponseTooLarge))
        throw new HttpFailure(`The call to ${url.host} failed: ${messageOf(error).trim()}.`, true);
      throw new DaybookError(
        codes.responseTooLarge,
        `${url.host} answered with more than ${policy.maxResponseBytes} bytes. ` +
          'Ask for less, or raise tesseraql.http.outbound.maxResponseBytes.',
      );
    });
    if (!isExpected(response.status)) throw rejection(url.host, response.status, expectStatus);
    return response;
  }
}
