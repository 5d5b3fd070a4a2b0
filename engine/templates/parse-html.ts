import { createRequire } from 'node:module';
import type { Place } from '../../adapters/errors/daybook-error.ts';
import { applyDirective, type Directive, newElement } from './directives.ts';
import { BLOCK_START, INSERTION_START, readInsertion } from './parse-text.ts';
import {
  type Context,
  type Element,
  MAX_NESTING,
  malformed,
  type Node,
  pastLimit,
  type Source,
  type Tag,
  unsupported,
} from './syntax.ts';

// Lint cannot await, and most commands never need the parser.
const load = createRequire(import.meta.url);

const VOID =
  'area base basefont br col command embed frame hr img input isindex keygen link meta param source track wbr';
const VOID_TAGS: ReadonlySet<string> = new Set(VOID.split(' '));
const END_TAG_OPTIONAL: ReadonlySet<string> = new Set('li dt dd tr td th thead tbody tfoot option'.split(' '));
const DIRECTIVE_PREFIX = /^(?:th:|data-th-)/;

interface Attribute {
  readonly name: string;
  readonly value: string;
  readonly quote: string | null | undefined;
  readonly place: Place;
}

interface Frame {
  readonly element: Element;
  readonly name: string;
  readonly context: Context;
  readonly isInlining: boolean;
  readonly needsEndTag: boolean;
}

function written({ name, value, quote }: Attribute): string {
  if (quote === undefined) return ` ${name}`;
  return quote === "'" ? ` ${name}='${value}'` : ` ${name}="${value.replaceAll('"', '&quot;')}"`;
}

function tagOf(name: string, attributes: readonly Attribute[], isSelfClosed: boolean): Tag | undefined {
  if (name === 'th:block' || name === 'th-block') return undefined;
  const kept = attributes.filter(({ name }) => name !== 'xmlns:th' && !DIRECTIVE_PREFIX.test(name));
  const isVoid = VOID_TAGS.has(name);
  return {
    name,
    attributes: new Map(kept.map((attribute) => [attribute.name, written(attribute)])),
    opening: isVoid && isSelfClosed ? '/>' : '>',
    closing: isVoid ? '' : `</${name}>`,
  };
}

/** Builds a source's tree from the HTML parser's events. */
class TreeBuilder {
  readonly #source: Source;
  readonly #open: Frame[] = [];

  constructor(source: Source) {
    this.#source = source;
  }

