import * as z from 'zod';
import type { KeyPath } from './yaml-document.ts';

function unwrapped(schema: unknown): unknown {
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault;
  return isWrapper ? unwrapped(schema.unwrap()) : schema;
}

function keysOf(schema: unknown): Readonly<Record<string, unknown>> {
  const inner = unwrapped(schema);
  return inner instanceof z.ZodObject ? inner.shape : {};
}

function schemaAt(root: unknown, path: KeyPath): unknown {
  return path.reduce<unknown>((schema, key) => {
    const inner = unwrapped(schema);
    if (inner instanceof z.ZodArray) return inner.element;
    return inner instanceof z.ZodRecord ? inner.valueType : keysOf(inner)[String(key)];
  }, root);
}

/** Where a key that is unknown at `path` is valid, up to two levels further in or out: a slip of indentation. */
export function homeOf(key: string, path: KeyPath, root: z.ZodType): KeyPath | undefined {
  const keysAt = (at: KeyPath): string[] => Object.keys(keysOf(schemaAt(root, at)));
  const inside = (at: KeyPath): KeyPath[] => keysAt(at).map((inner) => [...at, inner]);
  const nearestFirst = [path.slice(0, -1), ...inside(path), path.slice(0, -2), ...inside(path).flatMap(inside)];
  return nearestFirst.find((at) => keysAt(at).includes(key));
}
