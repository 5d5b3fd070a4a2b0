import { type Code, codes } from '../../adapters/errors/codes.ts';
import type { DaybookError, Place } from '../../adapters/errors/daybook-error.ts';
import type { Config } from './config.ts';
import { LONGEST_TIMER_MS } from './settings.ts';

/** The settings under one key, such as a channel's. `code` is that of a missing or unusable one. */
export class Section {
  readonly config: Config;
  readonly #path: readonly string[];
  readonly #code: Code;

  constructor(config: Config, path: readonly string[], code: Code) {
    this.config = config;
    this.#path = path;
    this.#code = code;
  }

  key(...names: string[]): string[] {
    return [...this.#path, ...names];
  }

  at(...names: string[]): Section {
    return new Section(this.config, this.key(...names), this.#code);
  }

  placeOf(name: string): Place {
    return this.config.placeOf(this.key(name)) ?? { file: 'config/tesseraql.yml' };
  }

  isWritten(name: string): boolean {
    return (this.config.raw(this.key(name)) ?? null) !== null;
  }

  requireWritten(name: string): void {
    if (!this.isWritten(name)) throw this.error(name, 'is not set');
  }

  /** Undefined also where it is blank, as `${NAME:}` leaves it. */
  optional(name: string): string | undefined {
    return this.config.text(this.key(name))?.trim() || undefined;
  }

  required(name: string): string {
    this.requireWritten(name);
    const text = this.optional(name);
    if (text === undefined) throw this.error(name, 'is empty');
    return text;
  }

  oneOf<Option extends string>(name: string, options: readonly Option[], code = this.#code): Option {
    const text = this.optional(name)?.toLowerCase();
    const option = options.find((candidate) => candidate === text);
    if (option === undefined) throw this.error(name, `must be one of ${options.join(', ')}`, code);
    return option;
  }

  /** In milliseconds. */
  timeout(name: string, fallback: number): number {
    const ms = this.config.duration(this.key(name), fallback);
    if (ms === 0) throw this.error(name, 'must be more than 0', codes.badDuration);
    return Math.min(ms, LONGEST_TIMER_MS);
  }

  error(name: string, problem: string, code = this.#code): DaybookError {
    return this.config.error(code, this.key(name), problem);
  }
}
