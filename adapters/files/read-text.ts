import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';

const MIB = 1024 * 1024;

/** A UTF-8 file without its byte order mark and with `\n` line ends. `name` is what messages call it. */
export function readText(path: string, name: string, maxMiB: number): string {
  const refusal = (text: string, { line, cause }: { line?: number; cause?: unknown } = {}): DaybookError =>
    new DaybookError(codes.unreadableFile, text, { place: { file: name, line }, cause });

  let bytes: Buffer | undefined;
  try {
    const stats = statSync(path);
    // Reading a pipe would wait forever.
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size <= maxMiB * MIB) bytes = readFileSync(path);
  } catch (cause) {
    throw refusal(`The file cannot be read: ${messageOf(cause)}.`, { cause });
  }
  if (!bytes) throw refusal(`The file is larger than the limit of ${maxMiB} MiB. Split it.`);

  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  if (isUtf8(bytes) && !bytes.includes(0)) return text;
  const line = text.slice(0, text.search(/[\0\uFFFD]/)).split('\n').length;
  throw refusal('The file is not UTF-8 text. Save it as UTF-8.', { line });
}
