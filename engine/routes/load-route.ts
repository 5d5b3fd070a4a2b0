import { codes } from '../../adapters/errors/codes.ts';
import { streamOf } from '../../adapters/store/messages/event-log.ts';
import type { AppParts } from '../app/app-parts.ts';
import type { Findings } from '../app/findings.ts';
import { validate } from '../app/schema-parts.ts';
import { Site } from '../app/site.ts';
import type { YamlDocument } from '../app/yaml-document.ts';
import { MAIN } from '../config/datasource-config.ts';
import type { Shape } from '../expressions/context-shape.ts';
import { type Path, pathsOf } from '../expressions/syntax.ts';
import { loadInputs } from '../inputs/load-inputs.ts';
import { refuseTransactionControl } from '../jobs/load-chunk.ts';
import type { StepScope } from '../jobs/load-sql.ts';
import { resultShape } from '../jobs/load-step.ts';
import {
  loadNotify,
  loadPath,
  loadPublish,
  NOTIFY_RESULT,
  PUBLISH_RESULT,
  unknownChannel,
} from '../messages/load-messages.ts';
import { loadEndpoint } from './load-endpoint.ts';
import { loadRouteStep, loadRule } from './load-route-steps.ts';
import { type Route, type RouteStep, type Subscription, sqlSourcesOf } from './route.ts';
import { addressOf } from './route-address.ts';
import { codeOfRouteFault, type RouteDocument, routeSchema } from './route-schema.ts';

type Scope = StepScope & { readonly context: Map<string, Shape> };

const leaves = (...names: string[]): ReadonlyMap<string, Shape> => new Map(names.map((name) => [name, 'leaf']));

const PRINCIPAL = new Map([
  ...leaves('subject', 'loginId', 'name', 'tenantId', 'roles', 'permissions', 'groups'),
  ['claim', 'open' as const],
]);

const KEYS_BY_RECIPE = {
  consume: ['queue-consume'],
  webhook: ['webhook'],
  security: ['command-json', 'webhook'],
  response: ['command-json', 'webhook'],
};

/** What a route can see before its first step. */
function contextOf({ input, inputPolicy, recipe }: RouteDocument, pathNames: readonly string[]): Map<string, Shape> {
  const params = new Map(
    Object.entries(input ?? {}).map(([name, field]): [string, Shape] => [
      name,
      field?.type === 'object' ? 'open' : 'leaf',
    ]),
  );
  return new Map<string, Shape>([
    ['body', inputPolicy?.unknownFields === 'ignore' ? 'open' : params],
    ['params', params],
    ['query', params],
    ['principal', PRINCIPAL],
    ['tenant', leaves('id')],
    ['audit', leaves('user', 'now')],
    recipe === 'queue-consume' ? ['event', leaves('id', 'key', 'topic', 'attempt')] : ['path', leaves(...pathNames)],
  ]);
}

function checkKeys(route: RouteDocument, site: Site): void {
  const { recipe, datasource = MAIN } = route;
  for (const [key, recipes] of Object.entries(KEYS_BY_RECIPE)) {
    if (key in route && !recipes.includes(recipe))
      site.at(key).error(codes.keyOnWrongRecipe, `A ${recipe} route has no '${key}:'.`);
  }
  if ('sources' in route && recipe === 'queue-consume')
    site.at('sources').error(codes.sourcesOnConsumer, "A consumer has no 'sources:'. Read in a step with mode: query.");
  else site.refuseUnsupported(route, ['sources']);
  if (datasource === MAIN) return void site.refuseUnsupported(route, ['outbox']);

  const sequences = (route.steps ?? []).flatMap(({ sequence }, i) => (sequence ? site.at('steps', i, 'sequence') : []));
  const others = ['publish', 'notify', 'outbox'].filter((key) => key in route).map((key) => site.at(key));
  for (const misplaced of [...sequences, ...others])
    misplaced.error(codes.needsMain, `This has to commit on '${MAIN}', and the route runs on '${datasource}'.`);
}

function loadSteps({ sql, steps, recipe }: RouteDocument, scope: Scope, site: Site): RouteStep[] {
  if (sql && steps)
    site.at('steps').error(codes.badSteps, "A route has either 'sql' or 'steps'. Move the statement into the list.");
  const declared = sql ? [{ id: 'sql', sql }] : (steps ?? []);
  const emptyCodes = {
    'queue-consume': codes.incompleteConsumer,
    webhook: codes.emptyWebhook,
    'command-json': codes.badSteps,
  };
  if (declared.length === 0) site.error(emptyCodes[recipe], "The route has no SQL. Give it 'sql' or 'steps'.");

  const results = new Map<string, Shape>();
  scope.context.set('steps', results);
  const loaded = declared.flatMap((document, i) => {
    const stepSite = sql ? site : site.at('steps', i);
    if (results.has(document.id)) stepSite.at('id').error(codes.duplicateId, `Two steps are called '${document.id}'.`);
    const step = loadRouteStep(
      document,
      declared.slice(i).map(({ id }) => id),
      scope,
      stepSite,
    );
    results.set(document.id, resultShape(step?.work));
    return step ?? [];
  });
  if (sql) scope.context.set('sql', results.get('sql') as Shape);
  return loaded;
}

