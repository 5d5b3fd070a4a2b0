import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import { parseUrl, requireAllowedHost, requireSafePassage } from '../../adapters/http/request.ts';
import { isHostPattern } from '../../adapters/network/allow-list.ts';
import { Findings } from '../app/findings.ts';
import type { Config } from './config.ts';
import {
  credentialNames,
  declaredCredential,
  outboundSection,
  readAllowedHosts,
  readOutboundLimits,
} from './outbound-http.ts';
import { isUnset } from './placeholders.ts';

/** Like `findings.attempt`, but a placeholder with no value here is no fault: it may have one where the app runs. */
export function attemptIfSet<T>(findings: Findings, work: () => T): T | undefined {
  return findings.attempt(undefined, () => {
    try {
      return work();
    } catch (error) {
      if (isUnset(error)) return undefined;
      throw error;
    }
  });
}

export function lintOutboundSettings(config: Config, findings: Findings): void {
  attemptIfSet(findings, () => readOutboundLimits(config));
  for (const name of attemptIfSet(findings, () => credentialNames(config)) ?? [])
    attemptIfSet(findings, () => declaredCredential(config, name));
  for (const [i, entry] of (attemptIfSet(findings, () => readAllowedHosts(config)) ?? []).entries()) {
    if (isHostPattern(entry)) continue;
    findings.warning(
      codes.hostNotListed,
      `Entry ${i + 1} of allowedHosts matches no host. Write a host or *.suffix, without scheme, port or path.`,
      outboundSection(config).at('allowedHosts').placeOf(String(i)),
    );
  }
}

/** Checks a call that a document declares. What is undefined is not known until the call is made. */
export function lintCall(
  config: Config,
  call: { url: string | undefined; credential: string | undefined },
  placeOf: (key: 'url' | 'credential') => Place,
  findings: Findings,
): void {
  function check<T>(key: 'url' | 'credential', code: DaybookError['code'], work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof DaybookError)) throw error;
      findings[code === codes.credentialUndeclared ? 'warning' : 'error'](code, error.text, placeOf(key));
      return undefined;
    }
  }
  // The faults of the settings themselves are for lintOutboundSettings to report.
  const quietly = <T>(work: () => T): T | undefined => new Findings().attempt(undefined, work);

  const { url: text, credential: name } = call;
  const url = text === undefined ? undefined : check('url', codes.urlNotAbsolute, () => parseUrl(text));
  const allowedHosts = quietly(() => readAllowedHosts(config));
  if (url && allowedHosts) check('url', codes.hostNotListed, () => requireAllowedHost(url, allowedHosts));
  if (name === undefined) return;
  if (!quietly(() => credentialNames(config))?.includes(name))
    check('credential', codes.credentialUndeclared, () => declaredCredential(config, name));
  const credential = quietly(() => declaredCredential(config, name));
  if (url && credential) check('url', codes.secretInClear, () => requireSafePassage(url, { name, ...credential }));
}
