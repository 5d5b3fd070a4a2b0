import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, placed } from '../../adapters/errors/daybook-error.ts';
import { opened } from '../../adapters/values/structured.ts';
import { count, Exact, isList, Row, type Value } from '../../adapters/values/value.ts';
import type { Budget } from './budget.ts';
import { evaluate, FragmentCall, isTrue, piecesOf, type Result, type Scope, valueFrom } from './evaluate.ts';
import { attributeValue, css, escapeHtml, joined, rawHtml } from './html-safety.ts';
import type { Links } from './link.ts';
import { type Element, type Insertion, type Node, type Placed, pastLimit, type Tag } from './syntax.ts';

const MAX_DEPTH = 200;
const BOOLEAN_ATTRIBUTES: ReadonlySet<string> = new Set(
  'checked disabled hidden multiple nowrap open readonly required reversed selected'.split(' '),
);

function itemsOf(result: Result): readonly Value[] {
  const value = opened(valueFrom(result));
  if (value === null) return [];
  if (isList(value)) return value;
  if (typeof value !== 'object' || value instanceof Exact) return [value];
  return Object.entries(value instanceof Row ? value.toMap() : value).map(([key, entry]) => ({ key, value: entry }));
}

function loopStatus(current: Value, index: number, size: number): Value {
  const position = { index: count(index), count: count(index + 1), size: count(size) };
  return {
    ...position,
    current,
    first: index === 0,
    last: index === size - 1,
    odd: index % 2 === 0,
    even: index % 2 === 1,
  };
}

function insertedText(result: Result, { context, isRaw }: Insertion): string {
  const pieces = piecesOf(result);
  if (context === 'css') return css(pieces);
  if (!isRaw) return escapeHtml(joined(pieces));
  return context === 'text' ? joined(pieces) : rawHtml(pieces);
}

function attributeText(name: string, result: Result): string {
  if (BOOLEAN_ATTRIBUTES.has(name)) return isTrue(result) ? ` ${name}="${name}"` : '';
  return result === null ? '' : ` ${name}="${attributeValue(name, piecesOf(result))}"`;
}

/** One rendering of a template. */
export class Renderer {
  output = '';
  readonly #links: Links;
  readonly #budget: Budget;
  #depth = 0;

  constructor(links: Links, budget: Budget) {
    this.#links = links;
    this.#budget = budget;
  }

  nodes(nodes: readonly Node[], scope: Scope): void {
    if (++this.#depth > MAX_DEPTH)
      throw pastLimit(`Elements and fragments are nested more than ${MAX_DEPTH} deep. Does one include itself?`);
    for (const node of nodes) {
      if (typeof node === 'string') this.#write(node);
      else if (node.kind === 'element') placed(node.place, () => this.#repeated(node, scope));
      else this.#use(node, scope, (result) => this.#write(insertedText(result, node)));
    }
    this.#depth -= 1;
  }

  #repeated(element: Element, scope: Scope): void {
    const { loop } = element;
    if (!loop) {
      this.#once(element, scope);
      return;
    }
    const items = this.#use(loop, scope, itemsOf);
    for (const [index, item] of items.entries()) {
      const names = new Map([
        [loop.status, loopStatus(item, index, items.length)],
        [loop.item, item],
      ]);
      this.#once(element, { names, outer: scope });
    }
  }

  #once({ conditions, locals, inclusion, content, tag, children }: Element, outer: Scope): void {
    this.#budget.spend();
    if (conditions.some((condition) => this.#use(condition, outer, isTrue) !== condition.wanted)) return;
    const names = new Map<string, Result>();
    const scope = locals.length > 0 ? { names, outer } : outer;
    for (const local of locals) this.#use(local, scope, (result) => names.set(local.name, result));

    const kept = inclusion && !inclusion.keepsTag ? undefined : tag;
    if (kept) this.#openTag(kept, scope);
    if (inclusion) this.#use(inclusion, scope, (result) => this.#include(result, scope));
    else this.nodes(content ? [content] : children, scope);
    if (kept) this.#write(kept.closing);
  }

  #openTag({ name, attributes, opening }: Tag, scope: Scope): void {
    this.#write(`<${name}`);
    for (const [key, value] of attributes)
      this.#write(typeof value === 'string' ? value : this.#use(value, scope, (result) => attributeText(key, result)));
    this.#write(opening);
  }

  /** As in Thymeleaf, a fragment sees the variables of the place where it is put. */
  #include(call: Result, outer: Scope): void {
    if (call === null) return;
    if (!(call instanceof FragmentCall))
      throw new DaybookError(codes.renderFailed, 'th:replace and th:insert need a fragment, such as ~{:: name}.');
    const { nodes = [], parameters = [] } = this.#links.get(call.reference) ?? {};
    const positional = call.positional.map((result, i) => [parameters[i] ?? '', result] as const);
    this.nodes(nodes, { names: new Map([...positional, ...call.named]), outer });
  }

  #use<T>({ expression, place }: Placed, scope: Scope, use: (result: Result) => T): T {
    try {
      return use(evaluate(expression, scope, this.#budget));
    } catch (error) {
      if (!(error instanceof DaybookError)) throw error;
      if (error.code.startsWith('TQL-TPL-')) throw error.at(place);
      // The operations are those of job expressions, whose advice about parameters does not apply.
      const text = error.text.replace(/ A parameter is a number only.*$/, '');
      throw new DaybookError(codes.renderFailed, text, { place, cause: error });
    }
  }

  #write(text: string): void {
    this.#budget.requireFits(this.output.length + text.length);
    this.output += text;
  }
}
