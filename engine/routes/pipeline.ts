import { asStatement, DatabaseFailure } from '../../adapters/database/failure.ts';
import type { BoundRow, Transaction } from '../../adapters/database/port.ts';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, placed } from '../../adapters/errors/daybook-error.ts';
import { verbOf } from '../../adapters/sql/classify.ts';
import { frequent } from '../../adapters/sql/statement.ts';
import type { NewMessage } from '../../adapters/store/messages/outbox.ts';
import { takeNumber } from '../../adapters/store/sequences.ts';
import { textOf } from '../../adapters/values/structured.ts';
import { Row, type Value } from '../../adapters/values/value.ts';
import { evaluate, isTruthy } from '../expressions/evaluate.ts';
import type { Expression } from '../expressions/syntax.ts';
import type { SqlSource } from '../jobs/job.ts';
import { refuseTransactionControl } from '../jobs/load-chunk.ts';
import { isListedInput, typeOfInput } from '../jobs/load-sql.ts';
import {
  type Composed,
  composeEvent,
  composeNotification,
  isPlainNotify,
  type Origin,
  resolveNotify,
} from '../messages/compose.ts';
import type { Notify } from '../messages/load-messages.ts';
import { placeOfFailure, type Rendered, type RenderedShape, statementsOf } from '../sql/rendered-sql.ts';
import { Renderer } from '../sql/renderer.ts';
import { executeStep, type Statements } from '../steps/sql-results.ts';
import { withdrawalMessages } from '../tenants/withdrawal-messages.ts';
import type { Context } from './bind-request.ts';
import type { Home } from './home.ts';
import { JoinedShape } from './joined-shape.ts';
import { type Route, type RouteStep, type Rule, sqlSourcesOf } from './route.ts';
import { routeError, type Violation, validationError, violationOf } from './route-errors.ts';

const MAX_VIOLATIONS_PER_RULE = 100;
const PLAIN_VERBS = ['select', 'insert', 'update', 'delete', 'merge'];
const SKIPPED = { skipped: true };

/** All that a straight pipeline does for one message. */
export interface RenderedRun extends BoundRow {
  readonly shape: JoinedShape;
  readonly messages: readonly NewMessage[];
}

function isStraight({ rules, steps, notifications, paths, http }: Route): boolean {
  return (
    rules.every(({ test }) => !('template' in test)) &&
    steps.every(({ work }) => work.kind === 'sql' && work.mode === 'update' && !work.expect) &&
    [...notifications.values()].every(isPlainNotify) &&
    [...paths, ...(http?.responsePaths ?? [])].every(([root]) => root !== 'steps' && root !== 'sql')
  );
}

function mayLeaveState({ template }: SqlSource): boolean {
  return template.statements.some(
    (tokens) =>
      !PLAIN_VERBS.includes(verbOf(tokens)) ||
      tokens.some(({ text }) => /^(?:set_config|pg_(?:try_)?advisory_lock)/i.test(text)),
  );
}

/** A route, compiled: validation, steps, notifications and publishing, in one transaction. */
export class Pipeline {
  /** Nothing in it depends on what the database answers, so many runs can be sent at once. */
  readonly isStraight: boolean;
  /** Its SQL may leave settings or temporary tables behind, which no other run should meet. */
  readonly mayLeaveState: boolean;
  /** The longest that any of its statements may take; 0 for no limit. */
  readonly timeoutSeconds: number;
  readonly #route: Route;
  readonly #renderers: ReadonlyMap<SqlSource, Renderer>;
  readonly #checkedShapes = new WeakSet<RenderedShape>();
  readonly #noStatements = new JoinedShape();

