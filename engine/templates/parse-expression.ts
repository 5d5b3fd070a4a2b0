import type { DaybookError, Place } from '../../adapters/errors/daybook-error.ts';
import { numberOf, type Value } from '../../adapters/values/value.ts';
import type { BinaryOperator } from '../expressions/syntax.ts';
import {
  type Assignment,
  type Expression,
  type FragmentReference,
  malformed,
  pastLimit,
  type Source,
  unsupported,
} from './syntax.ts';

const MAX_DEPTH = 50;
// A chain of operators is as deep as it is long, without nesting the parser.
const MAX_TERMS = 500;

const NAME_PART = String.raw`[\p{L}\p{M}\p{N}_]`;
const NAME = new RegExp(String.raw`[\p{L}_]${NAME_PART}{0,199}`, 'uy');
const NAMED_ARGUMENT = new RegExp(String.raw`(?=${NAME.source}\s*=(?!=))`, 'uy');
const BARE_WORD = /[\p{L}_][\p{L}\p{M}\p{N}_.-]{0,199}/uy;
const NUMBER = /\d{1,200}(?:\.\d{1,200})?/y;
const FILE = /[\p{L}\p{M}\p{N}_./-]{1,500}/uy;
const SELECTOR = /[\p{L}_][\p{L}\p{M}\p{N}_-]{0,199}/uy;
const SPACE = /\s*/y;

const spelt = (symbols: string, words: string): RegExp => new RegExp(`${symbols}|(?:${words})(?!${NAME_PART})`, 'uy');
const NOT = spelt('!', 'not');
/** From the loosest to the tightest. */
const LEVELS: readonly RegExp[] = [
  spelt(String.raw`\|\|`, 'or'),
  spelt('&&', 'and'),
  spelt('[=!]=', 'eq|neq?'),
  spelt('[<>]=?', '[gl][te]'),
  /[+-]/y,
  spelt('[*/%]', 'div|mod'),
];
const OPERATOR_WORDS: Readonly<Record<string, BinaryOperator>> = {
  or: '||',
  and: '&&',
  eq: '==',
  ne: '!=',
  neq: '!=',
  gt: '>',
  ge: '>=',
  lt: '<',
  le: '<=',
  div: '/',
  mod: '%',
};
const CONSTANTS: ReadonlyMap<string, Value> = new Map([
  ['null', null],
  ['true', true],
  ['false', false],
]);
const NULL: Expression = { kind: 'constant', value: null };

