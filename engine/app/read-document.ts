import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { Findings } from './findings.ts';
import { MAX_DOCUMENT_MIB, MISNAMED_YAML, YamlDocument } from './yaml-document.ts';

export const isLoaded = (file: string): boolean => file.endsWith('.yml');

export interface ReadDocument {
  /** Absent if the file has a fault, which is then among the findings. */
  readonly document: YamlDocument | undefined;
  /** What the file's text suggests, for when it does not parse. */
  guess(pattern: RegExp): string | undefined;
}

export const ID_LINE = /^id: *["']?([^\s"']+)/m;

export function readDocument(folder: AppFolder, file: string, findings: Findings): ReadDocument {
  if (!isLoaded(file)) findings.error(codes.unloadedFile, MISNAMED_YAML, { file });
  const text =
    findings.attempt(undefined, () => {
      if (!folder.isFile(file) || folder.contains(file)) return folder.read(file, MAX_DOCUMENT_MIB);
      throw new DaybookError(codes.pathLeavesApp, 'The file links to one outside the app folder.', { place: { file } });
    }) ?? '';
  return {
    document: findings.errors.length > 0 ? undefined : findings.attempt(undefined, () => new YamlDocument(text, file)),
    guess: (pattern) => pattern.exec(text)?.[1],
  };
}
