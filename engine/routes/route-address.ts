import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';

const METHOD_FILE = /^web((?:\/[^/]+)*)\/(get|post|put|patch|delete)\.yml$/;
const PARAMETER = /\{([^/{}]+)\}/g;

export interface Address {
  readonly method: string;
  /** As its folders spell it, such as `/orders/{id}`. */
  readonly path: string;
  readonly parameters: readonly string[];
}

/** Undefined for a file that is not named for a method. */
export function addressOf(file: string): Address | undefined {
  const [, path = '', method] = METHOD_FILE.exec(file) ?? [];
  const parameters = Array.from(path.matchAll(PARAMETER), ([, name]) => String(name));
  return method ? { method: method.toUpperCase(), path: path || '/', parameters } : undefined;
}

/** The same for two addresses that the same requests would reach. */
export function patternOf({ method, path }: Address, basePath: string): string {
  return `${method} ${basePath + path.replace(PARAMETER, '{}')}`.replace(/(?<! )\/$/, '');
}

export function checkAddress({ path, parameters }: Address): void {
  const odd = path.split('/').find((folder) => !/^(?:\{[\w-]+\}|[^{}*?#%\\]*)$/.test(folder));
  if (odd) {
    const text = `The folder '${odd}' cannot be part of a URL. A parameter is a whole folder, such as {id}.`;
    throw new DaybookError(codes.unloadedFile, text);
  }
  if (new Set(parameters).size < parameters.length)
    throw new DaybookError(codes.unloadedFile, `Two parameters of ${path} have the same name.`);
}
