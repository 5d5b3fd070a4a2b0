import { isIPv4 } from 'node:net';

/** Judged by the spelling alone: what another name resolves to can change between the check and the call. */
export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith('127.'));
}
