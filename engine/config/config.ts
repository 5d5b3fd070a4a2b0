import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { isMapping, type YamlDocument } from '../app/yaml-document.ts';
import { DURATION_SYNTAX, parseDuration } from './duration.ts';
import { readLayers } from './layers.ts';
import { type Environment, expandPlaceholders } from './placeholders.ts';

/** A dotted path, or its keys where one of them may contain a dot. */
type Key = string | readonly string[];

const BOOLEANS: ReadonlyMap<string, boolean> = new Map([
  ...['true', 'yes', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'off', '0'].map((word) => [word, false] as const),
]);
// Hiding a shorter secret would garble messages and tell what it is.
const SHORTEST_REDACTED = 4;

const keysOf = (key: Key): readonly string[] => (typeof key === 'string' ? key.split('.') : key);

function valueAt(data: unknown, key: Key): unknown {
  return keysOf(key).reduce(
    (value, name) =>
      typeof value === 'object' && value !== null && Object.hasOwn(value, name) ? Reflect.get(value, name) : undefined,
    data,
  );
}

function merge(earlier: unknown, later: unknown): unknown {
  if (!isMapping(earlier) || !isMapping(later)) return later;
  const merged = Object.entries(later).map(([name, value]) => [name, merge(valueAt(earlier, [name]), value)]);
  return { ...earlier, ...Object.fromEntries(merged) };
}

/** The app's configuration files, merged. Placeholders are expanded when a key is read. */
export class Config {
  readonly layers: readonly YamlDocument[];
  readonly #data: unknown;
  readonly #environment: Environment;
  readonly #appHome: string;
  readonly #secrets = new Set<string>();

  constructor(folder: AppFolder, profile: string | undefined, environment: Environment) {
    this.layers = readLayers(folder, profile || environment.TESSERAQL_ENV);
    this.#data = this.layers.map(({ data }) => data).reduce(merge, {});
    this.#environment = environment;
    this.#appHome = folder.home;
  }

  /** The value as written. */
  raw(key: Key): unknown {
    return valueAt(this.#data, key);
  }

  /** The position in `layers` of the last file that has the key, or -1. */
  layerOf(key: Key): number {
    return this.layers.findLastIndex(({ data }) => valueAt(data, key) !== undefined);
  }

  placeOf(key: Key): Place | undefined {
    const keys = keysOf(key);
    const layer = this.layers[this.layerOf(keys)];
    return layer?.placeOf(keys) ?? (keys.length > 1 ? this.placeOf(keys.slice(0, -1)) : undefined);
  }

  /** The keys of a map. */
  keys(key: Key): string[] {
    const value = this.raw(key) ?? {};
    if (!isMapping(value)) throw this.error(codes.badValue, key, 'must be a map');
    return Object.keys(value);
  }

  text(key: Key): string | undefined {
    const value = this.raw(key) ?? undefined;
    if (value === undefined) return undefined;
    if (typeof value === 'object')
      throw this.error(codes.badValue, key, 'must be a single value; inside { }, put a placeholder in quotes');
    try {
      return expandPlaceholders(String(value), {
        environment: this.#environment,
        appHome: this.#appHome,
        setting: (path) =>
          [this.raw(path)].filter((found) => found !== undefined && typeof found !== 'object').map(String)[0],
        onSecret: (secret) => this.#secrets.add(secret),
      });
    } catch (error) {
      if (!(error instanceof DaybookError)) throw error;
      throw new DaybookError(error.code, `In ${keysOf(key).join('.')}: ${error.text}`, {
        place: this.placeOf(key),
        cause: error,
      });
    }
  }

  /** A list, or one text with commas between its items, as a placeholder gives it. */
  list(key: Key): string[] | undefined {
    const value = this.raw(key);
    if (!Array.isArray(value))
      return this.text(key)
        ?.split(',')
        .map((item) => item.trim())
        .filter(Boolean);
    return value.map((_, i) => this.text([...keysOf(key), String(i)])?.trim() ?? '');
  }

  integer(key: Key, fallback: number, least: number): number {
    const read = (text: string): number | undefined =>
      /^-?\d{1,15}$/.test(text) && Number(text) >= least ? Number(text) : undefined;
    return (
      this.#typed(key, read, codes.badValue, `a whole number${least > -Infinity ? ` of at least ${least}` : ''}`) ??
      fallback
    );
  }

  /** In milliseconds. */
  duration(key: Key, fallback: number): number {
    return this.#typed(key, parseDuration, codes.badDuration, DURATION_SYNTAX) ?? fallback;
  }

  boolean(key: Key, fallback: boolean): boolean {
    return this.#typed(key, (text) => BOOLEANS.get(text.toLowerCase()), codes.badBoolean, 'true or false') ?? fallback;
  }

  choice<Option extends string>(key: Key, options: readonly [Option, ...Option[]]): Option {
    const read = (text: string): Option | undefined => options.find((option) => option === text.toLowerCase());
    return this.#typed(key, read, codes.badValue, options.join(' or ')) ?? options[0];
  }

  error(code: Code, key: Key, problem: string): DaybookError {
    return new DaybookError(code, `${keysOf(key).join('.')} ${problem}.`, { place: this.placeOf(key) });
  }

  /** Hides the secrets that placeholders have brought in so far. Longest first, since one may contain another. */
  redact(text: string): string {
    return [...this.#secrets]
      .filter(({ length }) => length >= SHORTEST_REDACTED)
      .sort((a, b) => b.length - a.length)
      .reduce((safe, secret) => safe.replaceAll(secret, '***'), text);
  }

  #typed<T>(key: Key, read: (text: string) => T | undefined, code: Code, wanted: string): T | undefined {
    const text = this.text(key);
    const value = text === undefined ? undefined : read(text.trim());
    // Shown as written, since what a placeholder brought in may be a secret.
    if (text !== undefined && value === undefined)
      throw this.error(code, key, `must be ${wanted}, and is '${this.raw(key)}'`);
    return value;
  }
}
