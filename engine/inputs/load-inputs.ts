import type { Site } from '../app/site.ts';
import { checkPath, type Shape, shapeOf } from '../expressions/context-shape.ts';
import { pathsOf } from '../expressions/syntax.ts';
import { compileField, type InputField } from './input-field.ts';
import type { FieldDocument } from './input-schema.ts';

/** `params` is what a `requiredWhen` can see. */
export function loadInputs(
  input: Readonly<Record<string, FieldDocument | null>>,
  params: Shape,
  site: Site,
): Map<string, InputField> {
  const visible = new Map([
    ...(params as ReadonlyMap<string, Shape>),
    ...shapeOf({ params, query: params, body: params }),
  ]);
  const inputs = new Map<string, InputField>();
  for (const [name, declared] of Object.entries(input)) {
    site.at(name).refuseUnsupported(declared, ['domain', 'codes', 'policy']);
    const field = site.at(name).attempt(() => compileField(declared ?? {}));
    if (field) inputs.set(name, field);
    for (const path of field?.requiredWhen ? pathsOf(field.requiredWhen) : []) {
      site.at(name, 'requiredWhen').attempt(() => checkPath(visible, path));
    }
  }
  return inputs;
}
