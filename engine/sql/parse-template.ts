import type { Dialect } from '../../adapters/database/port.ts';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, placed } from '../../adapters/errors/daybook-error.ts';
import { nearMiss } from '../../adapters/errors/suggest.ts';
import { isSignificant, keywordOf, lex, type Token } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import { IDENTIFIER, parseExpression } from '../expressions/parse-expression.ts';
import { type Expression, type Path, withPaths } from '../expressions/syntax.ts';
import { readComment } from './bind-or-comment.ts';
import { readDummy, skipSpace } from './dummies.ts';
import { LOCAL, placeOf, type Reference, type Template, type TemplateNode } from './template.ts';

const MAX_NESTING = 200;
const FOR = new RegExp(String.raw`^(${IDENTIFIER})\s*:(.+?)(?:\sseparator\s+'((?:[^']|'')*)')?$`, 'su');

/** The names that a file may use, each with the context path that it stands for. */
export type Names = ReadonlyMap<string, Path>;

type Block = Extract<TemplateNode, { kind: 'if' | 'for' }>;

const isWordLike = (token: Token | undefined): boolean =>
  token?.kind === 'word' || token?.kind === 'number' || token?.kind === 'bind';

class TemplateParser {
  readonly #file: string;
  readonly #dialect: Dialect;
  readonly #tokens: readonly Token[];
  readonly #root: TemplateNode[] = [];
  readonly #open: { readonly block: Block; readonly outerNames: Names }[] = [];
  readonly #references: Reference[] = [];
  readonly #doubtfulComments: Token[] = [];
  /** Every token of every branch. */
  readonly #all: Token[] = [];
  #names: Names;
  #previous: Token | undefined;
  #next = 0;

  constructor(text: string, file: string, dialect: Dialect, names: Names) {
    this.#file = file;
    this.#dialect = dialect;
    this.#names = names;
    this.#tokens = [...lex(text, { ...dialect.syntax, nestedComments: false }, file)];
  }

  parse(): Template {
    for (let token = this.#tokens[0]; token; token = this.#tokens[this.#next]) {
      this.#next += 1;
      if (token.kind === 'comment') placed(placeOf(this.#file, token), () => this.#comment(token));
      else this.#text(token);
    }
    const unclosed = this.#open.at(-1)?.block;
    if (unclosed) throw this.#error(unclosed.at, `This '${unclosed.kind}' is never closed. Add /*%end*/.`);
    const numbered = this.#all.find((token) => /^\$\d/.test(keywordOf(token)));
    if (numbered && this.#all.some(({ kind }) => kind === 'bind')) {
      throw this.#error(
        numbered,
        `${numbered.text} would take another bind's value. Write /* name */ and a dummy instead.`,
      );
    }
    const statements = [...splitStatements(this.#all)];
    if (statements.length === 0) throw this.#error(this.#tokens[0], 'The file holds no SQL.');
    return {
      file: this.#file,
      dialect: this.#dialect,
      nodes: this.#root,
      references: this.#references,
      statements,
      doubtfulComments: this.#doubtfulComments,
    };
  }

  get #body(): TemplateNode[] {
    const block = this.#open.at(-1)?.block;
    if (!block) return this.#root;
    return block.kind === 'for' ? block.body : (block.branches.at(-1)?.body as TemplateNode[]);
  }

  #text(token: Token): void {
    const last = this.#body.at(-1);
    if (last?.kind === 'text') last.tokens.push(token);
    else this.#body.push({ kind: 'text', tokens: [token] });
    this.#all.push(token);
    if (isSignificant(token)) this.#previous = keywordOf(token) === ';' ? undefined : token;
  }

  /** A comment separates words, so something has to when it is gone. */
  #space(at: Token): void {
    this.#text({ ...at, kind: 'space', text: ' ' });
  }

  #comment(token: Token): void {
    const content = token.text.slice(2, -2);
    if (content.startsWith('%')) this.#directive(token, content.slice(1).trim());
    else if (content.startsWith('#')) this.#embed(token, content.slice(1).trim());
    else if (/^[+!]/.test(content) && !this.#names.has(content.slice(1).trim().split('.')[0] ?? '')) this.#text(token);
    else if (content.trim().startsWith('${')) {
      throw this.#error(token, 'A file placeholder needs a DuckDB datasource.', codes.filePlaceholder);
    } else this.#bindOrRemark(token, content);
  }

