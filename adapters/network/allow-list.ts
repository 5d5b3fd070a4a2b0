import { isIP } from 'node:net';
import { domainToASCII } from 'node:url';

/** A host as URLs spell it: lower case, punycode, IPv6 shortened and in brackets. Empty for what is no host. */
function canonical(host: string): string {
  if (/[/\\?#*\s]/.test(host)) return '';
  return domainToASCII(isIP(host) === 6 ? `[${host}]` : host);
}

const withoutWildcard = (entry: string): string => entry.replace(/^\*\./, '');

/** False for an entry that can match nothing, such as `*` or one with a scheme or port. */
export function isHostPattern(entry: string): boolean {
  const host = canonical(withoutWildcard(entry));
  return host !== '' && !(entry.startsWith('*.') && isIP(host));
}

/** An entry is a host, or `*.suffix` for the hosts at any depth below that suffix. */
export function isHostAllowed(host: string, entries: readonly string[]): boolean {
  const wanted = canonical(host);
  return entries.filter(isHostPattern).some((entry) => {
    const listed = canonical(withoutWildcard(entry));
    return entry.startsWith('*.') ? wanted.endsWith(`.${listed}`) : wanted === listed;
  });
}
