import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import { COMPUTED_NAMES } from './evaluate.ts';
import type { Path } from './syntax.ts';

/**
 * What a context will hold, as far as the documents tell: a map of known names, a `leaf` with nothing inside, or
 * something `open` that is known only when it runs.
 */
export type Shape = 'open' | 'leaf' | ReadonlyMap<string, Shape>;

export function shapeOf(members: Readonly<Record<string, Shape>>): ReadonlyMap<string, Shape> {
  return new Map(Object.entries(members));
}

/** Fails for a path that no run could give a value. */
export function checkPath(context: Shape, path: Path): void {
  let shape = context;
  for (const [i, name] of path.entries()) {
    if (shape === 'open') return;
    const inner: Shape | undefined = shape === 'leaf' ? undefined : shape.get(name);
    // `batch.size` is a mistake, not a wish to count the names under `batch`.
    if (!inner && !(shape === 'leaf' && i === path.length - 1 && COMPUTED_NAMES.includes(name))) {
      const parent = path.slice(0, i).join('.');
      const problem =
        parent === 'steps'
          ? `no earlier step is called '${name}'`
          : `${parent ? `'${parent}' has` : 'there is'} no '${name}'`;
      const hint = shape === 'leaf' ? '' : suggestion(name, shape.keys());
      throw new DaybookError(codes.unresolvedPath, `'${path.join('.')}' can never have a value: ${problem}.${hint}`);
    }
    shape = inner ?? 'leaf';
  }
}
