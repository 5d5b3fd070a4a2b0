import type { Dialect } from '../../adapters/database/port.ts';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { DaybookError, placed } from '../../adapters/errors/daybook-error.ts';
import { nearMiss } from '../../adapters/errors/suggest.ts';
import { isSignificant, keywordOf, lex, type Token } from '../../adapters/sql/lexer.ts';
import { splitStatements } from '../../adapters/sql/split-statements.ts';
import { IDENTIFIER, parseExpression } from '../expressions/parse-expression.ts';
import { type Expression, type Path, pathsOf, withPaths } from '../expressions/syntax.ts';
import { readComment } from './bind-or-comment.ts';
import { Dummies } from './dummies.ts';
import {
  type EmbeddedValue,
  LOCAL,
  lexAt,
  placeOf,
  type Reference,
  type Template,
  type TemplateNode,
} from './template.ts';

const MAX_NESTING = 200;
const FOR = new RegExp(String.raw`^(${IDENTIFIER})\s*:(.+?)(?:\sseparator\s*(['"].*))?$`, 'su');
const EMBEDDED_PATH = /^[^\s.]+(?:\.[^\s.]+)*$/;

/** The names that a file may use, each with the context path that it stands for. */
export type Names = ReadonlyMap<string, Path>;

type Block = Extract<TemplateNode, { kind: 'if' | 'for' }>;

interface OpenBlock {
  readonly block: Block;
  readonly outerNames: Names;
  /** The SQL token before the block, which each of its branches follows. */
  readonly previous: Token | undefined;
  /** For a loop, the context paths that its elements come from. */
  readonly sources: readonly Path[];
}

const isWordLike = (token: Token | undefined): boolean =>
  token?.kind === 'word' || token?.kind === 'number' || token?.kind === 'bind';

