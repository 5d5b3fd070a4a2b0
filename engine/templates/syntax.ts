import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import type { Value } from '../../adapters/values/value.ts';
import type { BinaryOperator } from '../expressions/syntax.ts';

export const MAX_NESTING = 100;

export interface Assignment {
  readonly name: string;
  readonly value: Expression;
}

/** `~{file :: selector(arguments)}`. Without a file it means the one it is written in; with neither, nothing. */
export interface FragmentReference {
  readonly kind: 'fragment';
  readonly file: string | undefined;
  readonly selector: string | undefined;
  readonly positional: readonly Expression[];
  readonly named: readonly Assignment[];
  readonly place: Place;
}

export interface Variable {
  readonly kind: 'variable';
  readonly name: string;
  readonly place: Place;
}

export type Expression =
  | { readonly kind: 'constant'; readonly value: Value }
  | { readonly kind: 'text'; readonly text: string }
  | { readonly kind: 'join'; readonly parts: readonly Expression[] }
  | { readonly kind: 'member'; readonly of: Expression; readonly key: Expression }
  | { readonly kind: 'unary'; readonly operator: '!' | '-'; readonly operand: Expression }
  | {
      readonly kind: 'binary';
      readonly operator: BinaryOperator;
      readonly left: Expression;
      readonly right: Expression;
    }
  | { readonly kind: 'choice'; readonly test: Expression; readonly yes: Expression; readonly no: Expression }
  | { readonly kind: 'default'; readonly value: Expression; readonly fallback: Expression }
  | Variable
  | FragmentReference;

export interface Placed {
  readonly expression: Expression;
  readonly place: Place;
}

/** What the text at some point of a template is read as. */
export type Context = 'text' | 'html' | 'css' | 'script';

export interface Insertion extends Placed {
  readonly kind: 'insertion';
  readonly isRaw: boolean;
  readonly context: Context;
}

export interface Tag {
  readonly name: string;
  /** By name: the attribute as it is to be written, or what computes its value. */
  readonly attributes: Map<string, string | Placed>;
  readonly opening: '>' | '/>';
  readonly closing: string;
}

/** An HTML element, or a block, which has no tag. */
export interface Element {
  readonly kind: 'element';
  readonly place: Place;
  readonly tag: Tag | undefined;
  readonly children: Node[];
  readonly conditions: (Placed & { readonly wanted: boolean })[];
  readonly locals: (Placed & { readonly name: string })[];
  loop?: Placed & { readonly item: string; readonly status: string };
  /** Stands in for the children. */
  content?: Insertion;
  inclusion?: Placed & { readonly keepsTag: boolean };
  parameters?: readonly string[];
}

export type Node = string | Insertion | Element;

/** One file or setting. Its parser fills in the lists, for linking and lint. */
export class Source {
  readonly text: string;
  readonly nodes: Node[] = [];
  readonly fragments = new Map<string, Element>();
  readonly elementsByTag = new Map<string, Element[]>();
  readonly references: FragmentReference[] = [];
  readonly reads: { readonly variable: Variable; readonly member: string | undefined }[] = [];
  readonly definedNames = new Set<string>();
  readonly #origin: Place;
  readonly #lineStarts: readonly number[];

  /** An origin that has a line is a setting, and is the place of all that is in it. */
  constructor(text: string, origin: Place) {
    this.text = text;
    this.#origin = origin;
    this.#lineStarts = [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
  }

  get file(): string {
    return this.#origin.file;
  }

  placeAt(offset: number): Place {
    if (this.#origin.line !== undefined) return this.#origin;
    let [low, high] = [0, this.#lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return { file: this.file, line: low + 1 };
  }
}

export const malformed = (text: string, place: Place): DaybookError =>
  new DaybookError(codes.badMarkup, text, { place });

export const unsupported = (construct: string, place: Place, advice = ''): DaybookError =>
  new DaybookError(codes.unsupportedMarkup, `Templates do not support ${construct}.${advice && ` ${advice}`}`, {
    place,
  });

export const pastLimit = (text: string, place?: Place): DaybookError =>
  new DaybookError(codes.templateLimit, text, { place });