  constructor(route: Route, defaultTimeoutSeconds: number) {
    const sources = sqlSourcesOf(route);
    const timeouts = sources.length > 0 ? sources.map(({ timeoutSeconds }) => timeoutSeconds) : [defaultTimeoutSeconds];
    this.#route = route;
    this.mayLeaveState = sources.some(mayLeaveState);
    // A later statement may need what an earlier one makes, even to be prepared.
    this.isStraight = isStraight(route) && !this.mayLeaveState;
    this.timeoutSeconds = timeouts.includes(0) ? 0 : Math.max(...timeouts);
    this.#renderers = new Map(
      sources.map((source) => [
        source,
        new Renderer(source.template, {
          isListed: (path) => isListedInput(route.inputs, path),
          declaredType: (path) => typeOfInput(route.inputs, path),
        }),
      ]),
    );
  }

  /** Runs in a transaction on `home`, and leaves its results in `context`. Says whether it has added to the outbox. */
  async run(tx: Transaction, context: Context, origin: Origin, { store, away }: Home): Promise<boolean> {
    const route = this.#route;
    const violations: Violation[] = [];
    for (const rule of route.rules)
      violations.push(
        ...(this.#violationsOfExpression(rule, context) ?? (await this.#violationsFound(tx, rule, context))),
      );
    if (violations.length > 0) throw validationError(route, violations);

    const steps: Context = {};
    context.steps = steps;
    for (const step of route.steps)
      steps[step.id] = this.#holds(step.when, context)
        ? await this.#runStep(tx, step, context, origin, store)
        : SKIPPED;
    if (route.hasBareSql) context.sql = steps.sql ?? null;
    if (!store) return false;

    const messages: NewMessage[] = [];
    const results: Context = {};
    context.notify = results;
    for (const [id, notify] of route.notifications) {
      if (away && 'cancel' in notify) {
        // First, because on `main` too a route does not withdraw what it sends itself.
        messages.unshift(...withdrawalMessages(notify, context, origin));
        results[id] = {};
        continue;
      }
      // Preferences are kept on `main`.
      const ask: Transaction['run'] = away ? (statements) => away.main.records.writeByIndex(statements) : tx.run;
      results[id] = collect(await resolveNotify(notify, context, origin, (away?.main ?? store).outbox, ask), messages);
    }
    if (route.publish) context.publish = collect(composeEvent(route.publish, context, origin), messages);
    // The next message in the same transaction may withdraw these.
    if (route.consume && messages.some(({ cancelKey }) => cancelKey)) await tx.run(store.outbox.adding(messages));
    else tx.runLast(store.outbox.adding(messages));
    return messages.length > 0;
  }

  /** What `run` would send, for a straight pipeline. */
  render(context: Context, origin: Origin): RenderedRun {
    const route = this.#route;
    const violations = route.rules.flatMap((rule) => this.#violationsOfExpression(rule, context) ?? []);
    if (violations.length > 0) throw validationError(route, violations);

    let shape = this.#noStatements;
    let cells: Rendered['cells'] = [];
    for (const { when, work } of route.steps) {
      if (work.kind !== 'sql' || !this.#holds(when, context)) continue;
      const rendered = this.#render(work, context);
      shape = shape.followedBy(rendered.shape, work.template.file);
      cells = cells.length === 0 ? rendered.cells : [...cells, ...rendered.cells];
    }
    const messages: NewMessage[] = [];
    const results: Context = {};
    context.notify = results;
    for (const [id, notify] of route.notifications)
      results[id] = collect(composeNotification(notify as Notify, context, origin), messages);
    if (route.publish) collect(composeEvent(route.publish, context, origin), messages);
    return { shape, cells, messages };
  }

  #holds(condition: Expression | undefined, context: Context): boolean {
    return !condition || placed({ file: this.#route.file }, () => isTruthy(evaluate(condition, context)));
  }

  /** Undefined where it takes a query to tell. */
  #violationsOfExpression(rule: Rule, context: Context): Violation[] | undefined {
    if (!this.#holds(rule.when, context)) return [];
    if ('template' in rule.test) return undefined;
    return this.#holds(rule.test, context) ? [] : [violationOf(rule.id, rule)];
  }

  /** A row may have its own `field`, `code` and `message`. */
  #violationsFound(tx: Transaction, rule: Rule, context: Context): Promise<Violation[]> {
    return this.#execute(rule.test as SqlSource, context, async (statements) => {
      let found: Row[] = [];
      for (const [i, statement] of statements.entries()) {
        const { columns, rows } = await asStatement(i, tx.execute(statement, { maxRows: MAX_VIOLATIONS_PER_RULE }));
        found = rows.map((cells) => new Row(columns, cells));
      }
      return found.map((row) => {
        const own = (['field', 'code', 'message'] as const).flatMap((name) =>
          row.get(name) ? [[name, textOf(row.get(name) as Value)]] : [],
        );
        return violationOf(rule.id, { ...rule, ...Object.fromEntries(own) });
      });
    });
  }

  async #runStep(
    tx: Transaction,
    { id, work }: RouteStep,
    context: Context,
    { app, tenant }: Origin,
    store: Home['store'],
  ): Promise<Value> {
    if (work.kind === 'sql' && this.isStraight)
      return this.#execute(work, context, (statements, explain) => sendWithCommit(tx, statements, explain));
    if (work.kind === 'sql')
      return (await this.#execute(work, context, (statements) => executeStep(tx, { id, work }, statements))).values;
    const { dialect } = (store as NonNullable<typeof store>).records.database;
    try {
      return {
        value: await takeNumber(tx, dialect, { app: app.settings.appName, jobId: this.#route.id, tenant }, work.name),
      };
    } catch (cause) {
      if (!(cause instanceof DatabaseFailure) || cause.kind === 'contention') throw cause;
      const text = `Step '${id}' could not take a number from '${work.name}': ${cause.message}.`;
      throw new DaybookError(codes.sequenceFailed, text, { place: { file: this.#route.file }, cause });
    }
  }

  async #execute<T>(
    source: SqlSource,
    context: Context,
    work: (statements: Statements, explain: Explain) => Promise<T>,
  ): Promise<T> {
    const statements = statementsOf(this.#render(source, context)).map(frequent);
    const explain: Explain = (failure) =>
      routeError(failure, this.#route, placeOfFailure(source.template.file, statements, failure));
    try {
      return await work(statements, explain);
    } catch (error) {
      throw error instanceof DatabaseFailure ? explain(error) : error;
    }
  }

  #render(source: SqlSource, context: Context): Rendered {
    const rendered = (this.#renderers.get(source) as Renderer).render([], context);
    if (this.#checkedShapes.has(rendered.shape)) return rendered;
    // Lint has read the file, but embedded text can add to it.
    refuseTransactionControl(
      source.template.file,
      rendered.shape.statements.map(({ tokens }) => tokens),
      'route',
    );
    this.#checkedShapes.add(rendered.shape);
    return rendered;
  }
}

type Explain = (failure: DatabaseFailure) => unknown;

/** For a step whose result nothing reads. */
async function sendWithCommit(tx: Transaction, statements: Statements, explain: Explain): Promise<Value> {
  for (const [i, statement] of statements.entries())
    await asStatement(
      i,
      tx.executeLast(statement, (failure) => explain(Object.assign(failure, { statement: i }))),
    );
  return {};
}

function collect({ message, result }: Composed, messages: NewMessage[]): Value {
  if (message) messages.push(message);
  return result;
}