const FOREIGN: readonly (readonly [start: RegExp, construct: string, advice: string])[] = [
  [/#\{[^}]{0,60}\}?/y, 'the message lookup', 'Write the text in the template.'],
  [/@\{[^}]{0,60}\}?/y, 'the link expression', 'Write the URL as |https://host/${path}|.'],
  [/\*\{[^}]{0,60}\}?/y, 'the selection expression', 'Write the whole path in ${…}.'],
  [/#\w{1,60}/y, 'the utility object', 'Format the value in SQL.'],
  [/__[$#*@]\{/y, 'the preprocessing mark', 'Index with ${map[key]}.'],
  [/_(?![\p{L}\p{N}_])/uy, 'the no-operation token', 'Give a text in quotes.'],
];

/**
 * Reads expressions from `text`. Thymeleaf has one language inside `${…}` and another around it. They share their
 * operators, and differ in what a word means: a variable inside, a text outside.
 */
export class ExpressionParser {
  offset: number;
  readonly #text: string;
  readonly #source: Source;
  readonly #place: Place;
  readonly #start: number;
  #isInside = false;
  #depth = 0;
  #terms = 0;

  constructor(text: string, offset: number, source: Source, place: Place) {
    this.#text = text;
    this.offset = offset;
    this.#start = offset;
    this.#source = source;
    this.#place = place;
  }

  expression(): Expression {
    if (++this.#depth > MAX_DEPTH) throw pastLimit(`An expression is more than ${MAX_DEPTH} levels deep.`, this.#place);
    let result = this.#binary(0);
    if (this.take('?:')) result = { kind: 'default', value: result, fallback: this.expression() };
    else if (this.take('?'))
      result = { kind: 'choice', test: result, yes: this.expression(), no: this.take(':') ? this.expression() : NULL };
    this.#depth -= 1;
    return result;
  }

  /** The value of `th:replace`, where `~{ }` may be left out. */
  inclusion(): Expression {
    return /^\s*(?:[\p{L}\p{N}_.]|::)/u.test(this.#text) ? this.#fragment() : this.expression();
  }

  /** A name that the template gives a value to. */
  definition(): string {
    const name = this.#match(NAME) ?? this.#fail('a name');
    this.#source.definedNames.add(name);
    return name;
  }

  assignments(): Assignment[] {
    return this.list(() => {
      const name = this.definition();
      this.expect('=');
      return { name, value: this.expression() };
    });
  }

  selector(): string {
    return this.#match(SELECTOR) ?? this.#fail("a fragment's name");
  }

  list<T>(item: () => T): T[] {
    const items = [item()];
    while (this.take(',')) items.push(item());
    return items;
  }

  take(symbol: string): boolean {
    this.#skipSpace();
    if (!this.#text.startsWith(symbol, this.offset)) return false;
    this.offset += symbol.length;
    return true;
  }

  expect(symbol: string): void {
    if (!this.take(symbol)) this.#fail(`'${symbol}'`);
  }

  expectEnd(): void {
    this.#skipSpace();
    if (this.offset < this.#text.length) this.#fail('the end');
  }

  #binary(level: number): Expression {
    const pattern = LEVELS[level];
    if (!pattern) return this.#unary();
    let left = this.#binary(level + 1);
    for (let found = this.#match(pattern); found; found = this.#match(pattern)) {
      const operator = OPERATOR_WORDS[found] ?? (found as BinaryOperator);
      left = { kind: 'binary', operator, left, right: this.#binary(level + 1) };
    }
    return left;
  }

  #unary(): Expression {
    this.#countTerm();
    if (this.#match(NOT)) return { kind: 'unary', operator: '!', operand: this.#unary() };
    if (this.take('-')) return { kind: 'unary', operator: '-', operand: this.#unary() };
    return this.#isInside ? this.#path() : this.#primary();
  }

  #path(): Expression {
    let result = this.#primary();
    const root = result;
    let firstMember: string | undefined;
    for (; ; this.#countTerm()) {
      if (this.#match(/\??\./y)) {
        const filter = this.#match(/[?!^$]\[/y);
        if (filter)
          throw unsupported(`the selection or projection .${filter}…]`, this.#place, 'Use th:each and th:if.');
        const name = this.#name();
        if (result === root) firstMember = name;
        result = { kind: 'member', of: result, key: { kind: 'constant', value: name } };
      } else if (this.take('[')) {
        result = { kind: 'member', of: result, key: this.#closedBy(']') };
      } else break;
    }
    if (root.kind === 'variable') this.#source.reads.push({ variable: root, member: firstMember });
    return result;
  }

  #primary(): Expression {
    this.#refuseForeign();
    if (this.take('(')) return this.#closedBy(')');
    if (this.take("'")) return this.#quoted("'");
    const digits = this.#match(NUMBER);
    if (digits) return { kind: 'constant', value: numberOf(digits.replace(/^0+(?=\d)/, '')) };
    return this.#isInside ? this.#innerPrimary() : this.#outerPrimary();
  }

  #innerPrimary(): Expression {
    if (this.take('"')) return this.#quoted('"');
    if (this.take('{')) throw unsupported('the inline list or map {…}', this.#place);
    if (this.#match(/new\s+(?=\p{L})/uy)) throw unsupported('the constructor call new', this.#place);
    const name = this.#name();
    const value = CONSTANTS.get(name);
    return value === undefined ? { kind: 'variable', name, place: this.#place } : { kind: 'constant', value };
  }

  #outerPrimary(): Expression {
    if (this.take('${')) return this.#inner();
    if (this.take('|')) return this.#interpolated();
    if (this.take('~{')) {
      const fragment = this.#fragment();
      this.expect('}');
      return fragment;
    }
    const word = this.#match(BARE_WORD) ?? this.#fail('a value');
    // Thymeleaf takes it for a text, which makes th:if="payload.late" always true.
    if (word.includes('.')) throw this.#error(`write \${${word}} for the value, or '${word}' for the text`);
    const value = CONSTANTS.get(word);
    return value === undefined ? { kind: 'text', text: word } : { kind: 'constant', value };
  }

  #inner(): Expression {
    if (this.#text[this.offset] === '{') throw unsupported('the conversion ${{…}}', this.#place, 'Write ${…}.');
    this.#isInside = true;
    const inner = this.#closedBy('}');
    this.#isInside = false;
    return inner;
  }

  #name(): string {
    this.#refuseForeign();
    const name = this.#match(NAME) ?? this.#fail('a name');
    if (!this.take('(')) return name;
    const property = new Map([
      ['size', 'size'],
      ['length', 'length'],
      ['isEmpty', 'empty'],
    ]).get(name);
    throw unsupported(`the method call ${name}()`, this.#place, property ? `Write .${property}.` : 'Do it in SQL.');
  }

  /** Inside `${…}` a quote is doubled, and outside it follows a backslash. */
  #quoted(quote: string): Expression {
    const escapes = this.#isInside ? [quote + quote] : [`\\${quote}`, '\\\\'];
    let text = '';
    for (; this.offset < this.#text.length; this.offset++) {
      if (escapes.some((pair) => this.#text.startsWith(pair, this.offset))) this.offset += 1;
      else if (this.#text[this.offset] === quote) break;
      text += this.#text[this.offset];
    }
    this.expect(quote);
    return { kind: 'text', text };
  }

  #interpolated(): Expression {
    const parts: Expression[] = [];
    const stop = /\||[$#*@]\{/g;
    for (; ; this.#countTerm()) {
      stop.lastIndex = this.offset;
      const end = stop.exec(this.#text)?.index ?? this.#text.length;
      parts.push({ kind: 'text', text: this.#text.slice(this.offset, end) });
      this.offset = end;
      if (this.take('|')) return { kind: 'join', parts };
      parts.push(end < this.#text.length ? this.#primary() : this.#fail("'|'"));
    }
  }

  #fragment(): FragmentReference {
    const file = this.#match(FILE);
    const hasSelector = this.take('::');
    const selector = hasSelector ? this.#match(SELECTOR) : undefined;
    const foreign = this.#match(/[$|'#.[/%@][^}]{0,40}/y);
    if (foreign) {
      const advice = "Write out a file's name, and select by th:fragment or by tag.";
      throw unsupported(`the computed name or markup selector ${foreign}`, this.#place, advice);
    }
    if (hasSelector && !selector) this.#fail("a fragment's name");
    let [positional, named]: [Expression[], Assignment[]] = [[], []];
    if (this.take('(') && !this.take(')')) {
      if (this.#match(NAMED_ARGUMENT) === undefined) positional = this.list(() => this.expression());
      else named = this.assignments();
      this.expect(')');
    }
    const place = this.#place;
    const other = file === 'this' && selector ? undefined : file;
    const reference: FragmentReference = { kind: 'fragment', file: other, selector, positional, named, place };
    this.#source.references.push(reference);
    return reference;
  }

  #refuseForeign(): void {
    for (const [start, construct, advice] of FOREIGN) {
      const found = this.#match(start);
      if (found) throw unsupported(`${construct} ${found}`, this.#place, advice);
    }
  }

  #closedBy(symbol: string): Expression {
    const inner = this.expression();
    this.expect(symbol);
    return inner;
  }

  #countTerm(): void {
    if (++this.#terms > MAX_TERMS) throw pastLimit(`An expression has more than ${MAX_TERMS} terms.`, this.#place);
  }

  #skipSpace(): void {
    SPACE.lastIndex = this.offset;
    this.offset += SPACE.exec(this.#text)?.[0].length ?? 0;
  }

  #match(pattern: RegExp): string | undefined {
    this.#skipSpace();
    pattern.lastIndex = this.offset;
    const found = pattern.exec(this.#text)?.[0];
    this.offset += found?.length ?? 0;
    return found;
  }

  #fail(wanted: string): never {
    const [found] = this.#text.slice(this.offset, this.offset + 2);
    throw this.#error(`expected ${wanted} but found ${found ? `'${found}'` : 'the end'}`);
  }

  #error(problem: string): DaybookError {
    const [shown] = this.#text
      .slice(this.#start, this.#start + 80)
      .trim()
      .split('\n');
    return malformed(`In \`${shown}\`, ${problem}.`, this.#place);
  }
}