  open(name: string, attributes: readonly Attribute[], isSelfClosed: boolean, place: Place): void {
    const { decodeHTMLAttribute } = load('entities/decode') as typeof import('entities/decode');
    const parent = this.#open.at(-1);
    const element = newElement(tagOf(name, attributes, isSelfClosed), place);
    if (element.tag && name.startsWith('th:')) throw unsupported(`the element <${name}>`, place);
    const context = name === 'script' ? 'script' : name === 'style' ? 'css' : (parent?.context ?? 'html');
    let isInlining = parent?.isInlining ?? true;

    const directives = new Map<string, Directive>();
    for (const attribute of attributes.filter(({ name }) => DIRECTIVE_PREFIX.test(name))) {
      const key = attribute.name.replace(DIRECTIVE_PREFIX, '');
      if (directives.has(key)) throw malformed(`<${name}> has th:${key} twice.`, attribute.place);
      directives.set(key, { name: key, value: decodeHTMLAttribute(attribute.value), place: attribute.place });
    }
    for (const directive of directives.values()) {
      if (directive.name !== 'inline') applyDirective(element, directive, context, this.#source);
      else if (['none', 'text', 'html'].includes(directive.value)) isInlining = directive.value !== 'none';
      else throw unsupported(`th:inline="${directive.value.slice(0, 40)}"`, directive.place);
    }

    this.#add(element);
    const sameTag = this.#source.elementsByTag.get(name) ?? [];
    sameTag.push(element);
    this.#source.elementsByTag.set(name, sameTag);
    const needsEndTag = directives.size > 0 && !isSelfClosed && !VOID_TAGS.has(name) && !END_TAG_OPTIONAL.has(name);
    if (this.#open.push({ element, name, context, isInlining, needsEndTag }) > MAX_NESTING)
      throw pastLimit(`Elements are nested more than ${MAX_NESTING} deep.`, place);
  }

  close(isImplied: boolean): void {
    const frame = this.#open.pop();
    if (!isImplied || !frame?.needsEndTag) return;
    // A guess at where it ends would show what th:if was meant to hide.
    const advice = frame.name === 'p' ? ' A <p> ends where a <div>, a table or another block starts.' : '';
    throw malformed(`<${frame.name}> has th: attributes and is not closed.${advice}`, frame.element.place);
  }

  text(text: string, base: number): void {
    const source = this.#source;
    const { context = 'html', isInlining = true } = this.#open.at(-1) ?? {};
    // A loose '<' would make a tag of the value after it.
    const addStatic = (part: string): void => this.#add(context === 'html' ? part.replaceAll('<', '&lt;') : part);
    const marks = new RegExp(`${INSERTION_START.source}|${BLOCK_START.source}`, 'g');
    let offset = 0;
    for (let mark = isInlining && marks.exec(text); mark; mark = marks.exec(text)) {
      const place = source.placeAt(base + mark.index);
      if (mark[0].startsWith('[#')) throw unsupported('[# …] blocks in HTML', place, 'Use <th:block>.');
      if (context === 'script') throw unsupported('expressions in a script', place, 'Give it th:inline="none".');
      const { insertion, end } = readInsertion(text, mark.index, { source, base, context });
      addStatic(text.slice(offset, mark.index));
      this.#add(insertion);
      offset = end;
      marks.lastIndex = end;
    }
    addStatic(text.slice(offset));
  }

  /** A comment or declaration, as written. */
  remark(text: string, place: Place): void {
    if (!text.endsWith(text.startsWith('<!--') ? '-->' : '>')) throw malformed('This comment is never closed.', place);
    if (text.startsWith('<!--/*/')) throw unsupported('the prototype-only comment <!--/*/', place);
    if (text.startsWith('<!--/*')) {
      if (text.endsWith('*/-->')) return;
      throw unsupported('a <!--/* comment that spans other comments', place, 'End it with */-->.');
    }
    if (/^<!(?:--\[if|\[CDATA)/.test(text) && /\[[[(]\s*\$\{|\sth:\w+=/.test(text))
      throw unsupported('expressions in a conditional comment or CDATA section', place);
    this.#add(text);
  }

  #add(node: Node): void {
    (this.#open.at(-1)?.element.children ?? this.#source.nodes).push(node);
  }
}

/** Parses a template in HTML mode into `source`. */
export function parseHtml(source: Source): void {
  const { Parser } = load('htmlparser2') as typeof import('htmlparser2');
  const tree = new TreeBuilder(source);
  let tag: { place: Place; attributes: Attribute[] } | undefined;
  // The parser gives the text of one run in pieces where it has a '<' that starts no tag.
  let run: { text: string; start: number } | undefined;

  function endRun(): void {
    if (run) tree.text(run.text, run.start);
    run = undefined;
  }

  function remark(): void {
    endRun();
    const start = source.text.indexOf('<', parser.startIndex);
    tree.remark(source.text.slice(start, parser.endIndex + 1), source.placeAt(start));
  }

  function requireTagEnded(): void {
    if (tag) throw malformed("This tag never ends: a quote or '>' is missing.", tag.place);
  }

  const parser = new Parser(
    {
      onopentagname() {
        endRun();
        requireTagEnded();
        tag = { place: source.placeAt(parser.endIndex), attributes: [] };
      },
      onattribute(name, value, quote) {
        tag?.attributes.push({ name, value, quote, place: source.placeAt(parser.startIndex) });
      },
      onopentag(name) {
        const isSelfClosed = source.text[parser.endIndex - 1] === '/';
        if (tag) tree.open(name, tag.attributes, isSelfClosed, tag.place);
        tag = undefined;
      },
      onclosetag(_, isImplied) {
        endRun();
        requireTagEnded();
        tree.close(isImplied);
      },
      ontext(text) {
        run ??= { text: '', start: parser.endIndex + 1 - text.length };
        run.text += text;
      },
      oncomment: remark,
      onprocessinginstruction: remark,
    },
    { decodeEntities: false, recognizeSelfClosing: true },
  );
  parser.end(source.text);
  endRun();
  requireTagEnded();
}
