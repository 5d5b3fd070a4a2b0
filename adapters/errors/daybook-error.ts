import type { Code } from './codes.ts';

/** A place in one of the app's files. The path is relative to the app folder; lines and columns count from 1. */
export interface Place {
  readonly file: string;
  readonly line?: number;
  readonly column?: number;
}

export interface ErrorDetails {
  readonly fields?: readonly { readonly field: string; readonly code: string; readonly message: string }[];
  readonly conflict?: { readonly step: string; readonly expectedRows: number; readonly actualRows: number };
}

export function formatPlace({ file, line, column }: Place): string {
  return [file, line, column].filter((part) => part !== undefined).join(':');
}

/** A failure that a user can act on. Its message reads `<code>: <text> [<file>:<line>]`. */
export class DaybookError extends Error {
  override readonly name = 'DaybookError';
  readonly code: Code;
  /** The message without its code and place. */
  readonly text: string;
  readonly place: Place | undefined;
  readonly details: ErrorDetails | undefined;

  constructor(code: Code, text: string, options: { place?: Place; details?: ErrorDetails; cause?: unknown } = {}) {
    const { place, details, cause } = options;
    super(`${code}: ${text}${place ? ` [${formatPlace(place)}]` : ''}`, cause === undefined ? undefined : { cause });
    this.code = code;
    this.text = text;
    this.place = place;
    this.details = details;
  }

  /** The same error at `place`, unless it already knows a more exact one. */
  at(place: Place): DaybookError {
    return this.place
      ? this
      : new DaybookError(this.code, this.text, { place, details: this.details, cause: this.cause });
  }
}

/** Gives `place` to a coded error from `work` that has none. */
export function placed<T>(place: Place, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof DaybookError ? error.at(place) : error;
  }
}

export function messageOf(error: unknown): string {
  // Node reports a refused connection to a name with two addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  if (error instanceof DaybookError) return error.text;
  return error instanceof Error ? error.message : String(error);
}
