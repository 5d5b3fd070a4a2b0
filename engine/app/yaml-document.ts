import {
  CORE_SCHEMA,
  constructFromEvents,
  defineScalarTag,
  EVENT_ID,
  type Event,
  floatCoreTag,
  getScalarValue,
  intCoreTag,
  mergeTag,
  NOT_RESOLVED,
  parseEvents,
  type ScalarTagDefinition,
  YAMLException,
} from 'js-yaml';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';

export const MAX_DOCUMENT_MIB = 1;
export const YAML_NAME = /\.ya?ml$/i;
export const MISNAMED_YAML = "Nothing loads this file. Its name must end in '.yml'.";
const MAX_DEPTH = 50;
const MAX_ALIASES = 1000;
const MAX_EXPANDED_NODES = 200_000;
const NEEDS_QUOTES = "YAML reads a value that starts with '!', '*' or '&' as a tag, alias or anchor. Put it in quotes.";
// A value that starts with an indicator, or has a second colon or a placeholder in it.
const LOOKS_LIKE_SYNTAX = /: +[*&!@`%]|^[^{:]*: [^{]*: | \$\{/;
// Pasted from a web page or typed with an input method. YAML would make it part of a key or a value.
const FALSE_SPACE = /^ *(?:(?:- )?\w[\w.-]*:[\u00A0\u3000]|[\u00A0\u3000][ \u00A0\u3000]*(?:- )?\w[\w.-]*:)/m;

export type KeyPath = readonly PropertyKey[];

/** A number that JavaScript would change, such as 1.10, 0755 or a 64-bit id, stays the text that was written. */
function unchanging(tag: ScalarTagDefinition<number>): ScalarTagDefinition<number> {
  return defineScalarTag(tag.tagName, {
    ...tag,
    resolve: (source, isExplicit, tagName) => {
      const number = tag.resolve(source, isExplicit, tagName);
      return String(number) === source && Math.abs(Number(number)) <= Number.MAX_SAFE_INTEGER ? number : NOT_RESOLVED;
    },
  });
}

const SCHEMA = CORE_SCHEMA.withTags(mergeTag, unchanging(intCoreTag), unchanging(floatCoreTag));

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Aliases can make a small file huge or endless once they are followed. */
function fitsWhenExpanded(data: unknown): boolean {
  let nodes = 0;
  const fits = (value: unknown, depth: number): boolean =>
    ++nodes <= MAX_EXPANDED_NODES &&
    depth <= MAX_DEPTH &&
    (typeof value !== 'object' || value === null || Object.values(value).every((inner) => fits(inner, depth + 1)));
  return fits(data, 0);
}

/** Gives the places of offsets that come in rising order. */
function placeFinder(text: string, file: string): (offset: number) => Place {
  let [line, lineStart, lineEnd] = [1, 0, text.indexOf('\n')];
  return (offset) => {
    for (; lineEnd >= 0 && lineEnd < offset; lineEnd = text.indexOf('\n', lineStart)) {
      line += 1;
      lineStart = lineEnd + 1;
    }
    return { file, line, column: offset - lineStart + 1 };
  };
}

/** YAML reads `when: ! batch.resuming` as a tag and a text, which would silently reverse the guard. */
function firstLocalTag(events: readonly Event[], text: string): number | undefined {
  const starts = events.map((event) => ('tagStart' in event ? event.tagStart : -1));
  return starts.find((start) => start >= 0 && !text.startsWith('!!', start));
}

/** The parser's reason without the text that it quotes from the file, which may be a password. */
function problemOf({ reason, mark }: YAMLException, text: string): string {
  if (reason.includes('maxAliases')) return `The file has more than ${MAX_ALIASES} aliases.`;
  if (reason.includes('maxDepth')) return `The file is nested more than ${MAX_DEPTH} levels deep.`;
  if (/\b(?:alias|anchor|tag)\b/.test(reason)) return NEEDS_QUOTES;
  const line = text.split('\n')[mark?.line ?? -1] ?? '';
  const advice = LOOKS_LIKE_SYNTAX.test(line) ? ' A value on this line looks like YAML syntax. Put it in quotes.' : '';
  return `The file is not valid YAML: ${reason}.${advice}`;
}

/** Negative for an event that has no text. */
function startOf(event: Event): number {
  if (event.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event.type === EVENT_ID.ALIAS) return event.anchorStart;
  return 'start' in event ? event.start : -1;
}

/** Where each key and list item starts, by its path. */
function placesOf(events: readonly Event[], text: string, file: string): Map<string, Place> {
  const places = new Map<string, Place>();
  const placeAt = placeFinder(text, file);
  const open: { path: string; isMapping: boolean; count: number; key: string }[] = [];
  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      open.pop();
      continue;
    }
    const parent = open.at(-1);
    const isKey = parent?.isMapping === true && parent.count % 2 === 0;
    if (parent && (isKey || !parent.isMapping)) {
      parent.key = isKey && event.type === EVENT_ID.SCALAR ? getScalarValue(text, event) : String(parent.count);
    }
    const path = parent ? `${parent.path}\0${parent.key}` : '';
    if (parent) parent.count += 1;
    const start = startOf(event);
    if (!places.has(path) && start >= 0) places.set(path, placeAt(start));
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE) {
      open.push({ path, isMapping: event.type === EVENT_ID.MAPPING, count: 0, key: '' });
    }
  }
  return places;
}

export class YamlDocument {
  readonly file: string;
  /** Null for an empty file. */
  readonly data: unknown;
  readonly #text: string;
  readonly #events: readonly Event[];
  #places: Map<string, Place> | undefined;

  constructor(text: string, file: string) {
    this.file = file;
    this.#text = text;
    const refusal = (problem: string, place: Place = { file }): DaybookError =>
      new DaybookError(codes.badDocument, problem, { place });
    const falseSpace = text.search(FALSE_SPACE);
    if (falseSpace >= 0) {
      const place = placeFinder(text, file)(falseSpace);
      throw refusal('This line has a no-break or full-width space where YAML needs a plain one. Retype it.', place);
    }
    let documents: unknown[];
    try {
      // The parser counts up to two levels more than the data has.
      const events = parseEvents(text, { maxDepth: MAX_DEPTH + 2 });
      const tag = firstLocalTag(events, text);
      if (tag !== undefined) throw refusal(NEEDS_QUOTES, placeFinder(text, file)(tag));
      documents = constructFromEvents(events, { source: text, schema: SCHEMA, maxAliases: MAX_ALIASES });
      this.#events = events;
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const place = { file, line: error.mark && error.mark.line + 1, column: error.mark && error.mark.column + 1 };
      throw refusal(problemOf(error, text), place);
    }
    const [data = null, another] = documents.filter((document) => document !== null);
    if (another !== undefined) {
      const second = this.#events.filter((_, i, all) => all[i - 1]?.type === EVENT_ID.DOCUMENT)[
        documents.lastIndexOf(another)
      ];
      const place = placeFinder(text, file)(second ? startOf(second) : 0);
      throw refusal('The file holds several YAML documents. Give each a file of its own.', place);
    }
    if (!fitsWhenExpanded(data)) {
      throw refusal(
        `With its aliases followed, the file has more than ${MAX_EXPANDED_NODES} values or ${MAX_DEPTH} levels.`,
      );
    }
    this.data = data;
  }

  /** The place of a key, or of the nearest one above it that the file has. */
  placeOf(path: KeyPath): Place {
    this.#places ??= placesOf(this.#events, this.#text, this.file);
    const place = this.#places.get(path.map((key) => `\0${String(key)}`).join(''));
    return place ?? (path.length === 0 ? { file: this.file, line: 1, column: 1 } : this.placeOf(path.slice(0, -1)));
  }
}
