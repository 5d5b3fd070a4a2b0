import { codes } from '../../adapters/errors/codes.ts';
import { nearMiss } from '../../adapters/errors/suggest.ts';
import type { AppParts } from '../app/app-parts.ts';
import { type Finding, Findings } from '../app/findings.ts';
import { ID_LINE, readDocument } from '../app/read-document.ts';
import { Site } from '../app/site.ts';
import { YAML_NAME } from '../app/yaml-document.ts';
import { loadRoute } from './load-route.ts';
import type { Consumer, Endpoint, Route } from './route.ts';
import { addressOf, patternOf } from './route-address.ts';
import { RECIPES } from './route-schema.ts';

const RECIPE_LINE = /^recipe: *["']?([^\s"']+)/m;

interface Entry {
  readonly file: string;
  /** What it claims: an id, and as a consumer a name. */
  readonly names: readonly string[];
  readonly route: Route | undefined;
  readonly findings: Findings;
}

/** Undefined for a file under `web/` that is for another program. */
function loadEntry(file: string, app: AppParts): Entry | undefined {
  const findings = new Findings();
  const { document, guess } = readDocument(app.folder, file, findings);
  const { id = guess(ID_LINE), recipe = guess(RECIPE_LINE), consume, sql, steps } = Object(document?.data);
  const isWeb = file.startsWith('web/');
  if (isWeb && (recipe === undefined ? !(sql ?? steps) : !nearMiss(String(recipe), RECIPES))) return undefined;

  const site = document && new Site(document, findings);
  if (isWeb && !addressOf(file))
    site?.error(codes.unloadedFile, 'Nothing serves this file. Name it for its method, such as post.yml.');
  else if (recipe !== undefined && (isWeb ? recipe === 'queue-consume' : !nearMiss(String(recipe), ['queue-consume'])))
    site
      ?.at('recipe')
      .error(codes.keyOnWrongRecipe, 'A queue-consume route belongs under consume/, and no other does.');
  const route = document && findings.errors.length === 0 ? loadRoute(document, app, findings) : undefined;
  return { file, names: [id, consume?.name].filter((name) => typeof name === 'string'), route, findings };
}

/** The routes under `consume/` and `web/`. A broken one blocks itself alone. */
export class RouteCatalogue {
  readonly consumers: readonly Consumer[];
  /** The files under `web/` that are for the web framework around Daybook, or that folder if all are. */
  readonly foreign: readonly string[];
  readonly #entries: readonly Entry[];

  constructor(app: AppParts) {
    const files = ['consume', 'web']
      .flatMap((folder) => app.folder.files(folder))
      .filter((file) => YAML_NAME.test(file));
    const entries = files.map((file) => loadEntry(file, app));
    this.#entries = entries.filter((entry) => entry !== undefined);
    const foreign = files.filter((_, i) => !entries[i]);
    const isAllForeign = foreign.length > 0 && !this.#entries.some(({ file }) => file.startsWith('web/'));
    this.foreign = isAllForeign ? ['web/'] : foreign;
    const loaded = this.#entries.filter(({ route }) => route);
    for (const { file, names, findings } of loaded) {
      const twin = loaded.find((other) => other.file !== file && other.names.some((name) => names.includes(name)));
      if (twin) findings.error(codes.duplicateId, `${twin.file} has the same id or consume.name.`, { file });
    }
    RouteCatalogue.blockClashes([{ routes: this, basePath: '' }]);
    this.consumers = this.runnable.filter((route): route is Consumer => route.consume !== undefined);
  }

  /** Blocks the routes that the same requests would reach, among apps that share a server. */
  static blockClashes(apps: readonly { routes: RouteCatalogue; basePath: string; name?: string }[]): void {
    const claims = apps.flatMap(({ routes, basePath, name }) =>
      routes.#entries.flatMap((entry) => {
        const address = addressOf(entry.file);
        return address ? { ...entry, name, pattern: patternOf(address, basePath) } : [];
      }),
    );
    for (const claim of claims) {
      const { file, findings, pattern } = claim;
      if (findings.errors.some(({ code }) => code === codes.routeClash)) continue;
      const rival = claims.find((other) => other !== claim && other.pattern === pattern);
      const text = `${rival?.file}${rival?.name ? ` of ${rival.name}` : ''} has the same method and path, so neither is served.`;
      if (rival) findings.error(codes.routeClash, text, { file });
      else if (pattern.includes('/_tesseraql/'))
        findings.error(codes.routeClash, "The paths under /_tesseraql are Daybook's own.", { file });
    }
  }

  get runnable(): Route[] {
    return this.#entries.flatMap(({ route, findings }) => (route && findings.errors.length === 0 ? route : []));
  }

  get endpoints(): Endpoint[] {
    return this.runnable.filter((route): route is Endpoint => route.http !== undefined);
  }

  get findings(): Finding[] {
    return this.#entries.flatMap(({ findings }) => findings.all);
  }

  /** Whether a document, broken or not, is that of the consumer with this name. */
  declares(name: string): boolean {
    return this.#entries.some(({ names }) => names.at(-1) === name);
  }
}
