import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, placed } from '../../adapters/errors/daybook-error.ts';
import { isSignificant, keywordOf, type Token } from '../../adapters/sql/lexer.ts';
import { opened, toParameter } from '../../adapters/values/structured.ts';
import {
  type Cell,
  type Column,
  columnIndex,
  count,
  fromCell,
  isList,
  Row,
  type Value,
  type ValueMap,
  type ValueType,
} from '../../adapters/values/value.ts';
import { describeValue } from '../expressions/arithmetic.ts';
import {
  COMPUTED_NAMES,
  compile,
  type Evaluator,
  follow,
  isTruthy,
  lookUp,
  noSuchColumn,
} from '../expressions/evaluate.ts';
import type { Expression, Path } from '../expressions/syntax.ts';
import { embeddedText, joinEmbedded } from './embedded-text.ts';
import { type Rendered, type RenderedShape, shapeOfTokens } from './rendered-sql.ts';
import { LOCAL, lexAt, placeOf, type Template, type TemplateNode } from './template.ts';

const MAX_REMEMBERED_SHAPES = 1000;

/** The choices that rendering made so far. Renderings that choose alike end at the same fork, and share its SQL. */
class Fork {
  shape: RenderedShape | undefined;
  readonly #next = new Map<string | number, Fork>();

  after(choice: string | number): Fork {
    const known = this.#next.get(choice);
    if (known) return known;
    const fork = new Fork();
    this.#next.set(choice, fork);
    return fork;
  }
}

interface Pass {
  readonly row: readonly Cell[];
  readonly context: ValueMap | undefined;
  readonly locals: Value[];
  readonly cells: Cell[];
  fork: Fork;
  /** Present only the first time that a shape is met. */
  readonly sql: { readonly tokens: Token[]; readonly types: ValueType[] } | undefined;
}

type Emit = (pass: Pass) => void;

export interface RenderScope {
  /** Absent where each rendering has its own. */
  readonly context?: ValueMap;
  /** The columns of `row`, for a chunk's writer. */
  readonly columns?: readonly Column[];
  /** Whether a path leads to an input whose values are listed under `enum`. */
  isListed?(path: Path): boolean;
  /** The type of the input that a path leads to. */
  declaredType?(path: Path): ValueType | undefined;
}

/** A template compiled for one step. For a row of a known shape it only gathers the values, and builds no text. */
export class Renderer {
  readonly #template: Template;
  readonly #scope: RenderScope;
  readonly #columns: readonly Column[];
  readonly #emitAll: Emit;
  readonly #emitValues: Emit;
  #root = new Fork();
  #shapeCount = 0;

  constructor(template: Template, scope: RenderScope) {
    this.#template = template;
    this.#scope = scope;
    this.#columns = scope.columns ?? [];
    this.#emitAll = this.#sequence(template.nodes, true);
    this.#emitValues = this.#sequence(template.nodes, false);
  }

  render(row: readonly Cell[] = [], context = this.#scope.context): Rendered {
    const pass: Pass = { row, context, locals: [], cells: [], fork: this.#root, sql: undefined };
    this.#emitValues(pass);
    pass.fork.shape ??= this.#newShape(pass);
    return { shape: pass.fork.shape, cells: pass.cells };
  }

  #newShape({ row, context }: Pass): RenderedShape {
    if (++this.#shapeCount % MAX_REMEMBERED_SHAPES === 0) this.#root = new Fork();
    const sql = { tokens: [], types: [] };
    this.#emitAll({ row, context, locals: [], cells: [], fork: new Fork(), sql });
    return shapeOfTokens(sql.tokens, sql.types);
  }

  #sequence(nodes: readonly TemplateNode[], withText: boolean): Emit {
    const emits = nodes.filter((node) => withText || node.kind !== 'text').map((node) => this.#node(node, withText));
    return (pass) => {
      for (const emit of emits) emit(pass);
    };
  }

  #node(node: TemplateNode, withText: boolean): Emit {
    switch (node.kind) {
      case 'text':
        return (pass) => appendTokens(pass, node.tokens);
      case 'bind':
        return this.#bind(node);
      case 'list':
        return this.#list(node);
      case 'embed':
        return this.#embed(node);
      case 'if':
        return this.#choice(node, withText);
      case 'for':
        return this.#loop(node, withText);
    }
  }

  #bind({ value, at }: Extract<TemplateNode, { kind: 'bind' }>): Emit {
    const read = this.#compiled(value, at);
    const [root, name = '', deeper] = value.kind === 'path' ? value.path : [];
    const index = root === 'row' && deeper === undefined ? columnIndex(this.#columns, name) : -1;
    const column = this.#columns[index];
    if (!column) {
      const nullType = value.kind === 'path' ? this.#typeOfNull(value.path) : undefined;
      return (pass) => appendValue(pass, read(pass), at, nullType);
    }
    // A column that only passes through is never parsed, and keeps its type when it is null.
    return (pass) => {
      pass.cells.push(pass.row[index] ?? null);
      pass.sql?.tokens.push(at);
      pass.sql?.types.push(column.type);
    };
  }

  /** Left to guess, a database takes the null in `date - ?` for a date, and the statement no longer compiles. */
  #typeOfNull(path: Path): ValueType | undefined {
    const [root, step, result, name = '', deeper] = path;
    if (root !== 'steps' || result !== 'first' || deeper !== undefined) return this.#scope.declaredType?.(path);
    const row = lookUp(this.#scope.context ?? {}, [root, step ?? '', result]);
    return row instanceof Row ? row.columns[columnIndex(row.columns, name)]?.type : undefined;
  }