function loadSubscription({ id, consume }: RouteDocument, scope: Scope, site: Site): Subscription | undefined {
  if (!consume) return site.error(codes.incompleteConsumer, 'A consumer needs consume.channel and consume.topic.');
  const problem = unknownChannel(scope, consume.channel);
  if (problem) site.at('channel').error(codes.unknownConsumeChannel, problem);
  return {
    name: consume.name ?? id,
    streams: [...new Set([consume.topic].flat())].map((topic) => streamOf(consume.channel, topic)),
    idempotencyKey: loadPath(consume.idempotencyKey, scope, site.at('idempotencyKey')),
    startsAtEarliest: consume.startAt === 'earliest',
  };
}

function loadMessages(
  { id, notify, publish }: RouteDocument,
  scope: Scope,
  site: Site,
): Pick<Route, 'notifications' | 'publish'> {
  const results = new Map<string, Shape>();
  scope.context.set('notify', results);
  const notifications = new Map(
    Object.entries(notify ?? {}).map(([name, document]) => {
      const loaded = loadNotify(document, `${id}.${name}`, scope, site.at('notify', name));
      results.set(name, NOTIFY_RESULT);
      return [name, loaded];
    }),
  );
  const loaded = publish && loadPublish(publish, id, scope, site.at('publish'));
  if (loaded) scope.context.set('publish', PUBLISH_RESULT);
  return { notifications, publish: loaded };
}

function pathsUsedBy({
  rules,
  steps,
  notifications,
  publish,
}: Pick<Route, 'rules' | 'steps' | 'notifications' | 'publish'>): Path[] {
  const expressions = [...rules, ...steps].flatMap(({ when }) => when ?? []);
  return [
    ...[...expressions, ...rules.flatMap(({ test }) => ('template' in test ? [] : test))].flatMap(pathsOf),
    ...sqlSourcesOf({ rules, steps }).flatMap(({ template }) => template.references.map(({ path }) => path)),
    ...[...notifications.values(), publish].flatMap((declared) => declared?.paths ?? []),
  ];
}

/** Reads one route and its SQL. It may be served only if `findings` gains no error. */
export function loadRoute(document: YamlDocument, app: AppParts, findings: Findings): Route | undefined {
  const site = new Site(document, findings);
  const route = validate(routeSchema, document, findings, codeOfRouteFault);
  if (!route) return undefined;
  checkKeys(route, site);
  const { id, recipe, datasource = MAIN } = route;
  if (!site.at('datasource').attempt(() => app.datasources.dialectOf(datasource))) return undefined;

  const address = addressOf(document.file);
  const context = contextOf(route, address?.parameters ?? []);
  const inputs = loadInputs(route.input ?? {}, context.get('params') as Shape, site.at('input'));
  const scope = { ...app, datasource, inputs, context };
  // In the order in which they run, since each adds its results to the context.
  const consume = recipe === 'queue-consume' ? loadSubscription(route, scope, site.at('consume')) : undefined;
  const rules = Object.entries(route.validate ?? {}).flatMap(
    ([name, rule]) => loadRule(name, rule, scope, site.at('validate', name)) ?? [],
  );
  const work = { rules, steps: loadSteps(route, scope, site), ...loadMessages(route, scope, site) };

  for (const { template } of sqlSourcesOf(work))
    site.attempt(() => refuseTransactionControl(template.file, template.statements, 'route'));
  const paths = pathsUsedBy(work);
  if (consume && paths.some(([root]) => root === 'principal'))
    site.error(
      codes.noCaller,
      "A consumer has no caller, so 'principal' has no value. Put what it needs in the payload.",
    );
  return {
    id,
    file: document.file,
    recipe,
    datasource,
    inputs,
    unknownFields: route.inputPolicy?.unknownFields ?? 'reject',
    readOnlyFields: route.inputPolicy?.readOnlyFieldBehavior ?? 'reject',
    hasBareSql: route.sql !== undefined,
    constraints: new Map(Object.entries(route.errors?.constraints ?? {})),
    ...work,
    paths,
    consume,
    http: address && loadEndpoint(route, address, { ...work, paths }, scope, site),
  };
}
