import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { nearMiss, suggestion } from '../../adapters/errors/suggest.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { isMapping, MAX_DOCUMENT_MIB, YamlDocument } from '../app/yaml-document.ts';

/**
 * The file if the app has it. One that is misnamed or a dead link is a fault: passing over it would lose its
 * datasources, and send the run to another database.
 */
function optionalFile(folder: AppFolder, name: string): string[] {
  const entries = folder.entries('config');
  if (entries.includes(name)) return [`config/${name}`];
  const misnamed = entries.find((entry) => /\.ya?ml$/i.test(entry) && nearMiss(entry, [name]));
  if (misnamed === undefined) return [];
  throw new DaybookError(codes.unloadedFile, `Nothing loads this file. Name it ${name}.`, {
    place: { file: `config/${misnamed}` },
  });
}

function profileFile(folder: AppFolder, profile: string): string {
  const file = `config/env/${profile}.yml`;
  if (/^[A-Za-z0-9][A-Za-z0-9._-]*$/.test(profile) && folder.isFile(file)) return file;
  const profiles = folder.entries('config/env').flatMap((entry) => /^(.+)\.yml$/.exec(entry)?.[1] ?? []);
  throw new DaybookError(
    codes.appNotLoadable,
    `There is no profile '${profile}', which would be ${file}.${suggestion(profile, profiles)}`,
  );
}

/** The configuration files that say anything, earliest first. */
export function readLayers(folder: AppFolder, profile: string | undefined): YamlDocument[] {
  const layers = [
    ...optionalFile(folder, 'application.yml'),
    ...optionalFile(folder, 'tesseraql.yml'),
    ...(profile ? [profileFile(folder, profile)] : []),
    ...optionalFile(folder, 'overlay.yml'),
  ]
    .map((file) => new YamlDocument(folder.read(file, MAX_DOCUMENT_MIB), file))
    .filter(({ data }) => data !== null);
  const stray = layers.find(({ data }) => !isMapping(data));
  if (!stray) return layers;
  throw new DaybookError(codes.badDocument, 'A configuration file must be a map of keys.', {
    place: stray.placeOf([]),
  });
}
