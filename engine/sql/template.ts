import type { Dialect } from '../../adapters/database/port.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import { lex, type Token } from '../../adapters/sql/lexer.ts';
import type { Expression, Path } from '../expressions/syntax.ts';

/** The first name of a path to a loop's variable. The second is the variable's slot. No identifier can spell it. */
export const LOCAL = '#';

export interface Branch {
  /** Absent for `else`. */
  readonly condition: Expression | undefined;
  readonly at: Token;
  readonly body: TemplateNode[];
}

/** A `{path}` in embedded text. */
export interface EmbeddedValue {
  readonly path: Path;
  /** The context paths that it comes from: its own, or for a loop's variable those of the list. */
  readonly sources: readonly Path[];
}

export type TemplateNode =
  | { readonly kind: 'text'; readonly tokens: Token[] }
  | { readonly kind: 'bind'; readonly at: Token; readonly value: Expression }
  | { readonly kind: 'list'; readonly at: Token; readonly value: Expression }
  | { readonly kind: 'embed'; readonly at: Token; readonly pieces: readonly (string | EmbeddedValue)[] }
  | { readonly kind: 'if'; readonly at: Token; readonly branches: Branch[] }
  | {
      readonly kind: 'for';
      readonly at: Token;
      readonly items: Expression;
      /** The element is in this slot, and its index in the next. */
      readonly slot: number;
      readonly separator: readonly Token[];
      readonly body: TemplateNode[];
    };

export interface Reference {
  readonly path: Path;
  readonly place: Place;
  readonly isEmbedded: boolean;
}

/** A parsed 2-way SQL file. Its paths lead into the step's context; the names of `params:` are already replaced. */
export interface Template {
  readonly file: string;
  readonly dialect: Dialect;
  readonly nodes: readonly TemplateNode[];
  readonly references: readonly Reference[];
  /** The statements with every branch in them, for lint to read. */
  readonly statements: readonly (readonly Token[])[];
  /** Comments that stand where a bind would, and are not one. */
  readonly doubtfulComments: readonly Token[];
}

/** The tokens of SQL that a directive or bind stands for. They, and any fault in them, take its place in the file. */
export function lexAt(text: string, { syntax }: Dialect, file: string, at: Token): Token[] {
  try {
    return Array.from(lex(text, syntax), (token) => ({ ...token, line: at.line, column: at.column }));
  } catch (error) {
    throw error instanceof DaybookError
      ? new DaybookError(error.code, error.text, { place: placeOf(file, at) })
      : error;
  }
}

export function placeOf(file: string, token: Token | undefined): Place {
  return { file, line: token?.line, column: token?.column };
}
