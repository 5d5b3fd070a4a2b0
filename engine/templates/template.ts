import { posix } from 'node:path';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place, placed } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import { Budget, DEFAULT_LIMITS, type RenderLimits } from './budget.ts';
import { isAppFile, isHtmlFile, Linker, type Links } from './link.ts';
import { Renderer } from './render.ts';
import type { Source } from './syntax.ts';

/** The variables that a template is given, each with its members where those are fixed. */
export type Vocabulary = ReadonlyMap<string, readonly string[] | undefined>;

/** A template with all its fragments, parsed once. */
export class Template {
  readonly isHtml: boolean;
  readonly #root: Source;
  readonly #links: Links;
  readonly #ownSources: readonly Source[];

  private constructor(root: Source, linker: Linker, isHtml: boolean) {
    this.isHtml = isHtml;
    this.#root = root;
    this.#links = linker.link();
    this.#ownSources = linker.ownSources;
  }

  /** Undefined if the app has no such file. It is HTML if its name ends in `.html`, and else text. */
  static load(folder: AppFolder, path: string): Template | undefined {
    const file = posix.normalize(path);
    if (!isAppFile(folder, file)) return undefined;
    const linker = new Linker(folder);
    return new Template(linker.read(folder, file), linker, isHtmlFile(file));
  }

  /** A text template that is written in a setting. */
  static inline(text: string, place: Place): Template {
    const linker = new Linker(undefined);
    return new Template(linker.parse(text, place, false), linker, false);
  }

  render(variables: ValueMap, limits: Partial<RenderLimits> = {}): string {
    const renderer = new Renderer(this.#links, new Budget({ ...DEFAULT_LIMITS, ...limits }));
    placed(this.#root.placeAt(0), () =>
      renderer.nodes(this.#root.nodes, { names: new Map(Object.entries(variables)) }),
    );
    return renderer.output;
  }

  /** A fragment sees its caller's variables, so a name counts as known if any of the app's files defines it. */
  unknownVariables(given: Vocabulary): DaybookError[] {
    const defined = new Set(this.#ownSources.flatMap(({ definedNames }) => [...definedNames]));
    const reads = this.#ownSources.flatMap((source) => source.reads);
    return reads.flatMap(({ variable: { name, place }, member }) => {
      const unknown = (path: string, hint: string): DaybookError =>
        new DaybookError(codes.unknownTemplateVariable, `There is no variable '${path}'.${hint}`, { place });
      if (defined.has(name)) return [];
      if (!given.has(name)) return unknown(name, suggestion(name, [...given.keys(), ...defined]));
      const members = given.get(name);
      const isKnown = !members || member === undefined || members.includes(member);
      return isKnown ? [] : unknown(`${name}.${member}`, suggestion(member, members));
    });
  }
}
