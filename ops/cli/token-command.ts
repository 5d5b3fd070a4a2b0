import { mintToken } from '../../engine/operations.ts';
import { type AppFlags, engineOptions } from './flags.ts';
import { print, printJson } from './terminal.ts';

interface TokenFlags extends AppFlags {
  readonly subject: string;
  readonly permission?: readonly string[];
  readonly role?: readonly string[];
  readonly tenant?: string;
  readonly claim?: Readonly<Record<string, string>>;
  readonly ttl: string;
}

export async function token(flags: TokenFlags): Promise<void> {
  const { subject, permission: permissions, role: roles, tenant, claim: claims, ttl: lifetime } = flags;
  const minted = await mintToken(engineOptions(flags), { subject, permissions, roles, tenant, claims, lifetime });
  if (flags.json) printJson(minted);
  else print(minted.token);
}
