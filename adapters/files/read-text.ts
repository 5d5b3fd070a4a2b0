import { readFileSync, statSync } from 'node:fs';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';

const MIB = 1024 * 1024;

/** A UTF-8 file without its byte order mark and with `\n` line ends. `name` is what messages call it. */
export function readText(path: string, name: string, maxMiB: number): string {
  const refusal = (text: string, cause?: unknown): DaybookError =>
    new DaybookError(codes.unreadableFile, text, { place: { file: name }, cause });

  let bytes: Buffer | undefined;
  try {
    if (statSync(path).size <= maxMiB * MIB) bytes = readFileSync(path);
  } catch (cause) {
    throw refusal(`The file cannot be read: ${messageOf(cause)}.`, cause);
  }
  if (!bytes) throw refusal(`The file is larger than the limit of ${maxMiB} MiB. Split it.`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (cause) {
    throw refusal('The file is not UTF-8 text. Save it as UTF-8.', cause);
  }
}
