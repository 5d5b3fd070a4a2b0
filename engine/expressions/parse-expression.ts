import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import { numberOf, type Value } from '../../adapters/values/value.ts';
import { functions, wholeMatch } from './functions.ts';
import type { BinaryOperator, Expression } from './syntax.ts';

const MAX_DEPTH = 250;

// Bounded, because a name of millions of letters would exhaust the stack of a regular expression.
export const IDENTIFIER = String.raw`[\p{L}_$][\p{L}\p{M}\p{N}_$]{0,999}`;
const TOKEN = new RegExp(
  String.raw`\s*(?:(?<number>\d+(?:\.\d+)?)|(?<name>${IDENTIFIER})|(?<string>'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")|(?<symbol>\|\||&&|[=!<>]=|\S))`,
  'suy',
);

const PRECEDENCE: readonly (readonly BinaryOperator[])[] = [
  ['||'],
  ['&&'],
  ['==', '!='],
  ['<', '<=', '>', '>='],
  ['+', '-'],
  ['*', '/', '%'],
];
const CONSTANTS: ReadonlyMap<string, Value> = new Map([
  ['null', null],
  ['true', true],
  ['false', false],
]);
const HABITS: ReadonlyMap<string, string> = new Map([
  ['=', "Write '==' to compare."],
  ['and', "Write '&&'."],
  ['or', "Write '||'."],
  ['is', "Write '== null' or '!= null'."],
  ["'", 'The string is never closed.'],
  ['"', 'The string is never closed.'],
]);

type TokenKind = 'number' | 'name' | 'string' | 'symbol';

class Parser {
  readonly #source: string;
  readonly #depths = new Map<Expression, number>();
  #offset = 0;
  #token: { kind: TokenKind; text: string } | undefined;
  #nesting = 0;

  constructor(source: string) {
    this.#source = source;
    this.#advance();
  }

  whole(): Expression {
    const expression = this.#binary(0);
    if (this.#token) throw this.#unexpected('an operator');
    return expression;
  }

  #binary(lowest: number): Expression {
    let left = this.#unary();
    for (;;) {
      const operator = (this.#token?.kind === 'symbol' ? this.#token.text : '') as BinaryOperator;
      const level = PRECEDENCE.findIndex((operators) => operators.includes(operator));
      if (level < lowest) return left;
      this.#advance();
      left = this.#limited({ kind: 'binary', operator, operands: [left, this.#binary(level + 1)] });
    }
  }

  #unary(): Expression {
    if (++this.#nesting > MAX_DEPTH) throw this.#tooDeep();
    const operator = (['!', '-'] as const).find((symbol) => this.#take(symbol));
    const expression = operator
      ? this.#limited({ kind: 'unary', operator, operands: [this.#unary()] })
      : this.#primary();
    this.#nesting -= 1;
    return expression;
  }

  #primary(): Expression {
    if (this.#take('(')) {
      const inner = this.#binary(0);
      if (!this.#take(')')) throw this.#unexpected("')'");
      return inner;
    }
    const token = this.#token;
    if (!token || token.kind === 'symbol') throw this.#unexpected('a value');
    this.#advance();
    if (token.kind === 'number') return { kind: 'literal', value: numberOf(token.text.replace(/^0+(?=\d)/, '')) };
    if (token.kind === 'string') return { kind: 'literal', value: token.text.slice(1, -1).replace(/\\(.)/gsu, '$1') };
    const constant = CONSTANTS.get(token.text);
    if (constant !== undefined) return { kind: 'literal', value: constant };
    if (this.#take('(')) return this.#call(token.text);

    const path = [token.text];
    while (this.#take('.')) {
      if (this.#token?.kind !== 'name') throw this.#unexpected('a name');
      path.push(this.#token.text);
      this.#advance();
    }
    return { kind: 'path', path };
  }

  #call(name: string): Expression {
    const operands: Expression[] = [];
    if (!this.#take(')')) {
      do operands.push(this.#binary(0));
      while (this.#take(','));
      if (!this.#take(')')) throw this.#unexpected("')'");
    }
    const arity = functions.get(name)?.length;
    if (arity === undefined) throw this.#error(`there is no function '${name}'.${suggestion(name, functions.keys())}`);
    if (arity !== operands.length)
      throw this.#error(`${name}() takes ${arity} argument${arity === 1 ? '' : 's'}, not ${operands.length}.`);
    if (name === 'matches') this.#checkPattern(operands[1]);
    return this.#limited({ kind: 'call', name, operands });
  }

  #checkPattern(pattern: Expression | undefined): void {
    try {
      if (pattern?.kind === 'literal' && typeof pattern.value === 'string') wholeMatch(pattern.value);
    } catch {
      throw this.#error('the pattern of matches() is not a regular expression.');
    }
  }

  /** A long chain of operators is as deep as it is long, without nesting the parser. */
  #limited(expression: Expression & { operands: readonly Expression[] }): Expression {
    const depth = 1 + Math.max(...expression.operands.map((operand) => this.#depths.get(operand) ?? 0));
    if (depth > MAX_DEPTH) throw this.#tooDeep();
    this.#depths.set(expression, depth);
    return expression;
  }

  #take(symbol: string): boolean {
    if (this.#token?.kind !== 'symbol' || this.#token.text !== symbol) return false;
    this.#advance();
    return true;
  }

  #advance(): void {
    TOKEN.lastIndex = this.#offset;
    const [kind, text] =
      Object.entries(TOKEN.exec(this.#source)?.groups ?? {}).find(([, group]) => group !== undefined) ?? [];
    this.#token = text === undefined ? undefined : { kind: kind as TokenKind, text };
    this.#offset = text === undefined ? this.#source.length : TOKEN.lastIndex;
  }

  #unexpected(wanted: string): DaybookError {
    const found = this.#token?.text;
    const habit = HABITS.get(found?.toLowerCase() ?? '');
    return this.#error(`expected ${wanted} but found ${found ? `'${found}'` : 'the end'}.${habit ? ` ${habit}` : ''}`);
  }

  #tooDeep(): DaybookError {
    return this.#error(`it is more than ${MAX_DEPTH} levels deep.`);
  }

  #error(problem: string): DaybookError {
    const source = this.#source.trim();
    const shown = source.length > 80 ? `${source.slice(0, 80)}…` : source;
    return new DaybookError(codes.expressionSyntax, `In the expression \`${shown}\`, ${problem}`);
  }
}

export function parseExpression(source: string): Expression {
  return new Parser(source).whole();
}
