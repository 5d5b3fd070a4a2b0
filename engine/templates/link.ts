import { posix } from 'node:path';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { BUILT_IN_FILES } from './email-fragments.ts';
import { parseHtml } from './parse-html.ts';
import { parseText } from './parse-text.ts';
import { type FragmentReference, type Node, Source, unsupported } from './syntax.ts';

const MAX_FILE_MIB = 1;

interface Target {
  readonly nodes: readonly Node[];
  readonly parameters: readonly string[];
}

export type Links = ReadonlyMap<FragmentReference, Target>;

export const isHtmlFile = (file: string): boolean => /\.html$/i.test(file);

/** Whether a path from the app's home names a file that is really inside it. */
export function isAppFile(folder: AppFolder, file: string): boolean {
  return !posix.isAbsolute(file) && folder.isFile(file) && folder.contains(file);
}

const notFound = (text: string, place: Place): DaybookError => new DaybookError(codes.unknownFragment, text, { place });

function select(source: Source, { selector, place }: FragmentReference): Target {
  if (selector === undefined) return { nodes: source.nodes, parameters: [] };
  const fragment = source.fragments.get(selector);
  const nodes = fragment ? [fragment] : source.elementsByTag.get(selector);
  if (nodes) return { nodes, parameters: fragment?.parameters ?? [] };
  const hint = suggestion(selector, source.fragments.keys());
  throw notFound(`${source.file} has no fragment '${selector}'.${hint}`, place);
}

function checkArguments({ file, selector, positional, named, place }: FragmentReference, { parameters }: Target): void {
  const fits =
    named.length > 0
      ? parameters.every((parameter) => named.some(({ name }) => name === parameter))
      : positional.length === parameters.length;
  if (fits) return;
  const given = named.length > 0 ? named.map(({ name }) => name).join(', ') : positional.length;
  throw notFound(`'${selector ?? file}' takes the arguments (${parameters.join(', ')}), and is given ${given}.`, place);
}

/** Reads a template's files, each once, and finds the fragments that they name. */
export class Linker {
  /** Those that the app wrote. */
  readonly ownSources: Source[] = [];
  readonly #folder: AppFolder | undefined;
  readonly #sources = new Map<string, Source>();

  /** Without a folder, no other file can be named. */
  constructor(folder: AppFolder | undefined) {
    this.#folder = folder;
  }

  parse(text: string, origin: Place, isHtml: boolean, isBuiltIn = false): Source {
    const source = new Source(text, origin);
    (isHtml ? parseHtml : parseText)(source);
    this.#sources.set(origin.file, source);
    if (!isBuiltIn) this.ownSources.push(source);
    return source;
  }

  read(folder: AppFolder, file: string): Source {
    return this.#sources.get(file) ?? this.parse(folder.read(file, MAX_FILE_MIB), { file }, isHtmlFile(file));
  }

  link(): Links {
    const links = new Map<FragmentReference, Target>();
    // The iteration takes in the files that are read along the way.
    for (const source of this.#sources.values()) {
      for (const reference of source.references) {
        const { file, selector, place } = reference;
        if (file === undefined && selector === undefined) continue;
        const target = select(file === undefined ? source : this.#find(file, source, place), reference);
        checkArguments(reference, target);
        links.set(reference, target);
      }
    }
    return links;
  }

  #find(name: string, from: Source, place: Place): Source {
    const folder = this.#folder;
    if (!folder) throw unsupported("another file's fragments in a setting", place);
    const file = posix.extname(name) ? name : name + posix.extname(from.file);
    // Text mode escapes nothing, so its output must not get into HTML.
    if (isHtmlFile(file) !== isHtmlFile(from.file)) throw unsupported('mixing HTML and text templates', place);

    const bases = file.startsWith('tql/') ? ['templates'] : ['.', 'templates', posix.dirname(from.file)];
    const paths = [...new Set(bases.map((base) => posix.join(base, file)))];
    const path = paths.find((candidate) => isAppFile(folder, candidate));
    if (path !== undefined) return this.read(folder, path);
    const builtIn = BUILT_IN_FILES.get(file.toLowerCase());
    if (builtIn !== undefined) return this.#sources.get(file) ?? this.parse(builtIn, { file }, true, true);
    const hint = file.startsWith('tql/') ? suggestion(file, BUILT_IN_FILES.keys()) : '';
    throw notFound(`There is no template '${name}' inside the app, as ${paths.join(' or ')}.${hint}`, place);
  }
}