class TemplateParser {
  readonly #file: string;
  readonly #dialect: Dialect;
  readonly #tokens: readonly Token[];
  readonly #root: TemplateNode[] = [];
  readonly #open: OpenBlock[] = [];
  readonly #dummies: Dummies;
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
    this.#dummies = new Dummies(this.#tokens);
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
    else if (content.startsWith('+')) this.#text(token);
    else if (content.trim().startsWith('${')) {
      throw this.#error(token, 'A file placeholder needs a DuckDB datasource.', codes.filePlaceholder);
    } else this.#bindOrRemark(token, content);
  }

  #bindOrRemark(token: Token, content: string): void {
    const dummy = this.#dummies.read(this.#next);
    const isAfterIn = keywordOf(this.#previous) === 'in';
    if (content.trim() === '' && (dummy.kind === 'literal' || (dummy.kind === 'list' && isAfterIn)))
      throw this.#error(token, 'This bind is empty. Name its value.');
    const reading = readComment({
      content,
      previous: this.#previous,
      dummy: dummy.kind,
      isValue: ([root = '', ...rest]) => (this.#names.get(root)?.length ?? -Infinity) + rest.length > 1,
    });
    if (reading === 'doubtful') this.#doubtfulComments.push(token);
    if (typeof reading === 'string') {
      // MySQL runs what is in `/*! … */`.
      if (content.startsWith('!')) this.#text(token);
      else this.#space(token);
      return;
    }
    if (dummy.end === undefined) throw this.#error(token, "This bind's dummy opens a bracket that is never closed.");
    const lost = this.#tokens.slice(this.#next, dummy.end).find(({ text }) => /^\/\*[%#]/.test(text));
    if (lost) throw this.#error(lost, "This directive is inside a bind's dummy, and would be dropped with it.");

    const value = this.#resolved(reading, token);
    const bind: Token = { ...token, kind: 'bind', text: '?' };
    if (isWordLike(this.#all.at(-1))) this.#space(token);
    this.#body.push({ kind: dummy.kind === 'list' ? 'list' : 'bind', at: bind, value });
    this.#all.push(bind);
    this.#previous = bind;
    this.#next = dummy.end;
    if (isWordLike(this.#tokens[this.#next])) this.#space(token);
  }

  #embed(token: Token, content: string): void {
    const pieces = content
      .split(/\{([^{}]*)\}/)
      .map((piece, i) => (i % 2 === 0 ? piece : this.#embeddedValue(piece.trim(), token)));
    this.#body.push({ kind: 'embed', at: token, pieces });
    const standIn = pieces.map((piece) => (typeof piece === 'string' ? piece : '_')).join('');
    for (const inner of this.#inserted(standIn, token)) this.#all.push(inner);
    this.#previous = token;
  }

  #embeddedValue(written: string, at: Token): EmbeddedValue {
    if (!EMBEDDED_PATH.test(written)) throw this.#error(at, 'Embedded text takes a dotted path between { and }.');
    const path = this.#contextPath(written.split('.'), at);
    const sources = this.#sourcesOf(path);
    for (const source of sources)
      this.#references.push({ path: source, place: placeOf(this.#file, at), isEmbedded: true });
    return { path, sources };
  }

  #sourcesOf(path: Path): readonly Path[] {
    if (path[0] !== LOCAL) return [path];
    const slot = Number(path[1]);
    return slot % 2 === 0 ? (this.#open[slot / 2]?.sources ?? []) : [];
  }

  /** The SQL that a directive holds. */
  #inserted(text: string, at: Token): Token[] {
    const tokens = lexAt(text, this.#dialect, this.#file, at);
    if (tokens.at(-1)?.kind === 'remark') throw this.#error(at, "The '--' here would hide the SQL that follows it.");
    return tokens;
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
    else this.#nextBranch(token, keyword, takesArgument ? condition() : undefined);
    this.#space(token);
  }

  #nextBranch(at: Token, keyword: string, condition: Expression | undefined): void {
    const { block, previous } = this.#open.at(-1) ?? {};
    if (block?.kind !== 'if' || !block.branches.at(-1)?.condition)
      throw this.#error(at, `This '${keyword}' belongs to no open 'if'.`);
    block.branches.push({ condition, at, body: [] });
    this.#previous = previous;
    // Each branch starts a statement, and lint has to see the verb of each.
    if (!previous) this.#all.push({ ...at, kind: 'symbol', text: ';' });
  }

  #enter(block: Block, sources: readonly Path[] = []): void {
    if (this.#open.length >= MAX_NESTING)
      throw this.#error(block.at, `Blocks are nested more than ${MAX_NESTING} deep.`);
    this.#body.push(block);
    this.#open.push({ block, outerNames: this.#names, previous: this.#previous, sources });
  }

  #enterLoop(at: Token, argument: string): void {
    const [, name, list, quoted = "''"] = FOR.exec(argument) ?? [];
    if (name === undefined || list === undefined || !/^'.*'$/s.test(quoted))
      throw this.#error(at, "A loop reads /*%for item : list */, optionally with separator ',' at its end.");
    const slot = 2 * this.#open.length;
    const items = this.#resolved(parseExpression(list), at);
    const separator = this.#inserted(` ${quoted.slice(1, -1).replaceAll("''", "'")}`, at);
    const sources = new Set(pathsOf(items).flatMap((path) => this.#sourcesOf(path)));
    this.#enter({ kind: 'for', at, items, slot, separator, body: [] }, [...sources]);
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
    return withPaths(expression, (written) => {
      const path = this.#contextPath(written, at);
      if (path[0] !== LOCAL) this.#references.push({ path, place: placeOf(this.#file, at), isEmbedded: false });
      return path;
    });
  }

  #contextPath([root = '', ...rest]: Path, at: Token): Path {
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
    return [...prefix, ...rest];
  }

  #error(at: Token | undefined, text: string, code: Code = codes.templateSyntax): DaybookError {
    return new DaybookError(code, text, { place: placeOf(this.#file, at) });
  }
}

export function parseTemplate(text: string, file: string, dialect: Dialect, names: Names): Template {
  return new TemplateParser(text, file, dialect, names).parse();
}