  #bindOrRemark(token: Token, content: string): void {
    const dummy = readDummy(this.#tokens, this.#next);
    if (!dummy) throw this.#error(this.#tokens[skipSpace(this.#tokens, this.#next)], 'This bracket is never closed.');
    if (content.trim() === '' && dummy.kind === 'literal')
      throw this.#error(token, 'This bind is empty. Name its value.');
    const reading = readComment({
      content,
      previous: this.#previous,
      dummy: dummy.kind,
      isKnown: (name) => this.#names.has(name),
    });
    if (reading === 'doubtful') this.#doubtfulComments.push(token);
    if (typeof reading === 'string') {
      this.#space(token);
      return;
    }

    const value = this.#resolved(reading, token);
    const bind: Token = { ...token, kind: 'bind', text: '?' };
    if (isWordLike(this.#all.at(-1))) this.#space(token);
    this.#body.push(
      dummy.kind === 'list'
        ? { kind: 'list', at: bind, value, notIn: this.#takeNotIn() }
        : { kind: 'bind', at: bind, value },
    );
    this.#all.push(bind);
    this.#previous = bind;
    this.#next = dummy.end;
    if (isWordLike(this.#tokens[this.#next])) this.#space(token);
  }

  #takeNotIn(): Token[] {
    const last = this.#body.at(-1);
    if (last?.kind !== 'text') return [];
    const inAt = last.tokens.findLastIndex(isSignificant);
    const notAt = last.tokens.findLastIndex((token, i) => i < inAt && isSignificant(token));
    return keywordOf(last.tokens[notAt]) === 'not' && keywordOf(last.tokens[inAt]) === 'in'
      ? last.tokens.splice(notAt)
      : [];
  }

  #embed(token: Token, content: string): void {
    const pieces = content
      .split(/\{([^{}]*)\}/)
      .map((piece, i) => (i % 2 === 0 ? piece : this.#contextPath(piece.trim().split('.'), token, true)));
    this.#body.push({ kind: 'embed', at: token, pieces });
    const standIn = pieces.map((piece) => (typeof piece === 'string' ? piece : '_')).join('');
    for (const inner of lex(standIn, this.#dialect.syntax, this.#file))
      this.#all.push({ ...inner, line: token.line, column: token.column });
    this.#previous = token;
  }

  #directive(token: Token, content: string): void {
    const [, keyword = '', argument = ''] = /^(\S*)\s*(.*)$/s.exec(content) ?? [];
    const condition = (): Expression => this.#resolved(parseExpression(argument), token);
    if (keyword === 'scope')
      throw this.#error(token, "'scope' filters by the signed-in caller, and a job has none.", codes.scopeInJob);
    if (!['if', 'elseif', 'else', 'for', 'end'].includes(keyword)) {
      throw this.#error(
        token,
        `There is no directive '${keyword}'. There are: if, elseif, else, for and end, in lower case and with a space before any argument.`,
      );
    }
    const takesArgument = keyword !== 'else' && keyword !== 'end';
    if (takesArgument !== (argument !== '')) {
      throw this.#error(
        token,
        `'${keyword}' ${takesArgument ? 'needs an expression' : `takes no argument${keyword === 'else' ? "; write 'elseif'" : ''}`}.`,
      );
    }

    if (keyword === 'if')
      this.#enter({ kind: 'if', at: token, branches: [{ condition: condition(), at: token, body: [] }] });
    else if (keyword === 'for') this.#enterLoop(token, argument);
    else if (keyword === 'end') this.#leave(token);
    else {
      const block = this.#open.at(-1)?.block;
      if (block?.kind !== 'if' || !block.branches.at(-1)?.condition)
        throw this.#error(token, `This '${keyword}' belongs to no open 'if'.`);
      block.branches.push({ condition: takesArgument ? condition() : undefined, at: token, body: [] });
    }
    this.#space(token);
    this.#previous &&= token;
  }

  #enter(block: Block): void {
    if (this.#open.length >= MAX_NESTING)
      throw this.#error(block.at, `Blocks are nested more than ${MAX_NESTING} deep.`);
    this.#body.push(block);
    this.#open.push({ block, outerNames: this.#names });
  }

  #enterLoop(at: Token, argument: string): void {
    const [, name, items, separator = ''] = FOR.exec(argument) ?? [];
    if (!name || !items)
      throw this.#error(at, "A loop reads /*%for item : list */, optionally with separator ',' at its end.");
    const slot = 2 * this.#open.length;
    this.#enter({
      kind: 'for',
      at,
      items: this.#resolved(parseExpression(items), at),
      slot,
      separator: separator.replaceAll("''", "'"),
      body: [],
    });
    this.#names = new Map([
      ...this.#names,
      [name, [LOCAL, String(slot)]],
      [`${name}_index`, [LOCAL, String(slot + 1)]],
    ]);
  }

  #leave(at: Token): void {
    const closed = this.#open.pop();
    if (!closed) throw this.#error(at, "This 'end' closes nothing.");
    this.#names = closed.outerNames;
  }

  #resolved(expression: Expression, at: Token): Expression {
    return withPaths(expression, (path) => this.#contextPath(path, at, false));
  }

  #contextPath([root = '', ...rest]: Path, at: Token, isEmbedded: boolean): Path {
    const prefix = this.#names.get(root);
    if (!prefix) {
      const meant = nearMiss(root, this.#names.keys());
      const advice = meant
        ? `Did you mean '${meant}'?`
        : `Declare it under the step's params:, or use one of ${[...this.#names.keys()].join(', ')}. Write a remark with --.`;
      throw this.#error(
        at,
        `'${[root, ...rest].join('.')}' can never have a value: this file has no '${root}'. ${advice}`,
        codes.unresolvedPath,
      );
    }
    const path = [...prefix, ...rest];
    if (path[0] !== LOCAL) this.#references.push({ path, place: placeOf(this.#file, at), isEmbedded });
    return path;
  }

  #error(at: Token | undefined, text: string, code: Code = codes.templateSyntax): DaybookError {
    return new DaybookError(code, text, { place: placeOf(this.#file, at) });
  }
}

export function parseTemplate(text: string, file: string, dialect: Dialect, names: Names): Template {
  return new TemplateParser(text, file, dialect, names).parse();
}
