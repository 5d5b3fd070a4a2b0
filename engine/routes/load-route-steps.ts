import { codes } from '../../adapters/errors/codes.ts';
import { verbOf } from '../../adapters/sql/classify.ts';
import { identifierOf, keywordOf } from '../../adapters/sql/lexer.ts';
import type { Site } from '../app/site.ts';
import { loadExpression } from '../expressions/load-expression.ts';
import type { SqlWork } from '../jobs/job.ts';
import { loadSql, type StepScope } from '../jobs/load-sql.ts';
import { loadSqlWork } from '../jobs/load-step.ts';
import type { RouteStep, Rule } from './route.ts';
import type { RouteStepDocument, RuleDocument } from './route-schema.ts';

type Arm = NonNullable<RouteStepDocument['sql']>;

export function loadRule(id: string, document: RuleDocument, scope: StepScope, site: Site): Rule | undefined {
  const { rule, file, params, when, ...fault } = document;
  if ((rule === undefined) === (file === undefined))
    return site.error(codes.badValue, `Rule '${id}' needs either rule: or file:.`);
  const test =
    file === undefined
      ? loadExpression(String(rule), scope.context, site.at('rule'))
      : loadSql({ file, params }, scope, site);
  const guard = when === undefined ? undefined : loadExpression(when, scope.context, site.at('when'));
  return test && { ...fault, id, test, when: guard };
}

/** Optimistic locking needs both halves: the comparison finds the conflict, and `expect` reports it. */
function checkVersioning({ template, expect }: SqlWork, site: Site): void {
  const update = template.statements.find((statement) => verbOf(statement) === 'update');
  if (!update) return;
  const condition = update.slice(update.findLastIndex((token) => keywordOf(token) === 'where'));
  const hasVersion = condition.some((token) => /(?:^|_)version(?:$|_)/i.test(identifierOf(token) ?? ''));
  if (expect && !hasVersion) {
    const text = `${template.file} compares no version column, so 'expect' will not notice a concurrent change.`;
    site.findings.warning(codes.expectWithoutVersion, text, site.place());
  } else if (hasVersion && !expect) {
    const text = `${template.file} compares a version, and without 'expect' a stale one changes nothing in silence.`;
    site.findings.warning(codes.versionWithoutExpect, text, site.place());
  }
}

function loadArm(arm: Arm, later: readonly string[], scope: StepScope, site: Site): SqlWork | undefined {
  const misplaced = (['keys', 'expect'] as const).find((key) => arm[key] && arm.mode !== 'update');
  if (misplaced) return site.at(misplaced).error(codes.badSteps, `'${misplaced}' needs mode: update.`);
  if ((arm.datasource ?? scope.datasource) !== scope.datasource)
    return site
      .at('datasource')
      .error(codes.writeOnOtherDatasource, 'A route is one transaction. Name the datasource on the route.');
  for (const [name, path] of Object.entries(arm.params ?? {})) {
    const [root, id = ''] = path.trim().split('.');
    if (name === 'audit')
      return site.at('params', name).error(codes.badSteps, "'audit' is Daybook's own. Choose another name.");
    if (root === 'steps' && later.includes(id))
      return site.at('params', name).error(codes.badSteps, `Step '${id}' has not run by then. Put it first.`);
  }
  const work = loadSqlWork(arm, scope, site);
  if (work) checkVersioning(work, site);
  return work;
}

/** `later` are the ids of this step and those after it. */
export function loadRouteStep(
  step: RouteStepDocument,
  later: readonly string[],
  scope: StepScope,
  site: Site,
): RouteStep | undefined {
  const { id, sql, sequence } = step;
  if ('enrich' in step) site.at('enrich').error(codes.enrichOnCommand, "A route's step cannot be enriched.");
  if ((sql === undefined) === (sequence === undefined))
    return site.error(codes.badSteps, `Step '${id}' needs either sql: or sequence:.`);
  const when = step.when === undefined ? undefined : loadExpression(step.when, scope.context, site.at('when'));
  const work = sql
    ? loadArm(sql, later, scope, site.at('sql'))
    : ({ kind: 'sequence', name: String(sequence) } as const);
  return work && { id, when, work };
}
