import { applyDirective, newElement } from './directives.ts';
import { ExpressionParser } from './parse-expression.ts';
import {
  type Context,
  type Element,
  type Insertion,
  MAX_NESTING,
  malformed,
  type Node,
  pastLimit,
  type Source,
  unsupported,
} from './syntax.ts';

// Brackets count only before what can start an expression or a block, so "[(sic)]" and "[#12]" stay text.
export const INSERTION_START = /\[[[(](?=\s{0,99}(?:[$#*@~]\{|__\$|[|'(!\d-]|not\b))/;
export const BLOCK_START = /\[#(?:th:block|[\w-]{0,99}(?=\s{1,99}th:))/;
const MARK = new RegExp(
  String.raw`(?<insertion>${INSERTION_START.source})|(?<block>${BLOCK_START.source})|(?<comment>/\*\[[-+])|\[/(?<closed>[\w:-]{0,99})\]`,
  'g',
);
const ATTRIBUTE = /\s+th:([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')/y;
const TAG_END = /\s*(\/?)\]/y;

function matchAt(pattern: RegExp, text: string, offset: number): RegExpExecArray | null {
  pattern.lastIndex = offset;
  return pattern.exec(text);
}

/** Reads the `[[…]]` or `[(…)]` at `offset` of `text`, which itself starts at `base` of the source. */
export function readInsertion(
  text: string,
  offset: number,
  { source, base, context }: { source: Source; base: number; context: Context },
): { insertion: Insertion; end: number } {
  const place = source.placeAt(base + offset);
  const isRaw = text[offset + 1] === '(';
  const parser = new ExpressionParser(text, offset + 2, source, place);
  const expression = parser.expression();
  parser.expect(isRaw ? ')]' : ']]');
  return { insertion: { kind: 'insertion', expression, isRaw, context, place }, end: parser.offset };
}

function readBlockTag(block: Element, start: number, source: Source): { end: number; isClosed: boolean } {
  const { text } = source;
  const seen = new Set<string>();
  let offset = start;
  for (let found = matchAt(ATTRIBUTE, text, offset); found; found = matchAt(ATTRIBUTE, text, offset)) {
    const [whole, name = '', double, single] = found;
    const place = source.placeAt(offset + whole.indexOf('th:'));
    if (seen.has(name)) throw malformed(`The block has th:${name} twice.`, place);
    seen.add(name);
    applyDirective(block, { name, value: double ?? single ?? '', place }, 'text', source);
    offset += whole.length;
  }
  const end = matchAt(TAG_END, text, offset);
  if (!end) throw malformed(`A block starts as [# th:name="value"], with straight quotes and a ']'.`, block.place);
  return { end: offset + end[0].length, isClosed: end[1] === '/' };
}

/** Parses a template in text mode into `source`. */
export function parseText(source: Source): void {
  const { text } = source;
  const open: { block: Element; name: string }[] = [];
  const add = (node: Node): number => (open.at(-1)?.block.children ?? source.nodes).push(node);
  let offset = 0;
  for (let mark = matchAt(MARK, text, 0); mark; mark = matchAt(MARK, text, offset)) {
    const { insertion, block: opening, comment, closed } = mark.groups ?? {};
    const place = source.placeAt(mark.index);
    add(text.slice(offset, mark.index));
    offset = mark.index + mark[0].length;
    if (comment) throw unsupported(`the comment block ${comment}`, place);
    if (insertion) {
      const read = readInsertion(text, mark.index, { source, base: 0, context: 'text' });
      add(read.insertion);
      offset = read.end;
    } else if (opening) {
      const block = newElement(undefined, place);
      const { end, isClosed } = readBlockTag(block, offset, source);
      add(block);
      offset = end;
      if (!isClosed && open.push({ block, name: opening.slice(2) }) > MAX_NESTING)
        throw pastLimit(`Blocks are nested more than ${MAX_NESTING} deep.`, place);
    } else if (closed && closed !== open.at(-1)?.name) add(mark[0]);
    else if (!open.pop()) throw malformed('This [/] closes no block.', place);
  }
  add(text.slice(offset));
  const unclosed = open.at(-1);
  if (unclosed) throw malformed('This block is never closed with [/].', unclosed.block.place);
}
