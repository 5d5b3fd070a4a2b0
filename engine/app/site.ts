import { type Code, codes } from '../../adapters/errors/codes.ts';
import type { Place } from '../../adapters/errors/daybook-error.ts';
import type { Findings } from './findings.ts';
import type { KeyPath, YamlDocument } from './yaml-document.ts';

/** A key in a document that is being loaded, and the means to find fault with it. */
export class Site {
  readonly document: YamlDocument;
  readonly findings: Findings;
  readonly #path: KeyPath;

  constructor(document: YamlDocument, findings: Findings, path: KeyPath = []) {
    this.document = document;
    this.findings = findings;
    this.#path = path;
  }

  at(...keys: PropertyKey[]): Site {
    return new Site(this.document, this.findings, [...this.#path, ...keys]);
  }

  place(): Place {
    return this.document.placeOf(this.#path);
  }

  error(code: Code, text: string): undefined {
    this.findings.error(code, text, this.place());
    return undefined;
  }

  attempt<T>(work: () => T): T | undefined {
    return this.findings.attempt(() => this.place(), work);
  }

  /** Blocks a job that has one of these keys: to run it without them would do other work than it declares. */
  refuseUnsupported(declared: object | null | undefined, keys: readonly string[]): boolean {
    const found = keys.filter((key) => declared && key in declared);
    for (const key of found) this.at(key).error(codes.unsupported, `This version of Daybook does not run '${key}:'.`);
    return found.length > 0;
  }
}
