import type { DatabaseFailure } from '../../adapters/database/failure.ts';
import type { RowShape } from '../../adapters/database/port.ts';
import type { Place } from '../../adapters/errors/daybook-error.ts';
import { placeOfFailure, type RenderedShape } from '../sql/rendered-sql.ts';

/** The statements of several files, one after another. Renderings that choose alike share one. */
export class JoinedShape implements RowShape {
  readonly statements: RenderedShape['statements'];
  readonly #files: readonly string[];
  readonly #next = new WeakMap<RenderedShape, JoinedShape>();

  constructor(statements: RenderedShape['statements'] = [], files: readonly string[] = []) {
    this.statements = statements;
    this.#files = files;
  }

  followedBy(shape: RenderedShape, file: string): JoinedShape {
    const joined =
      this.#next.get(shape) ??
      new JoinedShape([...this.statements, ...shape.statements], [...this.#files, ...shape.statements.map(() => file)]);
    this.#next.set(shape, joined);
    return joined;
  }

  placeOf(failure: DatabaseFailure): Place {
    return placeOfFailure(this.#files[failure.statement ?? 0] ?? '', this.statements, failure);
  }
}
