import { codes } from '../../adapters/errors/codes.ts';
import { messageOf, placed } from '../../adapters/errors/daybook-error.ts';
import { fromHost } from '../../adapters/values/host-values.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import { toWireJson } from '../../adapters/values/wire-json.ts';
import type { Site } from '../app/site.ts';
import { isMapping } from '../app/yaml-document.ts';
import type { Shape } from '../expressions/context-shape.ts';
import { evaluate, isTruthy } from '../expressions/evaluate.ts';
import { loadExpression } from '../expressions/load-expression.ts';
import { type Expression, type Path, pathsOf } from '../expressions/syntax.ts';
import type { Respond } from './route.ts';
import type { RouteDocument } from './route-schema.ts';

/** A body is its fixed JSON text, with expressions in between. */
type Part = string | Expression;

const separated = (members: Part[][]): Part[] => members.flatMap((parts, i) => (i > 0 ? [',', ...parts] : parts));

function partsOf(body: unknown, context: Shape, site: Site): Part[] {
  if (typeof body === 'string') return [loadExpression(body, context, site) ?? ''];
  if (Array.isArray(body)) return ['[', ...separated(body.map((item, i) => partsOf(item, context, site.at(i)))), ']'];
  if (isMapping(body)) {
    const members = Object.entries(body).map(([name, member]) => [
      `${JSON.stringify(name)}:`,
      ...partsOf(member, context, site.at(name)),
    ]);
    return ['{', ...separated(members), '}'];
  }
  try {
    return [toWireJson(fromHost(body))];
  } catch (error) {
    return [site.error(codes.badValue, `This value ${messageOf(error)}.`) ?? ''];
  }
}

/** `paths` are all that the response reads from its context. */
export function loadResponse(
  { response }: RouteDocument,
  shape: Shape,
  routeSite: Site,
): { respond: Respond; paths: Path[] } {
  const site = routeSite.at('response', 'json');
  const { status = 200, body = {}, statusWhen } = response?.json ?? {};
  const parts = partsOf(body, shape, site.at('body'));
  const choices = (statusWhen ?? []).flatMap((choice, i) => {
    const when = loadExpression(choice.when, shape, site.at('statusWhen', i, 'when'));
    return when ? { when, status: choice.status } : [];
  });
  const place = site.place();
  const respond = (context: ValueMap): ReturnType<Respond> =>
    placed(place, () => {
      let json = '';
      for (const part of parts) json += typeof part === 'string' ? part : toWireJson(evaluate(part, context));
      return { status: choices.find(({ when }) => isTruthy(evaluate(when, context)))?.status ?? status, json };
    });
  const expressions = [...parts.filter((part) => typeof part !== 'string'), ...choices.map(({ when }) => when)];
  return { respond, paths: expressions.flatMap(pathsOf) };
}