  #list({ value, at }: Extract<TemplateNode, { kind: 'list' }>): Emit {
    const items = this.#items(value, at);
    const [open, comma, close] = ['(', ', ', ')'].map((text) => this.#lexed(text, at)) as [Token[], Token[], Token[]];
    return (pass) => {
      const list = items(pass);
      if (list.length === 0 && pass.sql) {
        const isExclusion = removeNotIn(pass.sql.tokens);
        appendTokens(pass, this.#lexed(isExclusion ? this.#template.dialect.notInNothing : '(null)', at));
      }
      list.forEach((item, i) => {
        appendTokens(pass, i === 0 ? open : comma);
        appendValue(pass, item, at);
      });
      if (list.length > 0) appendTokens(pass, close);
    };
  }

  #embed({ pieces, at }: Extract<TemplateNode, { kind: 'embed' }>): Emit {
    const texts = pieces.map((piece): ((pass: Pass) => string) => {
      if (typeof piece === 'string') return () => piece;
      const isListed = piece.sources.every((source) => this.#scope.isListed?.(source));
      const read = this.#compiled({ kind: 'path', path: piece.path }, at);
      return this.#placing(at, (pass) => embeddedText(read(pass), isListed));
    });
    return (pass) => {
      const text = joinEmbedded(texts.map((piece) => piece(pass)));
      pass.fork = pass.fork.after(text);
      if (pass.sql) appendTokens(pass, this.#lexed(text, at));
    };
  }

  #choice(node: Extract<TemplateNode, { kind: 'if' }>, withText: boolean): Emit {
    const branches = node.branches.map(({ condition, at, body }) => ({
      test: condition ? this.#compiled(condition, at) : (): Value => true,
      emit: this.#sequence(body, withText),
    }));
    return (pass) => {
      const taken = branches.findIndex(({ test }) => isTruthy(test(pass)));
      pass.fork = pass.fork.after(taken);
      branches[taken]?.emit(pass);
    };
  }

  #loop(node: Extract<TemplateNode, { kind: 'for' }>, withText: boolean): Emit {
    const items = this.#items(node.items, node.at);
    const body = this.#sequence(node.body, withText);
    return (pass) => {
      items(pass).forEach((item, i) => {
        if (i > 0) appendTokens(pass, node.separator);
        pass.locals[node.slot] = item;
        pass.locals[node.slot + 1] = count(i);
        body(pass);
      });
    };
  }

  #items(expression: Expression, at: Token): (pass: Pass) => readonly Value[] {
    const read = this.#compiled(expression, at);
    return this.#placing(at, (pass) => {
      const list = opened(read(pass)) ?? [];
      if (!isList(list)) {
        throw new DaybookError(
          codes.notAList,
          `A list is needed here, not ${describeValue(list)}. A parameter is a list if its input: says type: array.`,
        );
      }
      pass.fork = pass.fork.after(list.length);
      return list;
    });
  }

  #compiled(expression: Expression, at: Token): Evaluator<Pass> {
    const evaluator = placed(placeOf(this.#template.file, at), () =>
      compile<Pass>(expression, (path) => this.#reader(path)),
    );
    return this.#placing(at, evaluator);
  }

  #reader(path: Path): Evaluator<Pass> {
    const [root, name, ...rest] = path;
    if (root === LOCAL) return ({ locals }) => follow(locals[Number(name)] ?? null, rest);
    const { context } = this.#scope;
    if (!context) return (pass) => lookUp(pass.context ?? {}, path);
    if (root !== 'row') {
      let constant: Value | undefined;
      return () => {
        if (constant === undefined) constant = lookUp(context, path);
        return constant;
      };
    }
    const index = columnIndex(this.#columns, name ?? '');
    const column = this.#columns[index];
    if (column) return ({ row }) => follow(fromCell(column.type, row[index] ?? null), rest);
    if (name !== undefined && !COMPUTED_NAMES.includes(name)) throw noSuchColumn(name, this.#columns);
    return ({ row }) => follow(new Row(this.#columns, row), path.slice(1));
  }

  #placing<T>(at: Token, work: (pass: Pass) => T): (pass: Pass) => T {
    return (pass) => {
      try {
        return work(pass);
      } catch (error) {
        throw error instanceof DaybookError ? error.at({ file: this.#template.file, line: at.line }) : error;
      }
    };
  }

  #lexed(text: string, at: Token): Token[] {
    return lexAt(text, this.#template.dialect, this.#template.file, at);
  }
}

/** Looks at what was rendered, not at the file: the `not` may have come from a branch. */
function removeNotIn(tokens: Token[]): boolean {
  const inAt = tokens.findLastIndex(isSignificant);
  const notAt = tokens.findLastIndex((token, i) => i < inAt && isSignificant(token));
  const isFound = keywordOf(tokens[notAt]) === 'not' && keywordOf(tokens[inAt]) === 'in';
  if (isFound) tokens.length = notAt;
  return isFound;
}

function appendTokens({ sql }: Pass, tokens: readonly Token[]): void {
  if (sql) for (const token of tokens) sql.tokens.push(token);
}

function appendValue(pass: Pass, value: Value, at: Token, nullType?: ValueType): void {
  const { type, cell } = value === null && nullType ? { type: nullType, cell: null } : toParameter(value);
  pass.fork = pass.fork.after(type);
  pass.cells.push(cell);
  pass.sql?.tokens.push(at);
  pass.sql?.types.push(type);
}
