import { depthChange, keywordOf, type Token } from '../../adapters/sql/lexer.ts';

/** What follows a comment, and would be dropped if that is a bind. */
export interface Dummy {
  readonly kind: 'literal' | 'signed' | 'list' | 'name' | 'none';
  /** The index after it. Undefined if it opens a bracket that is never closed. */
  readonly end: number | undefined;
}

const LITERAL_WORDS = /^(?:null|true|false|array|current_(?:date|time|timestamp)|localtime(?:stamp)?|sysdate|now)$/;
const ZONE_WORDS = /^(?:with|without|time|zone)$/;
const INTERVAL_WORDS = /^(?:year|month|day|hour|minute|second|to)$/;
const JOIN_WORDS = /^(?:left|right|inner|full|cross|natural)$/;
// A comment before one of these is a remark on what precedes it, or a bind whose dummy was left out.
const CLAUSE_WORDS = new Set(
  `select insert update delete merge with from where and or group order having limit offset fetch for union intersect
   except join on using set values as is in like ilike between asc desc then when else end returning`.split(/\s+/),
);

/** Finds the dummies of one file. */
export class Dummies {
  readonly #tokens: readonly Token[];
  /** For each opening bracket, the index after its partner. A search per comment would be quadratic. */
  readonly #groupEnds = new Map<number, number>();

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
    const open: number[] = [];
    tokens.forEach((token, i) => {
      const change = depthChange(token);
      if (change > 0) open.push(i);
      const start = change < 0 ? open.pop() : undefined;
      if (start !== undefined) this.#groupEnds.set(start, i + 1);
    });
  }

  /** The dummy that starts at `from`, or after the space there. */
  read(from: number): Dummy {
    const at = this.#skipSpace(from);
    const kind = this.#tokens[at]?.kind;
    if (kind === 'string' || kind === 'number') return { kind: 'literal', end: at + 1 };
    if (kind === 'word' || kind === 'quoted') return this.#named(at) ?? { kind: 'none', end: from };
    if (this.#word(at) === '(') return { kind: 'list', end: this.#groupEnds.get(at) };
    const digits = this.#skipSpace(at + 1);
    if (/^[+-]$/.test(this.#word(at)) && this.#tokens[digits]?.kind === 'number')
      return { kind: 'signed', end: digits + 1 };
    return { kind: 'none', end: from };
  }

  #named(at: number): Dummy | undefined {
    const word = this.#word(at);
    if (CLAUSE_WORDS.has(word) || (JOIN_WORDS.test(word) && this.#word(at + 1) !== '(')) return undefined;
    let last = at;
    while (this.#word(last + 1) === '.' && /^(?:word|quoted)$/.test(this.#tokens[last + 2]?.kind ?? '')) last += 2;

    const literalEnd = this.#endOfTypedLiteral(last);
    if (literalEnd !== undefined) return { kind: 'literal', end: literalEnd };
    const next = this.#skipSpace(last + 1);
    const hasGroup = this.#word(next) === '(' || this.#word(next) === '[';
    return {
      kind: LITERAL_WORDS.test(word) ? 'literal' : 'name',
      end: hasGroup ? this.#groupEnds.get(next) : last + 1,
    };
  }

  /** Such as `date '2027-01-01'`, `interval '1' day` and `U&'a'`. */
  #endOfTypedLiteral(type: number): number | undefined {
    const isEscaped = this.#word(type) === 'u' && this.#word(type + 1) === '&';
    const text = isEscaped ? type + 2 : this.#skipSpace(this.#afterWords(type + 1, ZONE_WORDS));
    if (this.#tokens[text]?.kind !== 'string') return undefined;
    return this.#word(type) === 'interval' ? this.#afterWords(text + 1, INTERVAL_WORDS) : text + 1;
  }

  #afterWords(from: number, words: RegExp): number {
    let end = from;
    while (words.test(this.#word(this.#skipSpace(end)))) end = this.#skipSpace(end) + 1;
    return end;
  }

  #word(at: number): string {
    return keywordOf(this.#tokens[at]);
  }

  #skipSpace(at: number): number {
    return this.#tokens[at]?.kind === 'space' ? at + 1 : at;
  }
}
