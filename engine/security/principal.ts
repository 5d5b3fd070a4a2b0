import { textOf } from '../../adapters/values/structured.ts';
import { isList, isNumber, type Value, type ValueMap } from '../../adapters/values/value.ts';
import type { JwtSettings } from './jwt-settings.ts';

/** A signed-in caller. */
export type Principal = {
  readonly subject: string | null;
  readonly loginId: string | null;
  readonly name: string | null;
  readonly tenantId: string | null;
  readonly roles: readonly string[];
  readonly permissions: readonly string[];
  readonly groups: readonly string[];
  /** All of the token's claims. */
  readonly claim: ValueMap;
};

export function claimOf(claims: ValueMap, name: string): Value {
  return Object.hasOwn(claims, name) ? (claims[name] ?? null) : null;
}

/** Throws for a claim that is there and is no name: a tenant that went unread would lift a restriction. */
export function nameIn(claims: ValueMap, name: string): string | null {
  const value = claimOf(claims, name);
  if (value === null) return null;
  if (typeof value === 'string' || isNumber(value)) return textOf(value);
  throw new TypeError(`its claim '${name}' is not a single value`);
}

function namesIn(claims: ValueMap, name: string): string[] {
  const value = claimOf(claims, name);
  if (typeof value === 'string') return value.split(' ').filter(Boolean);
  return isList(value) ? value.filter((item) => typeof item === 'string') : [];
}

export function principalOf(claim: ValueMap, names: JwtSettings['claims']): Principal {
  return {
    subject: nameIn(claim, 'sub'),
    loginId: nameIn(claim, names.login),
    name: nameIn(claim, names.name),
    tenantId: nameIn(claim, names.tenant),
    roles: namesIn(claim, names.roles),
    permissions: namesIn(claim, names.permissions),
    groups: namesIn(claim, names.groups),
    claim,
  };
}
