import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from './read-text.ts';

/** The trimmed text of a file directly inside `folder`. A name that leads anywhere else counts as missing. */
export function readSecretFile(folder: string, name: string): string | undefined {
  const path = join(folder, name);
  if (/[/\\\0]|^\.{0,2}$/.test(name) || !existsSync(path)) return undefined;
  return readText(path, path, 1).trim();
}
