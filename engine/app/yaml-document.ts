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
const MAX_DEPTH = 50;
const MAX_ALIASES = 1000;
const MAX_EXPANDED_NODES = 200_000;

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

/** Where each key and list item starts, by its path. */
function offsetsOf(events: readonly Event[], text: string): Map<string, number> {
  const offsets = new Map<string, number>();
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
    const start =
      event.type === EVENT_ID.SCALAR
        ? event.valueStart
        : event.type === EVENT_ID.ALIAS
          ? event.anchorStart
          : event.start;
    if (!offsets.has(path) && start >= 0) offsets.set(path, start);
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE) {
      open.push({ path, isMapping: event.type === EVENT_ID.MAPPING, count: 0, key: '' });
    }
  }
  return offsets;
}

export class YamlDocument {
  readonly file: string;
  /** Null for an empty file. */
  readonly data: unknown;
  readonly #text: string;
  readonly #events: readonly Event[];
  #offsets: Map<string, number> | undefined;

  constructor(text: string, file: string) {
    this.file = file;
    this.#text = text;
    const refusal = (problem: string, place: Place = { file }): DaybookError =>
      new DaybookError(codes.badDocument, problem, { place });
    let documents: unknown[];
    try {
      const events = parseEvents(text, { maxDepth: MAX_DEPTH });
      documents = constructFromEvents(events, { source: text, schema: SCHEMA, maxAliases: MAX_ALIASES });
      this.#events = events;
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      // Without the library's excerpt of the file, which may show a password.
      const place = { file, line: error.mark && error.mark.line + 1, column: error.mark && error.mark.column + 1 };
      throw refusal(`The file is not valid YAML: ${error.reason}.`, place);
    }
    const [data = null, another] = documents.filter((document) => document !== null);
    if (another !== undefined) throw refusal('The file holds several YAML documents. Give each a file of its own.');
    if (!fitsWhenExpanded(data)) {
      throw refusal(
        `With its aliases followed, the file has more than ${MAX_EXPANDED_NODES} values or ${MAX_DEPTH} levels.`,
      );
    }
    this.data = data;
  }

  /** The place of a key, or of the nearest one above it that the file has. */
  placeOf(path: KeyPath): Place {
    this.#offsets ??= offsetsOf(this.#events, this.#text);
    const offset = this.#offsets.get(path.map((key) => `\0${String(key)}`).join(''));
    if (offset === undefined)
      return path.length === 0 ? { file: this.file, line: 1, column: 1 } : this.placeOf(path.slice(0, -1));
    const lines = this.#text.slice(0, offset).split('\n');
    return { file: this.file, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  }
}
